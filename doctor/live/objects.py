"""Reads API objects and logs, and redacts them before anything else sees them."""

import asyncio
import re
import string
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from doctor.evidence.failure import FailureKind, Unavailable, unavailable
from doctor.evidence.object_store import Identifying, Name, ObjectStore, name_of
from doctor.evidence.questions import GetObject, ListObjects, Objects, PodLog, Resource
from doctor.evidence.redact import Redactor
from doctor.live.api import Api, refusal
from doctor.live.denials import Right
from doctor.live.object_meta import read_metadata
from doctor.live.pages import ACCEPT_JSON, PageReader, collection_path, segment

PAGE_SIZE = 500
# A CRD's schema can weigh a megabyte.
CRD_PAGE_SIZE = 50
# etcd stores none above 1.5 MiB.
MAX_OBJECT_BYTES = 8 << 20
LOG_LINES = 300
LOG_LINE_LENGTH = 4000
STACK_DUMP_LINES = 50_000
_PANIC_LINES = 20
_PANIC = re.compile(r"^(?:\S+ )?(?:panic: |fatal error: |F\d{4} )", re.MULTILINE)
_GOROUTINE = re.compile(r"\t\S+\.(?:go|s):\d+")
_LONGEST_BUSY_SECONDS = 0.003

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
_encode = msgspec.json.Encoder().encode


def redacted_object(raw: bytes | Raw, resource: Resource, redact: Redactor, metadata_only: bool = False) -> Raw:
    return _named_and_redacted(raw, resource, redact, metadata_only)[1]


def _named_and_redacted(
    raw: bytes | Raw, resource: Resource, redact: Redactor, metadata_only: bool, keys: Sequence[str] = ()
) -> tuple[Name, Raw]:
    if len(raw) > MAX_OBJECT_BYTES:
        limit = f"the limit of {MAX_OBJECT_BYTES >> 20} MiB"
        raise unavailable(FailureKind.TOO_LARGE, f"{resource}: an object exceeds {limit}")
    decoded: dict[str, Any]
    try:
        if metadata_only:
            decoded = {"metadata": read_metadata(raw, keys)}
        else:
            msgspec.convert((decoded := _decode_object(raw))["metadata"], Identifying)
        decoded["apiVersion"], decoded["kind"] = resource.api_version, resource.kind
        # A workload's Works all have one name.
        metadata = decoded["metadata"]
        name = sys.intern(metadata.get("namespace") or ""), sys.intern(metadata["name"])
        return name, Raw(_encode(redact.metadata(resource, decoded) if metadata_only else redact(resource, decoded)))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise unavailable(FailureKind.GARBLED, f"{resource}: the answer is not a Kubernetes object") from None


async def get_object(api: Api, question: GetObject, redact: Redactor) -> Objects:
    resource = question.resource
    collection = collection_path(resource, question.namespace)
    path = f"{collection}/{segment(question.name)}"
    response = await api.read(question.route, path, headers=ACCEPT_JSON, needs=Right("get", collection))
    if response.status == 200:
        item = redacted_object(response.body, resource, redact)
        # It would be filed under its own name, and the one that was asked for would read as missing.
        if name_of(item) != (question.namespace or "", question.name):
            raise unavailable(FailureKind.GARBLED, f"get {resource} {question.name}: the answer is another object")
        return Objects([item])
    error = refusal(response, f"get {resource} {question.name}")
    # A 404 that does not name the object comes from a missing API, or from something that is no API server.
    if response.status == 404 and f'"{question.name}" not found' in error.failure.detail:
        return Objects([])
    raise error


async def list_objects(
    api: Api, question: ListObjects, redact: Redactor, known_namespaces: Iterable[str], read: PageReader
) -> Objects:
    try:
        return await _all_pages(api, question, redact, read)
    except Unavailable as error:
        if question.namespace or "at the cluster scope" not in error.failure.detail:
            raise
        lists = (_all_pages(api, replace(question, namespace=name), redact, read) for name in known_namespaces)
        outcomes = await asyncio.gather(*lists, return_exceptions=True)
        readable = [listed.items for listed in outcomes if not isinstance(listed, BaseException)]
        if not readable:
            raise
        gap = replace(error.failure, cluster=question.route.cluster)
        return Objects([item for items in readable for item in items], gap)


