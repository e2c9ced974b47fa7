"""Why a workload stays on a member that is dead or being drained."""

from dataclasses import dataclass
from datetime import timedelta

from msgspec import field

from doctor import MAIN, ApiObject, Evidence, Fields, Fix, Problem, Quote, Resource, Severity, derived, kube
from doctor.kube.types import Taint
from doctor.text import duration, listing
from doctor_karmada.clusters import Cluster, ClusterAffinity
from doctor_karmada.members import routes
from doctor_karmada.propagation import controllers
from doctor_karmada.propagation.controllers import MANAGER
from doctor_karmada.propagation.objects import Binding, Placement
from doctor_karmada.propagation.workload import Fault, Step, Workload
from doctor_karmada.vintage import vintage

NOT_EVICTED = Problem(
    "propagation.not-evicted",
    severity=Severity.FAIL,
    why="Karmada moves a workload off a member only with the Failover gate on, a NoExecute taint on the member that "
    "the policy does not tolerate and, from v1.14, --enable-no-execute-taint-eviction. It then adds no such taint "
    "unless a ClusterTaintPolicy says so.",
    hints=[r"cluster\(\S+\) not ready", r"Stop sync(?:ing the)? work.{0,200}cluster not ready"],
    confirm="why {kind}/{name} [-n {namespace}] --host-kubeconfig {host_kubeconfig}",
    settles=True,
)

_EVICTION_FLAG = "enable-no-execute-taint-eviction"


class _ConditionTest(Fields):
    condition_type: str = ""
    operator: str = ""
    status_values: list[str] = []

    def holds(self, cluster: Cluster) -> bool:
        found = cluster.status.condition(self.condition_type)
        return found is not None and (found.status in self.status_values) == (self.operator == "In")


class _TaintRules(Fields):
    target_clusters: ClusterAffinity = field(default_factory=ClusterAffinity)
    add_on_conditions: list[_ConditionTest] = []
    taints: list[Taint] = []


class ClusterTaintPolicy(ApiObject):
    resource = Resource("policy.karmada.io", "v1alpha1", "clustertaintpolicies", "ClusterTaintPolicy")
    spec: _TaintRules = field(default_factory=_TaintRules)

    def evicts_from(self, cluster: Cluster) -> bool:
        spec = self.spec
        is_due = bool(spec.add_on_conditions) and all(test.holds(cluster) for test in spec.add_on_conditions)
        return is_due and spec.target_clusters.matches(cluster) and any(t.effect == "NoExecute" for t in spec.taints)


@dataclass
class _Decider:
    name: str
    reason: str
    evidence: list[Quote]
    fix: Fix


@derived
async def _switched_off(see: Evidence) -> _Decider | None:
    """The settings of the controller manager that forbid every eviction."""
    manager, release = await controllers.component(see, MANAGER), await vintage(see)
    if not manager:
        return None
    gates = dict(
        gate.replace(" ", "").partition("=")[::2] for gate in manager.flags.get("feature-gates", "").split(",") if gate
    )
    needed, is_on_by_default = {}, bool(release.has((1, 4))) and release.has((1, 12)) is False
    if gates.get("Failover", gates.get("AllBeta", str(is_on_by_default))).lower() != "true":
        needed["feature-gates"] = ",".join(f"{name}={value}" for name, value in (gates | {"Failover": "true"}).items())
    if manager.flags.get("enable-taint-manager") == "false":
        needed["enable-taint-manager"] = "true"
    if release.has((1, 14)) and manager.flags.get(_EVICTION_FLAG) != "true":
        needed[_EVICTION_FLAG] = "true"
    if not needed:
        return None
    text = (
        f"Set {' and '.join(f'--{name}={value}' for name, value in needed.items())}. From then on every "
        "untolerated NoExecute taint in the fleet evicts."
    )
    if release.has((1, 12)) is None and "Failover" not in gates:
        text += f" The images name no release, and it is {release}: in v1.4 to v1.11 the gate is on already."
    if release.has((1, 14)) is None:
        text += f" From v1.14 on, set --{_EVICTION_FLAG} too; an older release does not start with it."
    fix = kube.flags_fix(see, manager, text, needed)
    reason = "the Failover gate is off" if "feature-gates" in needed else f"--{next(iter(needed))} is off"
    return _Decider("switched-off", reason, [manager.quote_flag(name) for name in needed], fix)


