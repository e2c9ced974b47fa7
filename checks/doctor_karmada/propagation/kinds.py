"""Finds a kind in Karmada's discovery, by the names that kubectl takes or as a policy spells it."""

import asyncio
from typing import TypeVar
from urllib.parse import quote

import msgspec

from doctor import MAIN, BadInput, Evidence, Failure, FailureKind, Fields, Resource, Unavailable, derived, kube, nearest
from doctor.text import listing
from doctor_karmada.propagation.spelling import is_misspelling

T = TypeVar("T")

_USUAL_GROUPS = ("", "apps")
_WORKLOAD_GROUPS = (*_USUAL_GROUPS, "batch", "autoscaling", "policy", "networking.k8s.io", "rbac.authorization.k8s.io")


class Kind(msgspec.Struct, frozen=True):
    resource: Resource
    is_namespaced: bool
    names: tuple[str, ...]


class _Served(Fields):
    name: str
    kind: str = ""
    singular_name: str = ""
    short_names: list[str] = []
    namespaced: bool = False
    verbs: list[str] | None = None


class _ServedList(Fields):
    resources: list[_Served] | None = None


class _Version(Fields):
    version: str


class _Group(Fields):
    name: str
    versions: list[_Version] = []
    preferred_version: _Version | None = None


class _Groups(Fields):
    groups: list[_Group]


async def _discover(see: Evidence, path: str, shape: type[T], group: str | None = None) -> T:
    answer = await see.http(MAIN, path)
    if answer.status != 200:
        detail = f"{path} answered HTTP {answer.status}: {kube.status_message(answer)}"
        raise Unavailable(Failure(FailureKind.HTTP, detail, MAIN, group))
    try:
        return msgspec.json.decode(answer.body, type=shape)
    except (ValueError, RecursionError):
        raise Unavailable(Failure(FailureKind.GARBLED, f"{path} is not API discovery", MAIN, group)) from None


@derived
async def _versions(see: Evidence) -> dict[str, list[str]]:
    """By group, in the order in which kubectl tries them, the preferred version first."""
    versions = {"": ["v1"]}
    for group in (await _discover(see, "/apis", _Groups)).groups:
        versions[group.name] = list(dict.fromkeys(v.version for v in (group.preferred_version, *group.versions) if v))
    return versions


@derived
async def _kinds_at(see: Evidence, group: str, version: str) -> list[Kind]:
    path = f"/apis/{quote(group, safe='')}/{quote(version, safe='')}" if group else "/api/v1"
    return [
        Kind(
            Resource(group, version, served.name, served.kind),
            served.namespaced,
            tuple(filter(None, (served.name, served.singular_name, served.kind.lower(), *served.short_names))),
        )
        for served in (await _discover(see, path, _ServedList, group)).resources or ()
        if "/" not in served.name and "list" in (served.verbs or ())
    ]


async def _kinds_in(see: Evidence, group: str) -> list[Kind]:
    versions = (await _versions(see)).get(group, ())
    return [kind for version in versions for kind in await _kinds_at(see, group, version)]


@derived
async def served_kind(see: Evidence, group: str, name: str) -> Kind | None:
    """The kind at the one version that Karmada watches, and so the only one that a selector can match."""
    for version in (await _versions(see)).get(group, ()):
        for kind in await _kinds_at(see, group, version):
            if kind.resource.kind == name:
                return kind
    return None


@derived
async def meant_kind(see: Evidence, group: str, name: str) -> Kind | None:
    """The kind that a selector names or, when there is none, the one that it most likely misspells."""
    if kind := await served_kind(see, group, name):
        return kind
    for candidate in dict.fromkeys([*nearest(group, await _versions(see), 1), *_WORKLOAD_GROUPS]):
        for kind in await see.optional(_kinds_in(see, candidate)) or ():
            if name.lower() in kind.names or is_misspelling(name, kind.resource.kind):
                return kind
    return None


async def typed_kind(see: Evidence, typed: str) -> Kind:
    """From `deploy`, `Deployments` or `deployments.v1.apps`. Raises BadInput when Karmada has no such kind."""
    name, _, qualifier = typed.lower().partition(".")
    versions = await _versions(see)
    if qualifier:
        version, _, rest = qualifier.partition(".")
        named = [group for group in versions if group == qualifier or (group == rest and version in versions[group])]
        rounds = [named or [group for group in versions if group.startswith(qualifier)]]
    else:
        rounds = [list(_USUAL_GROUPS), [group for group in versions if group not in _USUAL_GROUPS]]
    known: list[Kind] = []
    for groups in rounds:
        for kinds in await asyncio.gather(*(see.optional(_kinds_in(see, group)) for group in groups)):
            known += kinds or ()
        if found := next((kind for kind in known if name in kind.names), None):
            return found
    # A group that does not answer may be the one that has it.
    for groups in rounds:
        for group in groups:
            await _kinds_in(see, group)
    near = nearest(name, (kind.resource.kind.lower() for kind in known))
    hint = f"; did you mean {listing(near)}?" if near else ". A custom kind needs its CRD in Karmada too"
    raise BadInput(f"Karmada has no kind {typed!r}{hint}")
