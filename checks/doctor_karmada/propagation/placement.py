"""Which of the clusters without a workload should have it."""

import re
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
from doctor_karmada.propagation.spelling import is_variant
from doctor_karmada.propagation.workload import Fault, Workload

_WEIGHTS = "/spec/placement/replicaScheduling/weightPreference/staticWeightList"


def survey(workload: Workload, binding: Binding, placement: Placement) -> Survey:
    verdicts, clusters, key = workload.scope.verdicts, workload.scope.clusters, situation(binding)
    if key not in verdicts:
        tried = groups_tried(binding, placement)
        unknown = {name: group for group in tried for name in group.affinity.cluster_names if name not in clusters}
        found = verdicts[key] = Survey(tried, unknown, {}, {})
        # Of a scheduled workload, a sweep never reports a member that its affinity neither names nor matches.
        is_brief = not workload.is_asked_about and binding.status.is_true("Scheduled")
        named = {name for group in tried for name in group.affinity.cluster_names}
        names_all = is_brief and all(group.affinity.cluster_names and not group.overflow for group in tried)
        candidates = named - unknown.keys() if names_all else clusters.keys()
        for name in sorted(candidates - {share.name for share in binding.spec.clusters}):
            results = [(group, rejection(binding, placement, group, clusters[name])) for group in tried]
            # The group in which the cluster came furthest tells the most.
            group, result = max(results, key=lambda pair: pair[1].obstacle.value if pair[1] else len(Obstacle) + 1)
            if not result:
                found.fitting[name] = group
            elif name in named or not (is_brief and result.is_by_affinity):
                found.rejected[name] = group, result
    known: Survey = verdicts[key]
    return known


def faults(workload: Workload, binding: Binding, placement: Placement) -> Iterator[Fault]:
    found, scope = survey(workload, binding, placement), workload.scope
    scheduled = binding.status.condition("Scheduled")
    is_nowhere = scheduled is not None and (
        # Before v1.7 only the message tells.
        scheduled.reason == "NoClusterFit" or bool(re.search(r"no clusters fit|0/\d+ clusters are", scheduled.message))
    )
    is_short = is_nowhere or (scheduled is not None and "MinGroups" in scheduled.message)
    judge = Judge(workload, binding, placement, None if is_short else Severity.WARN)
    # With a spread constraint the named clusters are only candidates.
    takes_all = not placement.spread_constraints or placement.static_weights is not None
    blamed = False
    for name, group in found.unknown.items():
        blamed = True
        yield judge.unknown(name, group)
    for name, group in _misspelt_weights(workload, binding, placement, found):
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


def _misspelt_weights(
    workload: Workload, binding: Binding, placement: Placement, found: Survey
) -> Iterator[tuple[str, Group]]:
    """A weight for no member does no harm, unless it was meant for one that fits and so has none."""
    clusters, weights = workload.scope.clusters, placement.static_weights or ()
    for index, rule in enumerate(weights):
        for name in rule.target_cluster.cluster_names:
            if name in clusters or name in found.unknown:
                continue
            fitting = [*found.fitting, *(share.name for share in binding.spec.clusters if share.name in clusters)]
            weightless = [m for m in fitting if not any(w.target_cluster.matches(clusters[m]) for w in weights)]
            if any(is_variant(name, member) for member in weightless):
                yield name, Group(f"{_WEIGHTS}/{index}/targetCluster", rule.target_cluster)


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
    if not spec.replicas:
        return "fits, but the template asks for no replicas"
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
