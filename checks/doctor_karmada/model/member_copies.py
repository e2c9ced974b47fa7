"""Karmada's copies in a member: one list of metadata for each kind, which every check shares."""

from collections.abc import Awaitable, Mapping
from datetime import datetime
from typing import TypeVar

import msgspec

from doctor import MAIN, Evidence, FailureKind, Metadata, Resource, Route, Unavailable, derived
from doctor.evidence.object_store import Index
from doctor.evidence.objects import FieldManager
from doctor.evidence.questions import GetObject, ListObjects, Objects
from doctor.karmada.members import routes
from doctor.karmada.types.bindings import Template
from doctor.karmada.types.clusters import Cluster
from doctor.karmada.types.works import Work
from doctor_karmada.model.retained import RETAIN_REPLICAS
from doctor_karmada.model.scope import Json

T = TypeVar("T")

MANAGED = "karmada.io/managed"
WORK_NAME, WORK_NAMESPACE = "work.karmada.io/name", "work.karmada.io/namespace"
GENERATION = "resourcetemplate.karmada.io/generation"

_KEYS = (WORK_NAME, WORK_NAMESPACE, GENERATION, RETAIN_REPLICAS)
_decode = msgspec.json.Decoder(Template).decode


@derived
async def listed_copies(
    see: Evidence, member: str, kind: Resource, namespace: str | None
) -> Mapping[tuple[str, str], Metadata]:
    """Those with Karmada's label, by namespace and name. The member's own objects do not leave it.

    Of their other labels and annotations, only `_KEYS` are sure to be there.
    """
    # A Work that is gone by now has lost its copy by now, so Works are read first.
    await see.attempt(ListObjects(Route(MAIN), Work.resource, metadata_only=True))

    async def read(route: Route) -> Objects:
        answer = await see.ask(
            ListObjects(route, kind, namespace, ((MANAGED, "true"),), metadata_only=True, keys=_KEYS)
        )
        if answer.gap:
            raise Unavailable(answer.gap)
        return answer

    try:
        items = (await routes.read_inside(see, (await routes.known_members(see))[member], read)).items
    except Unavailable as error:
        if error.failure.kind is not FailureKind.NOT_SERVED:
            raise
        items = []
    return Index(items, lambda item: _decode(item).metadata)


async def from_member(see: Evidence, member: Cluster, read: Awaitable[T]) -> T | None:
    """A Push member that cannot be read keeps the check from passing. A Pull member is often closed by design."""
    if not member.is_pull:
        return await see.or_gap(read)
    found = await see.optional(_boxed(read))
    return found[0] if found else None


async def _boxed(read: Awaitable[T]) -> tuple[T]:
    return (await read,)


async def whole(see: Evidence, route: Route, kind: Resource, name: str, namespace: str | None) -> Json:
    """Empty when it does not exist."""
    items = (await see.ask(GetObject(route, kind, name, namespace or None))).items
    return msgspec.json.decode(items[0], type=Json) if items else {}


def metadata_of(document: Json) -> Metadata:
    return msgspec.convert(document.get("metadata") or {}, Metadata)


def work_of(copy: Metadata) -> tuple[str, str]:
    """The namespace and name of the Work that a copy names. Old releases put those in labels."""
    notes, labels = copy.annotations, copy.labels
    return notes.get(WORK_NAMESPACE, labels.get(WORK_NAMESPACE, "")), notes.get(WORK_NAME, labels.get(WORK_NAME, ""))


def is_karmadas(writer: FieldManager) -> bool:
    return writer.manager.startswith("karmada-")


def written_at(metadata: Metadata) -> datetime | None:
    """When Karmada last changed the object."""
    times = [w.time for w in metadata.writers if w.time and not w.subresource and is_karmadas(w)]
    return max(times) if times else None


def status_at(metadata: Metadata) -> datetime | None:
    times = [w.time for w in metadata.writers if w.time and w.subresource == "status"]
    return max(times) if times else None


def later_writers(metadata: Metadata) -> list[FieldManager]:
    """Those who wrote after Karmada, newest first. Karmada writes whole objects, so it has accepted older fields."""
    if not (others := [w for w in metadata.writers if w.subresource != "status" and not is_karmadas(w)]):
        return []
    own = written_at(metadata)
    later = [writer for writer in others if not (own and writer.time and writer.time < own)]
    return sorted(later, key=lambda writer: str(writer.time or "9"), reverse=True)
