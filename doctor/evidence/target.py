"""What the user pointed the doctor at, without the credentials."""

from datetime import datetime
from enum import StrEnum
from urllib.parse import urlsplit

from msgspec import Struct

from doctor.evidence.descriptions import Certificate, Identity
from doctor.model.subject import Subject


class Address(Struct, frozen=True):
    host: str
    port: int

    @classmethod
    def parse(cls, url: str, default_port: int = 443) -> "Address | None":
        """The address in a URL or a HOST[:PORT]; None when there is none."""
        try:
            parts = urlsplit(url if "://" in url else f"//{url}")
            port = parts.port or {"http": 80, "socks5": 1080}.get(parts.scheme, default_port)
        except ValueError:
            return None
        host = parts.hostname
        return cls(host, port) if host and host.isprintable() and " " not in host else None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class DefectKind(StrEnum):
    LISTED_FILE_MISSING = "listed-file-missing"
    FILE_MISSING = "file-missing"
    ENTRY_MISSING = "entry-missing"
    INVALID = "invalid"


class Defect(Struct, frozen=True):
    """A mistake in a kubeconfig that was met while reading it."""

    kind: DefectKind
    file: str
    field: str
    detail: str
    candidates: tuple[str, ...] = ()


class KubeContext(Struct, frozen=True):
    name: str
    server: str


class Target(Struct, frozen=True, kw_only=True, omit_defaults=True):
    cluster: str
    server: str = ""
    is_api: bool = True
    """False for a bare URL, which need not be a Kubernetes API."""
    member: str = ""
    """The name after --member. Such a target is only a way into that member, and is not itself examined."""
    files: tuple[str, ...] = ()
    context: str = ""
    cluster_name: str = ""
    current_cluster_name: str = ""
    """The cluster of current-context, whichever context was chosen. Set only for `preflight register`."""
    user_name: str = ""
    namespace: str = ""
    authorities: tuple[Certificate, ...] = ()
    """Empty when the system's roots are trusted."""
    insecure: bool = False
    ca_hashes: tuple[str, ...] = ()
    """The pins of `preflight register`, as they were given."""
    tls_server_name: str = ""
    proxy: str = ""
    proxy_source: str = ""
    identity: Identity = Identity()
    plugin: str = ""
    impersonates: str = ""
    impersonates_groups: tuple[str, ...] = ()
    contexts: tuple[KubeContext, ...] = ()
    defects: tuple[Defect, ...] = ()
    saved_groups: tuple[str, ...] = ()
    """The API groups of the saved kubectl output that stands for this cluster. Such a target has no kubeconfig."""
    saved_at: datetime | None = None

    @property
    def address(self) -> Address | None:
        return Address.parse(self.server)

    @property
    def verified_name(self) -> str:
        """The name that the server's certificate must hold."""
        return self.tls_server_name or (self.address.host if self.address else "")

    @property
    def subject(self) -> Subject:
        return Subject(self.cluster, kind="Endpoint", name=str(self.address or self.context))

    @property
    def kubeconfig_subject(self) -> Subject:
        return Subject(self.cluster, kind="Kubeconfig", name=self.context or "(no context)")


class NodePlace(Struct, frozen=True):
    """The folder or archive that holds an edge node's files, or its hub's cache alone."""

    path: str
    is_cache: bool = False


class Options(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the user told the run besides its targets. A bundle keeps them."""

    external_address: str | None = None
    expiry_warning_days: int = 30
    stored_credentials: bool = True
    clusters: tuple[str, ...] = ()
    """The members to look at; none means all."""
    node: NodePlace | None = None
    hub_version: str | None = None
    outage_seconds: float | None = None
    """How long an edge node must last offline."""
    arguments: dict[str, str] = {}
    """For the checks of one command, such as the workload that `why` follows. Never a credential."""
