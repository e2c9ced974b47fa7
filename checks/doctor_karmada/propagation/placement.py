"""Which of the clusters without a workload should have it."""

from collections.abc import Iterator

from doctor import Severity
from doctor.text import count
from doctor_karmada.clusters import Cluster
from doctor_karmada.propagation.filtering import (
    Group,
    Obstacle,
    Survey,
    groups,
    groups_tried,
    rejection,
    situation,
)
from doctor_karmada.propagation.objects import DEFAULT_SCHEDULER, Binding, Placement
from doctor_karmada.propagation.obstacles import Judge
from doctor_karmada.propagation.workload import Fault, Workload


def survey(workload: Workload, binding: Binding, placement: Placement) -> Survey:
    verdicts, clusters, key = workload.scope.verdicts, workload.scope.clusters, situation(binding)
    if key not in verdicts:
        tried = groups_tried(binding, placement)
        unknown = {name: group for group in tried for name in group.affinity.cluster_names if name not in clusters}
        found = verdicts[key] = Survey(tried, unknown, {}, {})
        for name in sorted(clusters.keys() - {share.name for share in binding.spec.clusters}):
            results = [(group, rejection(binding, placement, group, clusters[name])) for group in tried]
            # The group in which the cluster came furthest tells the most.
            group, result = max(results, key=lambda pair: pair[1].obstacle.value if pair[1] else len(Obstacle) + 1)
            if result:
                found.rejected[name] = group, result
            else:
                found.fitting[name] = group
    known: Survey = verdicts[key]
    return known


def faults(workload: Workload, binding: Binding, placement: Placement) -> Iterator[Fault]:
    found, scope = survey(workload, binding, placement), workload.scope
    scheduled = binding.status.condition("Scheduled")
    is_nowhere = scheduled is not None and scheduled.reason == "NoClusterFit"
    is_short = is_nowhere or (scheduled is not None and "MinGroups" in scheduled.message)
    judge = Judge(workload, binding, placement, None if is_short else Severity.WARN)
    # With a spread constraint the named clusters are only candidates.
    takes_all = not placement.spread_constraints or placement.static_weights is not None
    blamed = False
    for name, group in found.unknown.items():
        blamed = True
        yield judge.unknown(name, group)
    for name, (group, rejected) in found.rejected.items():
        is_named = name in group.affinity.cluster_names and rejected.obstacle is not Obstacle.EXCLUDED
        is_missed = (is_named and (takes_all or is_short)) or (is_short and not rejected.is_by_affinity)
        if is_missed and (fault := judge.rejected(scope.clusters[name], group, rejected)):
            blamed = True
            yield fault
        elif workload.is_asked_about and (
            fault := judge.left_out(name, _why_rejected(placement, found, scope.clusters[name]))
        ):
            yield fault
    if is_nowhere and not blamed and not found.fitting:
        yield judge.nothing_matches(found)
    elif is_short and not is_nowhere and not blamed:
        yield judge.too_few_groups(found)
    for name, group in found.fitting.items():
        reason = None if is_nowhere else _why_unchosen(workload, binding, placement, found, name, group)
        if reason is None and binding.spec.scheduler_name == DEFAULT_SCHEDULER and not placement.workload_affinity:
            yield judge.not_rescheduled(
                scope.clusters[name], group, is_later_group=group is not found.tried[-1] and not is_nowhere
            )
        elif fault := judge.left_out(name, reason or "fits, but workload affinity or a custom scheduler decides"):
            yield fault


def _why_rejected(placement: Placement, found: Survey, cluster: Cluster) -> str:
    rejected = found.rejected[cluster.name][1]
    spare = next((group for group in groups(placement)[len(found.tried) :] if group.affinity.matches(cluster)), None)
    return f"is in affinity group {spare.name}, used only when the earlier ones fail" if spare else rejected.reason


def _why_unchosen(
    workload: Workload, binding: Binding, placement: Placement, found: Survey, name: str, group: Group
) -> str | None:
    """Why a cluster that fits has nothing; None when scheduling anew would give it a share."""
    spec, clusters, weights = binding.spec, workload.scope.clusters, placement.static_weights
    if not binding.status.is_true("Scheduled"):
        return "fits, but scheduling failed as a whole"
    if placement.spread_constraints and weights is None:
        return "fits, but the spread constraint is met without it"
    if not group.affinity.matches(clusters[name]):
        return "is an overflow cluster, used only when the others are full"
    if not (placement.is_divided and spec.has_replicas) or len(spec.components) > 1:
        return None
    if weights is None:
        return "fits, but replicas are divided by free capacity, and the others had room for them"
    sharing = [*found.fitting, *(share.name for share in spec.clusters if share.name in clusters)]
    weight = {
        member: max((rule.weight for rule in weights if rule.target_cluster.matches(clusters[member])), default=0)
        for member in sharing
        if group.affinity.matches(clusters[member])
    }
    weight = weight if any(weight.values()) else dict.fromkeys(weight, 1)
    if not weight[name]:
        return "fits, but staticWeightList gives it no weight"
    is_due = spec.replicas * weight[name] >= sum(weight.values())
    return None if is_due else f"fits, but its share of {count(spec.replicas, 'replica')} rounds down to none"
