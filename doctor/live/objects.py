"""Reads API objects and logs, and redacts them before anything else sees them."""

import asyncio
import string
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from doctor.evidence.failure import FailureKind, Unavailable, unavailable
from doctor.evidence.questions import GetObject, ListObjects, Objects, PodLog, Resource
from doctor.evidence.redact import Redactor
from doctor.live.api import Api, refusal

PAGE_SIZE = 500
# A CRD's schema can weigh a megabyte.
CRD_PAGE_SIZE = 50
MAX_OBJECTS = 500_000
# etcd stores none above 1.5 MiB.
MAX_OBJECT_BYTES = 8 << 20
LOG_LINES = 300
LOG_LINE_LENGTH = 4000
_LONGEST_BUSY_SECONDS = 0.2

_JSON = [("Accept", "application/json")]
ACCEPT_METADATA = [("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json")]


class _PageMetadata(msgspec.Struct):
    continue_token: str | None = msgspec.field(default=None, name="continue")


class _Page(msgspec.Struct):
    items: list[Raw] | None
    metadata: _PageMetadata | None = None


class _Name(msgspec.Struct):
    name: str
    namespace: str | None = None
    labels: dict[str, str] | None = None


class _Named(msgspec.Struct):
    metadata: _Name


def _segment(name: str) -> str:
    """Names come from cluster objects, and must not be able to steer the request to another path."""
    if name in ("", ".", ".."):
        raise unavailable(FailureKind.GARBLED, f"{name!r} is not a name")
    return quote(name, safe="")


def _escaped(field_value: str) -> str:
    return "".join(f"\\{char}" if char in "\\,=" else char for char in field_value)


def collection_path(resource: Resource, namespace: str | None) -> str:
    root = f"/apis/{_segment(resource.group)}" if resource.group else "/api"
    scope = f"/namespaces/{_segment(namespace)}" if namespace else ""
    return f"{root}/{_segment(resource.version)}{scope}/{_segment(resource.plural)}"


def redacted_object(raw: bytes | Raw, resource: Resource, redact: Redactor, metadata_only: bool = False) -> Raw:
    if len(raw) > MAX_OBJECT_BYTES:
        limit = f"the limit of {MAX_OBJECT_BYTES >> 20} MiB"
        raise unavailable(FailureKind.TOO_LARGE, f"{resource}: an object exceeds {limit}")
    try:
        decoded = msgspec.json.decode(raw, type=dict[str, Any])
        msgspec.convert(decoded["metadata"], _Name)
        kept = {"metadata": decoded["metadata"]} if metadata_only else decoded
        typed = kept | {"apiVersion": resource.api_version, "kind": resource.kind}
        return Raw(msgspec.json.encode(redact(resource, typed)))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise unavailable(FailureKind.GARBLED, f"{resource}: the answer is not a Kubernetes object") from None


async def get_object(api: Api, question: GetObject, redact: Redactor) -> Objects:
    resource = question.resource
    path = f"{collection_path(resource, question.namespace)}/{_segment(question.name)}"
    response = await api.request(question.route, path, headers=_JSON)
    if response.status == 200:
        item = redacted_object(response.body, resource, redact)
        # It would be filed under its own name, and the one that was asked for would read as missing.
        if msgspec.json.decode(item, type=_Named).metadata.name != question.name:
            raise unavailable(FailureKind.GARBLED, f"get {resource} {question.name}: the answer is another object")
        return Objects([item])
    error = refusal(response, f"get {resource} {question.name}")
    # A 404 that does not name the object comes from a missing API, or from something that is no API server.
    if response.status == 404 and f'"{question.name}" not found' in error.failure.detail:
        return Objects([])
    raise error


async def list_objects(api: Api, question: ListObjects, redact: Redactor, known_namespaces: Iterable[str]) -> Objects:
    try:
        return Objects(await _all_pages(api, question, redact))
    except Unavailable as error:
        if question.namespace or "at the cluster scope" not in error.failure.detail:
            raise
        lists = (_all_pages(api, replace(question, namespace=name), redact) for name in known_namespaces)
        readable = [items for items in await asyncio.gather(*lists, return_exceptions=True) if isinstance(items, list)]
        if not readable:
            raise
        gap = replace(error.failure, cluster=question.route.cluster)
        return Objects([item for items in readable for item in items], gap)


async def _all_pages(api: Api, question: ListObjects, redact: Redactor) -> list[Raw]:
    resource = question.resource
    query = {"limit": str(CRD_PAGE_SIZE if resource.plural == "customresourcedefinitions" else PAGE_SIZE)}
    if question.labels:
        query["labelSelector"] = ",".join(f"{key}={value}" for key, value in question.labels)
    if question.fields:
        query["fieldSelector"] = ",".join(f"{key}={_escaped(value)}" for key, value in question.fields)
    items: list[Raw] = []
    may_restart, tokens = True, set[str]()
    while len(items) <= MAX_OBJECTS:
        path = f"{collection_path(resource, question.namespace)}?{urlencode(query)}"
        response = await api.request(question.route, path, headers=ACCEPT_METADATA if question.metadata_only else _JSON)
        if response.status == 410 and may_restart and query.pop("continue", ""):
            items, may_restart, tokens = [], False, set()
            continue
        if response.status != 200:
            raise refusal(response, f"list {resource}")
        try:
            page = msgspec.json.decode(response.body, type=_Page)
        except (ValueError, RecursionError):
            raise unavailable(FailureKind.GARBLED, f"list {resource}: the answer is not a Kubernetes list") from None
        busy_since = time.monotonic()
        for item in page.items or ():
            items.append(redacted_object(item, resource, redact, question.metadata_only))
            # A heavy page must not keep the deadline, Ctrl-C and other answers waiting.
            if time.monotonic() - busy_since > _LONGEST_BUSY_SECONDS:
                await asyncio.sleep(0)
                busy_since = time.monotonic()
        if not (token := page.metadata and page.metadata.continue_token):
            return items
        if token in tokens:
            raise unavailable(FailureKind.GARBLED, f"list {resource}: the server repeats one page")
        tokens.add(token)
        query["continue"] = token
    raise unavailable(FailureKind.TOO_LARGE, f"list {resource}: more than the limit of {MAX_OBJECTS} objects")


async def read_log(api: Api, question: PodLog) -> str:
    # No limitBytes: it would cut off the newest lines, which are the ones that tell.
    query = {"container": question.container, "tailLines": LOG_LINES, "timestamps": "true"}
    path = f"/api/v1/namespaces/{_segment(question.namespace)}/pods/{_segment(question.pod)}/log?{urlencode(query)}"
    response = await api.request(question.route, path + ("&previous=true" if question.previous else ""))
    # The kubelet reports a log that was just rotated away as a successful one-line log.
    if response.status != 200 or response.body.startswith(b"unable to retrieve container logs"):
        raise refusal(response, f"log of {question.pod}")
    return log_tail(response.body.decode(errors="replace"))


def log_tail(log: str) -> str:
    lines = log.rstrip("\n").rsplit("\n", LOG_LINES)[-LOG_LINES:]
    return "\n".join(_cut(line.removesuffix("\r")) for line in lines)


def _cut(line: str) -> str:
    """A long line ends before its last word, since half a credential would not be recognised."""
    if len(line) <= LOG_LINE_LENGTH:
        return line
    return line[:LOG_LINE_LENGTH].rstrip(f"{string.ascii_letters}{string.digits}+/=._-")
