"""A status in Karmada that no longer follows the copy in the member."""

from dataclasses import replace
from datetime import datetime

from doctor import Quote
from doctor.karmada.types.clusters import Cluster
from doctor_karmada.model.links import cut_off_links
from doctor_karmada.model.member_copies import status_at
from doctor_karmada.model.scope import Json, dig
from doctor_karmada.model.workload import Fault, Step, Workload
from doctor_karmada.propagation.drift.pairs import Pair
from doctor_karmada.propagation.stalls import controllers
from doctor_karmada.propagation.stalls.controllers import MANAGER

FROZEN = "status"
"""The discriminator of the stall, whose subject is the member."""

_FIRST_TO_JUDGE_ALL = (1, 12)
# Karmada copies these, and leaves out a zero.
_COUNTS = {
    "deployments.apps": ("replicas", "readyReplicas", "updatedReplicas", "availableReplicas"),
    "statefulsets.apps": ("replicas", "readyReplicas", "updatedReplicas", "availableReplicas"),
    "daemonsets.apps": ("desiredNumberScheduled", "numberReady"),
    "jobs.batch": ("active", "succeeded", "failed"),
}


async def never_gathered(workload: Workload, member: Cluster) -> Fault | None:
    """Karmada gives every copy that it has seen a health. Before v1.12, that of most kinds stays Unknown."""
    binding, delivery = workload.binding, workload.delivery(member.name)
    if not (binding and delivery) or delivery.health != "Unknown" or delivery.status:
        return None
    if str(workload.kind) not in _COUNTS and not workload.scope.release.has(_FIRST_TO_JUDGE_ALL):
        return None
    work = workload.works[member.name].metadata
    since = max(filter(None, [work.creation_timestamp, work.edited_at, workload.applied_at]), default=None)
    evidence = [binding.quote(f"health on {member.name}", "Unknown, although the Work is applied")]
    return await _frozen(workload, member, evidence, since)


async def frozen(pair: Pair) -> Fault | None:
    workload, name = pair.workload, pair.member.name
    binding, delivery = workload.binding, workload.delivery(name)
    # The binding was read first, so a copy that has just changed is rightly ahead of it.
    changed_at = max(filter(None, [status_at(pair.metadata), pair.metadata.edited_at]), default=None)
    if not (binding and delivery and delivery.status and changed_at) or workload.scope.is_young(changed_at):
        return None
    live = {"generation": pair.metadata.generation} | (pair.live.get("status") or {})
    evidence = [
        binding.quote(f"status.{key} on {name}", f"{told}; in {name} it is {true}")
        for key, told, true in _numbers(str(workload.kind), delivery.status, live)
        if told != true
    ]
    return await _frozen(workload, pair.member, evidence, changed_at) if evidence else None


def _numbers(kind: str, told: Json, live: Json) -> list[tuple[str, int, int]]:
    shared = [key for key, value in told.items() if isinstance(value, int) and isinstance(dig(live, key), int)]
    return [(key, told.get(key, 0), live.get(key, 0)) for key in dict.fromkeys([*_COUNTS.get(kind, ()), *shared])]


async def _frozen(workload: Workload, member: Cluster, evidence: list[Quote], since: datetime | None) -> Fault:
    waiting = await controllers.awaited(
        workload,
        Step.OBJECT,
        f"has no current status from {member.name}",
        programs=(MANAGER,),
        since=since,
        evidence=evidence,
        members=[member.name],
        explained_by=cut_off_links(member),
        loops=("bindingStatus",) if member.is_pull else ("workStatus", "bindingStatus"),
    )
    if waiting.problem is not controllers.STALLED or waiting.cause:
        return replace(waiting, since=since)
    is_explained = waiting.errors or await controllers.why_stopped(workload.see, MANAGER)
    gatherer = f"the karmada-agent in {member.name}" if member.is_pull else MANAGER
    text = (
        f"Check that the workStatus controller of {gatherer} and the bindingStatus controller of {MANAGER} run, and "
        f"that Karmada may watch {workload.kind} in {member.name}. Until then Karmada does not put back an edit in "
        "the member, and the reported health may be wrong."
    )
    return replace(
        waiting,
        summary=f"Karmada no longer gathers status from {member.name}: the status of {workload} is not current",
        fix=waiting.fix if is_explained else waiting.fix.reworded(text),
        cause=member.subject,
        discriminator=FROZEN,
        since=since,
    )
