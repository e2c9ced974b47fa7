"""Everything that a check can ask, and the shape of each answer.

Bundles store a question by its class name and fields. So neither is ever renamed, and a new field has a default.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from msgspec import Meta, Raw, Struct

from doctor.evidence.descriptions import Certificate, Identity
from doctor.evidence.failure import Failure
from doctor.evidence.target import Address

AnswerT = TypeVar("AnswerT")


class Question(Struct, Generic[AnswerT], frozen=True, omit_defaults=True):
    answer_type: ClassVar[Any]


class Answer(Struct, frozen=True, omit_defaults=True):
    pass


class StoredLogin(Struct, frozen=True):
    """Names a Secret whose token may go to `server`, if that verifies against the CA in the same Secret."""

    cluster: str
    namespace: str
    name: str
    token_key: str
    authority_key: str
    server: str


class Route(Struct, frozen=True, omit_defaults=True):
    """A way to a cluster's API: directly, under a path of another target's API, or with a stored token."""

    cluster: str
    name: str = "direct"
    through: str | None = None
    prefix: str = ""
    as_user: str = ""
    """Impersonates, like kubectl's --as. Objects are recorded by route name, so give such a route its own."""
    as_groups: tuple[str, ...] = ()
    login: StoredLogin | None = None
    skips_proxy: bool = False
    """Dials the target's server itself, and not its forward proxy."""


class Resource(Struct, frozen=True):
    """The group, version, plural and kind of an API resource."""

    group: str
    version: str
    plural: str
    kind: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


class SecretKey(Struct, frozen=True):
    """Names a credential. Only the live source reads it."""

    cluster: str
    namespace: str
    name: str
    key: str


class Objects(Answer, frozen=True):
    items: Sequence[Raw]
    """Redacted, compact JSON."""
    gap: Failure | None = None
    """Why the list may be short."""


class ListObjects(Question[Objects], frozen=True):
    answer_type = Objects
    route: Route
    resource: Resource
    namespace: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    metadata_only: bool = False
    fields: tuple[tuple[str, str], ...] = ()
    """A field selector: dotted paths that the API can select by, and their values."""
    keys: tuple[str, ...] = ()
    """With `metadata_only`, for a very long list: other labels and annotations may be left out."""


class GetObject(Question[Objects], frozen=True):
    """Answered with the object, or with none when the API says that it does not exist."""

    answer_type = Objects
    route: Route
    resource: Resource
    name: str
    namespace: str | None = None


class Counted(Struct, frozen=True, array_like=True, gc=False):
    name: str
    namespace: str = ""
    created: datetime | None = None
    origin: str = ""


class Names(Answer, frozen=True):
    items: tuple[Counted, ...] = ()
    more: int = 0
    """About how many objects the page left out."""


class Census(Question[Names], frozen=True):
    """The names on the first page of a list. They may repeat, as in a list that merges several clusters."""

    answer_type = Names
    route: Route
    resource: Resource
    namespace: str | None = None
    origin_annotations: tuple[str, ...] = ()
    """The first of these that an object has says where it came from."""
    sample: int = 0
    size: int = 0
    """Of the page, where a smaller one than usual is enough. A usual one may be the answer all the same."""


class PodLog(Question[str], frozen=True):
    """The end of a container's log, each line led by the kubelet's timestamp."""

    answer_type = str
    route: Route
    namespace: str
    pod: str
    container: str
    previous: bool = False


class HttpAnswer(Answer, frozen=True):
    status: int
    body: str = ""
    content_type: str = ""
    location: str = ""
    clock_offset: float | None = None
    """Seconds by which the server's Date header is ahead of this machine."""


class HttpGet(Question[HttpAnswer], frozen=True):
    """A GET of a path that is no object, with the target's credentials. Any status is an answer."""

    answer_type = HttpAnswer
    route: Route
    path: str
    sample: int = 0


class Series(Struct, frozen=True, omit_defaults=True):
    name: str
    value: float
    labels: dict[str, str] = {}


class Metrics(Question[list[Series]], frozen=True):
    """The series of these exact names in a Prometheus text page. The rest of the page is not kept."""

    answer_type = list[Series]
    route: Route
    names: tuple[str, ...]
    path: str = "/metrics"
    sample: int = 0
    """A later sample is taken two seconds after it is asked for, so that a counter can rise."""


class Credentials(Question[Identity], frozen=True):
    """What a target logs in with, once its exec plugin has run."""

    answer_type = Identity
    cluster: str


class Resolve(Question[list[str]], frozen=True):
    answer_type = list[str]
    host: str


class Connect(Question[str], frozen=True):
    """Opens a TCP connection the way that target `like` would, through its proxy. Answered with the peer."""

    answer_type = str
    address: Address
    like: str


class Served(Answer, frozen=True):
    chain: Annotated[tuple[Certificate, ...], Meta(min_length=1)]
    protocol: str = ""
    error: str = ""
    """What ended the exchange after the certificate was seen, such as an alert that demands a client certificate."""
    clock_offset: float | None = None
    asks_for_certificate: bool | None = None
    """Whether it would take a client certificate. None when the handshake did not get that far."""


class Handshake(Question[Served], frozen=True):
    """An unverified TLS handshake with no credentials, to see what a server presents."""

    answer_type = Served
    address: Address
    server_name: str
    like: str
    sample: int = 0
    direct: bool = False
    """Leaves out the proxy of `like`."""


class Signed(Question[bool], frozen=True):
    """Did the key of one certificate sign the other? Both are named by fingerprint."""

    answer_type = bool
    certificate: str
    issuer: str


class EtcdState(Answer, frozen=True):
    version: str
    member_id: int
    leader_id: int
    db_size: int
    db_size_in_use: int = 0
    members: tuple[str, ...] = ()
    alarms: tuple[str, ...] = ()
    cluster_id: int = 0
    quota: int = 0
    """In bytes. 0 when etcd did not tell."""


class EtcdLogin(Struct, frozen=True):
    authority: SecretKey
    certificate: SecretKey
    key: SecretKey


class EtcdStatus(Question[EtcdState], frozen=True):
    """Asks etcd at `url` about itself: through a port-forward when a pod is named, otherwise from here."""

    answer_type = EtcdState
    cluster: str
    url: str
    namespace: str | None = None
    pod: str | None = None
    login: EtcdLogin | None = None
