"""Which members there are, and the ways into one."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar
from urllib.parse import quote

from doctor import (
    MAIN,
    ApiObject,
    BadInput,
    Evidence,
    Failure,
    FailureKind,
    HttpAnswer,
    HttpGet,
    Link,
    Resource,
    Route,
    Unavailable,
    derived,
    kube,
    nearest,
)
from doctor.text import listing
from doctor_karmada.clusters import Cluster
from doctor_karmada.install import karmada_api

T = TypeVar("T")

LOGIN_PATH = "/api"
"""Answers 200 to whoever is logged in, whatever their rights."""


class Namespace(ApiObject):
    resource = Resource("", "v1", "namespaces", "Namespace")


@derived
async def fleet(see: Evidence) -> dict[str, Cluster]:
    """Every member by name, whatever --cluster says."""
    return {member.name: member for member in await see.list(await karmada_api(see), Cluster)}


async def member_named(see: Evidence, name: str) -> Cluster:
    """Raises BadInput, which ends the run with status 2, when Karmada has no such member."""
    known = await fleet(see)
    if name not in known:
        hint = f"did you mean {listing(near)}?" if (near := nearest(name, known)) else f"it has {listing(known)}"
        raise BadInput(f"Karmada has no member {name!r}; {hint}")
    return known[name]


@derived
async def members(see: Evidence) -> list[Cluster]:
    """The members in scope: those of --cluster, or else all."""
    for name in (*see.options.clusters, *(target.member for target in see.targets.values() if target.member)):
        await member_named(see, name)
    return [m for m in (await fleet(see)).values() if not see.options.clusters or m.name in see.options.clusters]


def proxy_route(member: Cluster) -> Route:
    """Through Karmada's cluster proxy, as the user of --kubeconfig."""
    prefix = f"/apis/cluster.karmada.io/v1alpha1/clusters/{quote(member.name, safe='')}/proxy"
    return Route(member.inside, "proxy", MAIN, prefix)


def given_route(see: Evidence, member: Cluster) -> Route | None:
    """With the kubeconfig of --member."""
    return Route(member.inside) if member.inside in see.targets else None


async def knock(see: Evidence, route: Route) -> HttpAnswer | Failure:
    """The one request that tells whether a route leads into its member."""
    return await see.attempt(HttpGet(route, LOGIN_PATH))


async def why_closed(see: Evidence, member: Cluster, route: Route) -> Failure | None:
    """None when the route logs in to this very member."""
    answer = await knock(see, route)
    if isinstance(answer, Failure):
        return answer
    if answer.status != 200:
        detail = f"HTTP {answer.status}: {kube.status_message(answer)}"
        return Failure(FailureKind.HTTP, detail, member.inside, status=answer.status)
    if route == given_route(see, member) and (found := await identity_of(see, route)) not in (None, member.spec.id):
        detail = f"its kubeconfig leads to cluster {found}, not to {member.spec.id}"
        return Failure(FailureKind.KUBECONFIG, detail, member.inside) if member.spec.id else None
    return None


async def identity_of(see: Evidence, route: Route) -> str | None:
    """What Karmada calls a cluster's ID."""
    namespace = await see.optional(see.get(route, Namespace, "kube-system"))
    return namespace.metadata.uid if namespace else None


async def read_inside(see: Evidence, member: Cluster, read: Callable[[Route], Awaitable[T]]) -> T:
    """What `read` returns on the first route that lets it: Karmada's proxy, then a given kubeconfig."""
    routes = [route for route in (proxy_route(member), given_route(see, member)) if route]
    # Together, so that a dead member costs one timeout.
    closed = await asyncio.gather(*(why_closed(see, member, route) for route in routes))
    failures = []
    for route, failure in zip(routes, closed, strict=True):
        try:
            if not failure:
                return await read(route)
        except Unavailable as error:
            failure = error.failure
        failures.append((route, failure))
    reasons = "; ".join(f"{route.name}: {failure}" for route, failure in failures)
    hint = "" if given_route(see, member) else f". Give --member {member.name}=KUBECONFIG"
    kind = failures[0][1].kind
    raise Unavailable(Failure(kind, f"{member.name} cannot be read ({reasons}){hint}", member.inside))


async def best_route(see: Evidence, member: Cluster) -> Route:
    """The first route that logs in. `read_inside` also moves on from one that lacks a permission."""

    async def itself(route: Route) -> Route:
        return route

    return await read_inside(see, member, itself)


def cut_off_links(member: Cluster) -> list[Link]:
    """For `explained_by`: whatever keeps Karmada from managing this member."""
    return [Link(code, member.subject) for code in ("member.not-ready", "member.not-managed")]


def proxy_links(member: Cluster) -> list[Link]:
    """For `explained_by`: whatever breaks the cluster proxy to this member for every caller."""
    return [Link("member.proxy-fails", member.subject)]


def missing_api_links(member: Cluster) -> list[Link]:
    """For `explained_by`: whatever keeps APIs that the member has out of its `status.apiEnablements`."""
    return [Link("member.apis-incomplete", member.subject)]