async def _untainted(workload: Workload, member: Cluster) -> _Decider:
    see = workload.see
    policies = await see.optional(see.list(MAIN, ClusterTaintPolicy, allow_partial=True)) or []
    evidence = [member.quote("spec.taints", listing(map(str, member.spec.taints)))]
    due = [policy.name for policy in policies if policy.evicts_from(member)]
    evidence.append(Quote("ClusterTaintPolicies that evict from it now", MAIN, listing(due)))
    taint = {"key": "cluster.karmada.io/failover", "effect": "NoExecute"}

    def on_ready(*values: str) -> list[object]:
        return [{"conditionType": "Ready", "operator": "In", "statusValues": values}]

    spec = {
        "targetClusters": {"clusterNames": [member.name]},
        "addOnConditions": on_ready("False", "Unknown"),
        "removeOnConditions": on_ready("True"),
        "taints": [taint],
    }
    kind = ClusterTaintPolicy.resource
    manifest: dict[str, object] = {
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "metadata": {"name": f"failover-{member.name}"},
        "spec": spec,
    }
    if due:
        return _Decider(
            "untainted",
            f"ClusterTaintPolicy {due[0]} has not tainted it",
            evidence,
            Fix(f"That controller runs only with the Failover gate of {MANAGER} on."),
        )
    if workload.scope.vintage.has((1, 14)) is False:
        advice = f"Mend {member.name}. Before v1.14, {MANAGER} itself taints it after --failover-eviction-timeout."
        return _Decider("untainted", "it has no NoExecute taint yet", evidence, Fix(advice))
    fix = Fix(
        f"Mend {member.name}, or have it tainted while it is not Ready (v1.14 or later, with Failover and "
        f"--{_EVICTION_FLAG} on).",
        [kube.create(see, MAIN, manifest)],
    )
    return _Decider("untainted", "no ClusterTaintPolicy gives it a NoExecute taint", evidence, fix)


def _patience(placement: Placement, taint: Taint) -> tuple[int, timedelta | None] | None:
    """The index of the toleration that covers the taint, and for how long it does."""
    for index, toleration in enumerate(placement.cluster_tolerations):
        if toleration.tolerates(taint):
            seconds = toleration.toleration_seconds
            return index, None if seconds is None else timedelta(seconds=min(seconds, 10**9))
    return None


def _tolerated(workload: Workload, placement: Placement, taints: list[Taint]) -> _Decider | None:
    """None once one of the taints is due to evict."""
    now, covered = workload.scope.now, []
    for taint in taints:
        patience = _patience(placement, taint)
        left = patience and patience[1] is not None and (taint.time_added or now) + patience[1] - now
        if not patience or (isinstance(left, timedelta) and left <= timedelta()):
            return None
        covered.append((patience[0], taint, f"for another {duration(left)}" if left else "for ever"))
    index, taint, how_long = covered[0]
    source = f"{workload.policy_subject or workload} clusterTolerations[{index}]"
    fix = workload.edit_policy(
        "To move it now, drop the toleration.", {"op": "remove", "path": f"/spec/placement/clusterTolerations/{index}"}
    )
    return _Decider(
        source, f"its policy tolerates {taint} {how_long}", [Quote(source, MAIN, f"tolerates {taint} {how_long}")], fix
    )


def is_at_stake(member: Cluster) -> bool:
    return not member.is_ready or any(taint.effect == "NoExecute" for taint in member.spec.taints)


async def fault(workload: Workload, binding: Binding, placement: Placement, member: Cluster) -> Fault | None:
    see, scope = workload.see, workload.scope
    taints = [taint for taint in member.spec.taints if taint.effect == "NoExecute"]
    tolerated = _tolerated(workload, placement, taints) if taints else None
    if member.is_ready and tolerated:
        return None
    state = f"is tainted {taints[0]}" if member.is_ready else "is not Ready"
    seen = (
        member.quote("spec.taints", listing(map(str, taints)))
        if member.is_ready
        else member.quote("status", member.readiness)
    )
    decider = await _switched_off(see) or tolerated or (None if taints else await _untainted(workload, member))
    if decider and decider.name == "switched-off" and not taints and (await vintage(see)).has((1, 14)):
        also = await _untainted(workload, member)
        if also.fix.commands:
            both = Fix(f"{also.fix.text} {decider.fix.text}", [*also.fix.commands, *decider.fix.commands])
            decider = _Decider(
                decider.name, f"{decider.reason}, and {also.reason}", decider.evidence + also.evidence, both
            )
    if not decider:
        if any(scope.is_young(taint.time_added) for taint in taints):
            return controllers.in_flight(
                workload, Step.SCHEDULING, f"has not left {member.name}", [seen], [member.name]
            )
        is_known = await controllers.component(see, MANAGER)
        advice = (
            "Evictions are rate-limited by --resource-eviction-rate; the controller manager's log says more."
            if is_known
            else "Give --host-kubeconfig, which shows whether failover is switched on."
        )
        decider = _Decider(
            "due", "although it should have been evicted", [], Fix(f"The evidence only narrows the cause. {advice}")
        )
    # Where every member has a full copy, moving it would gain nothing.
    has_spares = not placement.is_divided and any(
        scope.clusters[name].is_ready for name in binding.targets if name in scope.clusters
    )
    is_fresh = not member.is_ready and scope.has_just_turned(member)
    causes = [] if member.is_ready else routes.cut_off_links(member)
    return Fault(
        NOT_EVICTED,
        Step.SCHEDULING,
        f"{workload} stays on {member.name}, which {state}: {decider.reason}",
        evidence=[seen, *decider.evidence],
        fix=decider.fix,
        brief=f"{state}; {decider.reason}",
        members=[member.name],
        cause=member.subject,
        discriminator=decider.name,
        severity=Severity.INFO if is_fresh else Severity.WARN if member.is_ready or has_spares else None,
        explained_by=[*causes, *(await controllers.links(see, MANAGER) if decider.name == "due" else ())],
    )
