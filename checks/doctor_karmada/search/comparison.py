"""What search returns for a member, against what the member holds. Only names are compared."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from doctor import MAIN, Census, Counted, Evidence, Names, Resource, Route, derived, kube
from doctor_karmada.clusters import Cluster
from doctor_karmada.members.routes import fleet, members, read_inside
from doctor_karmada.search.registries import searched_kinds

CACHE = Route(MAIN, "search", MAIN, "/apis/search.karmada.io/v1alpha1/search/cache")
ORIGIN_ANNOTATIONS = ("resource.karmada.io/cached-from-cluster", "cluster.karmada.io/name")
MOST_KINDS = 5
MOST_OBJECTS = 10_000
"""Search ignores `limit`, and copies every object whole. Beyond this many, one namespace stands for the rest."""

Key = tuple[str, str]


@dataclass
class Comparison:
    resource: Resource
    held: int
    returned: int
    missing: list[Key]
    extra: list[Key]


async def compared_kinds(see: Evidence, member: Cluster) -> list[Resource]:
    """Not Secrets: search cannot send their names without their data."""
    return [resource for resource in await searched_kinds(see, member) if str(resource) != "secrets"][:MOST_KINDS]


async def _held(
    see: Evidence, member: Cluster, resource: Resource, namespace: str | None = None, sample: int = 0
) -> Names:
    return await read_inside(see, member, lambda route: see.ask(Census(route, resource, namespace, sample=sample)))


@derived
async def _scope(see: Evidence, resource: Resource) -> str | None:
    """The one namespace to compare, where the whole fleet's objects are too many to ask search for."""
    searched = [m for m in await members(see) if m.is_ready and resource in await compared_kinds(see, m)]
    pages = [page for page in await asyncio.gather(*(see.optional(_held(see, m, resource)) for m in searched)) if page]
    # Search answers for every member, whatever --cluster says.
    share = max(len(await fleet(see)) / len(await members(see)), 1)
    if sum(len(page.items) + page.more for page in pages) * share <= MOST_OBJECTS:
        return None
    spread = Counter(namespace for page in pages for namespace in {item.namespace for item in page.items})
    size = Counter(item.namespace for page in pages for item in page.items)
    return min(spread, key=lambda namespace: (-spread[namespace], size[namespace], namespace)) or None


@derived
async def returned(see: Evidence, resource: Resource, sample: int = 0) -> dict[str, list[Counted]]:
    """By member. Each sample may come from another replica."""
    answer = await see.ask(Census(CACHE, resource, await _scope(see, resource), ORIGIN_ANNOTATIONS, sample))
    by_member = defaultdict(list)
    for item in answer.items:
        by_member[item.origin].append(item)
    return dict(by_member)


def _keys(items: Iterable[Counted], before: datetime | None = None) -> set[Key]:
    return {(i.namespace, i.name) for i in items if not (before and i.created and i.created > before)}


async def compare(see: Evidence, member: Cluster, resource: Resource) -> Comparison:
    """Objects come and go between two requests, so a difference counts only once both sides were asked again."""
    namespace, settled = await _scope(see, resource), see.now - kube.IN_FLIGHT
    held = await _held(see, member, resource, namespace)
    found = (await returned(see, resource)).get(member.name, [])
    missing = _keys(held.items, settled) - _keys(found)
    extra = set() if held.more else _keys(found, settled) - _keys(held.items)
    if missing:
        missing &= _keys((await _held(see, member, resource, namespace, sample=1)).items)
    if extra:
        extra &= _keys((await returned(see, resource, 1)).get(member.name, []))
    return Comparison(resource, len(held.items) + held.more, len(found), sorted(missing), sorted(extra))