async def _all_pages(
    api: Api, question: ListObjects, redact: Redactor, read: PageReader, may_restart: bool = True
) -> Objects:
    """A list whose continue token expires starts again, once. One that breaks off gives what was read, with a gap."""
    store = ObjectStore()
    size = CRD_PAGE_SIZE if question.resource.plural == "customresourcedefinitions" else PAGE_SIZE
    try:
        async with aclosing(read(api, question, size)) as pages:
            async for page in pages:
                await _keep(page.items or [], question, redact, store)
    except Unavailable as error:
        has_expired = error.failure.status == 410
        if has_expired and store and may_restart:
            return await _all_pages(api, question, redact, read, may_restart=False)
        if has_expired or not store or error.failure.kind in (FailureKind.GARBLED, FailureKind.TOO_LARGE):
            raise
        gap = replace(error.failure, cluster=question.route.cluster, group=question.resource.group)
        return Objects(store.packed(), gap)
    return Objects(store.packed())


async def _keep(items: list[Raw], question: ListObjects, redact: Redactor, store: ObjectStore) -> None:
    # The recording selects by the labels again.
    keys = question.keys and (*question.keys, *dict(question.labels))
    busy_since = time.monotonic()
    for item in items:
        name, redacted = _named_and_redacted(item, question.resource, redact, question.metadata_only, keys)
        if name not in store:
            store[name] = redacted
        # A request needs a dozen turns of the loop, and a heavy page must not make it time out.
        if time.monotonic() - busy_since > _LONGEST_BUSY_SECONDS:
            await asyncio.sleep(0)
            busy_since = time.monotonic()


async def read_log(api: Api, question: PodLog) -> str:
    log = await _last_lines(api, question, LOG_LINES)
    # A Go program that dies can print thousands of stack frames after the reason.
    if log.count("\n") >= LOG_LINES and _GOROUTINE.search(log) and not _PANIC.search(log):
        with suppress(Unavailable):
            log = await _last_lines(api, question, STACK_DUMP_LINES)
    return log_tail(log)


async def _last_lines(api: Api, question: PodLog, count: int) -> str:
    # No limitBytes: it would cut off the newest lines, which are the ones that tell.
    query = {"container": question.container, "tailLines": count, "timestamps": "true"}
    path = f"/api/v1/namespaces/{segment(question.namespace)}/pods/{segment(question.pod)}/log?{urlencode(query)}"
    response = await api.request(question.route, path + ("&previous=true" if question.previous else ""))
    # The kubelet reports a log that was just rotated away as a successful one-line log.
    if response.status != 200 or response.body.startswith(b"unable to retrieve container logs"):
        raise refusal(response, f"log of {question.pod}")
    return response.body.decode(errors="replace")


def log_tail(log: str) -> str:
    """The last lines and, when those are the rest of a stack dump, its first lines too."""
    lines = log.rstrip("\n").rsplit("\n", LOG_LINES)
    earlier, lines = "".join(lines[:-LOG_LINES]), lines[-LOG_LINES:]
    tail = "\n".join(lines)
    if _GOROUTINE.search(tail) and not _PANIC.search(tail) and (panics := list(_PANIC.finditer(earlier))):
        dump = earlier[panics[-1].start() :].split("\n")
        left_out = [f"[{len(dump) - _PANIC_LINES} lines are left out]"] if len(dump) > _PANIC_LINES else []
        lines = [*dump[:_PANIC_LINES], *left_out, *lines]
    return "\n".join(_cut(line.removesuffix("\r")) for line in lines)


def _cut(line: str) -> str:
    """A long line ends before its last word, since half a credential would not be recognised."""
    if len(line) <= LOG_LINE_LENGTH:
        return line
    return line[:LOG_LINE_LENGTH].rstrip(f"{string.ascii_letters}{string.digits}+/=._-")
