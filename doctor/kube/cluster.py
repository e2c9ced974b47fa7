"""What kind of cluster a target is."""

from datetime import datetime, timedelta

import msgspec

from doctor.evidence.evidence import Evidence, derived
from doctor.evidence.failure import Failure, FailureKind, Unavailable
from doctor.evidence.questions import HttpAnswer, Route
from doctor.evidence.target import Address, Target
from doctor.model.subject import HOST, MAIN

IN_FLIGHT = timedelta(seconds=30)
"""A rollout or propagation younger than this is not yet a fault."""
KARMADA_OBJECT_GROUPS = {f"{name}.karmada.io" for name in ("cluster", "config", "policy", "search", "work")}


class _Group(msgspec.Struct):
    name: str


class _Status(msgspec.Struct):
    message: str


class _Groups(msgspec.Struct):
    groups: list[_Group]


def distinct_targets(see: Evidence) -> list[Target]:
    """The Kubernetes targets, members aside. When the host's kubeconfig was given twice, it counts once."""
    main, host = see.targets.get(MAIN), see.targets.get(HOST)
    is_twice = main and host and not main.saved_groups and (main.server, main.identity) == (host.server, host.identity)
    return [t for t in see.targets.values() if t.is_api and not t.member and not (is_twice and t is host)]


def status_message(answer: HttpAnswer) -> str:
    """What an answer says, in one line: the message of a Status, or the start of the body."""
    try:
        return msgspec.json.decode(answer.body, type=_Status).message
    except (ValueError, RecursionError):
        return "an HTML page" if "html" in answer.content_type else " ".join(answer.body[:300].split())


@derived
async def api_groups(see: Evidence, where: str | Route) -> frozenset[str]:
    answer = await see.http(where, "/apis")
    cluster = where if isinstance(where, str) else where.cluster
    if answer.status != 200:
        raise Unavailable(Failure(FailureKind.HTTP, f"API discovery answered HTTP {answer.status}", cluster))
    try:
        return frozenset(group.name for group in msgspec.json.decode(answer.body, type=_Groups).groups)
    except (ValueError, RecursionError):
        raise Unavailable(Failure(FailureKind.GARBLED, "API discovery is not a list of groups", cluster)) from None


async def is_karmada(see: Evidence, cluster: str) -> bool:
    """Whether this is Karmada's own API, whose Deployments are templates that never have pods there."""
    if (target := see.targets.get(cluster)) and target.saved_groups:
        has_host = cluster == MAIN and HOST in see.targets
        return has_host or not KARMADA_OBJECT_GROUPS.isdisjoint(target.saved_groups)
    return bool(await api_groups(see, cluster) & {"policy.karmada.io", "work.karmada.io"})


async def cluster_time(see: Evidence, cluster: str) -> datetime:
    """The run's moment by the cluster's clock, which wrote the timestamps that are compared with it."""
    if (target := see.targets.get(cluster)) and target.saved_at:
        return target.saved_at
    answer = await see.optional(see.http(cluster, "/apis"))
    return see.now + timedelta(seconds=(answer and answer.clock_offset) or 0)


def external_address(see: Evidence) -> Address | None:
    """--external-address, which takes the target's port when it names none."""
    main = see.targets[MAIN].address if MAIN in see.targets else None
    given = see.options.external_address
    return Address.parse(given, main.port if main else 443) if given else None
