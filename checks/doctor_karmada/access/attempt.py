"""The request that `doctor access` was asked about, and who makes it."""

import asyncio
from dataclasses import dataclass
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from doctor import (
    MAIN,
    BadInput,
    Credentials,
    Evidence,
    Failure,
    FailureKind,
    Fields,
    Metadata,
    Permission,
    Route,
    Unavailable,
    User,
    WhoAmI,
    nearest,
)
from doctor.text import listing
from doctor_karmada.access.forward_proxy import PROXY_PATH
from doctor_karmada.clusters import Cluster
from doctor_karmada.install import main_is_karmada
from doctor_karmada.members.routes import member_named, proxy_route
from doctor_karmada.rbac import Grantee


@dataclass(frozen=True)
class Attempt:
    member: Cluster
    """Only its name, when the kubeconfig may not read Clusters."""
    user: User
    verb: str
    resource: str
    """As the user typed it."""
    namespace: str
    """Empty for all."""
    karmada: Route
    proxy: Route

    @property
    def forwarded_groups(self) -> list[str]:
        return [group for group in self.user.groups if group not in ("system:authenticated", "system:unauthenticated")]


async def read_attempt(see: Evidence) -> Attempt:
    given, target = see.options.arguments, see.targets[MAIN]
    if PROXY_PATH.search(target.server):
        raise BadInput(f"context {target.context} already leads through the proxy: give Karmada's own kubeconfig")
    if not await main_is_karmada(see):
        raise Unavailable(Failure(FailureKind.NOT_SERVED, f"context {target.context} is not Karmada's API", MAIN))
    member = await see.optional(member_named(see, given["member"]))
    member = member or Cluster(metadata=Metadata(name=given["member"]), read_from=MAIN)
    karmada = Route(MAIN, as_user=given["as"], as_groups=tuple(given["as-groups"].splitlines()))
    proxy = replace(proxy_route(member), as_user=karmada.as_user, as_groups=karmada.as_groups)
    namespace = "" if given["all-namespaces"] else given["namespace"] or target.namespace or "default"
    return Attempt(member, await _caller(see, karmada), given["verb"], given["resource"], namespace, karmada, proxy)


async def _caller(see: Evidence, route: Route) -> User:
    answer = await see.attempt(WhoAmI(route))
    if not isinstance(answer, Failure):
        return answer
    if route.as_user and "cannot impersonate" in answer.detail:
        raise BadInput(f"--as needs the right to impersonate in Karmada: {answer.detail}")
    if answer.kind is FailureKind.NOT_SERVED and (user := await _by_credentials(see, route)):
        return user
    raise Unavailable(answer)


async def _by_credentials(see: Evidence, route: Route) -> User | None:
    """What an API server too old for SelfSubjectReview makes of a certificate or a ServiceAccount's token."""
    target, identity = see.targets[MAIN], await see.ask(Credentials(MAIN))
    name, groups = route.as_user or target.impersonates, route.as_groups or target.impersonates_groups
    if not name and identity.certificates:
        name, groups = identity.certificates[0].common_name, identity.certificates[0].organizations
    elif not name and identity.token and identity.token.service_account_uid:
        name = identity.token.subject
    if not groups and (namespace := Grantee.of(name).namespace):
        groups = ("system:serviceaccounts", f"system:serviceaccounts:{namespace}")
    return User(name, (*groups, "system:authenticated")) if name else None


class _Version(Fields):
    group_version: str


class _Group(Fields):
    name: str
    preferred_version: _Version


class _Served(Fields):
    name: str
    kind: str = ""
    namespaced: bool = True
    short_names: list[str] = []


class _Discovery(Fields):
    groups: list[_Group] = []
    resources: list[_Served] = []


async def _discovery(see: Evidence, attempt: Attempt, path: str) -> _Discovery:
    answer = await see.http(attempt.proxy, path)
    try:
        if answer.status == 200:
            return msgspec.json.decode(answer.body, type=_Discovery)
    except (ValueError, RecursionError):
        pass
    detail = f"{attempt.member.name} answered {path} with HTTP {answer.status} and no list of its APIs"
    raise Unavailable(Failure(FailureKind.GARBLED, detail, attempt.member.inside))


async def resolve(see: Evidence, attempt: Attempt) -> tuple[Permission, str]:
    """The permission that the request needs in the member, and the path of its collection.

    Like kubectl, it takes a plural, a kind or a short name, with or without a group.
    """
    spelled, slash, subresource = attempt.resource.partition("/")
    name, _, wanted_group = spelled.partition(".")
    groups = (await _discovery(see, attempt, "/apis")).groups
    others = [
        (group.name, f"/apis/{quote(group.preferred_version.group_version)}")
        for group in groups
        if wanted_group in ("", group.name)
    ]
    known: list[str] = []
    unread = None
    for roots in [] if wanted_group else [("", "/api/v1")], others:
        lists = await asyncio.gather(*(see.optional(_discovery(see, attempt, root)) for _, root in roots))
        for (group, root), listed in zip(roots, lists, strict=True):
            unread = unread or (None if listed else root)
            for served in listed.resources if listed else ():
                known.append(served.name)
                if "/" not in served.name and name in (served.name, served.kind.lower(), *served.short_names):
                    namespace = attempt.namespace if served.namespaced else ""
                    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
                    permission = Permission(attempt.verb, group, served.name + slash + subresource, "", namespace)
                    return permission, f"{root}{scope}/{quote(served.name, safe='')}"
    if unread:
        await _discovery(see, attempt, unread)
    hint = f"; did you mean {listing(near)}?" if (near := nearest(name, known)) else ""
    raise BadInput(f"{attempt.member.name} serves no resource {spelled!r}{hint}")
