"""What kind of cluster a target is."""

from datetime import datetime, timedelta
from zlib import crc32

from doctor.evidence.evidence import Evidence
from doctor.evidence.failure import Failure, FailureKind
from doctor.evidence.questions import HttpAnswer, HttpGet, Route
from doctor.evidence.target import Address, Target
from doctor.kube.discovery import api_groups, status_message
from doctor.model.subject import HOST, MAIN

IN_FLIGHT = timedelta(seconds=30)
"""A rollout or propagation younger than this is not yet a fault."""
KARMADA_OBJECT_GROUPS = {f"{name}.karmada.io" for name in ("cluster", "config", "policy", "search", "work")}


def distinct_targets(see: Evidence) -> list[Target]:
    """The Kubernetes targets, members aside. When the host's kubeconfig was given twice, it counts once."""
    main, host = see.targets.get(MAIN), see.targets.get(HOST)
    is_twice = main and host and not main.saved_groups and (main.server, main.identity) == (host.server, host.identity)
    return [t for t in see.targets.values() if t.is_api and not t.member and not (is_twice and t is host)]


async def refuses_everything(see: Evidence, cluster: str, answer: HttpAnswer, about: str) -> Failure | None:
    """Set when the cluster now meets a plain request with the same status, so that the answer says nothing of `about`.

    A login that has just run out does that, and so does a gateway before the API server.
    """
    own = await see.attempt(HttpGet(Route(cluster), "/api", sample=crc32(about.encode())))
    if isinstance(own, Failure) or own.status != answer.status or (own.status == 200 and '"versions"' in own.body):
        return None
    detail = f"the API server itself now answers HTTP {own.status}: {status_message(own)}"
    return Failure(FailureKind.HTTP, detail, cluster, status=own.status)


async def is_karmada(see: Evidence, cluster: str) -> bool:
    """Whether this is Karmada's own API, whose Deployments are templates that never have pods there."""
    if (target := see.targets.get(cluster)) and target.via:
        return True
    if target and target.saved_groups:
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
    main, given = see.targets.get(MAIN), see.options.external_address
    port = main and ((main.via and main.via.outside_port) or (main.address and main.address.port))
    return Address.parse(given, port or 443) if given else None
