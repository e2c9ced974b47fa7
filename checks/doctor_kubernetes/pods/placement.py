"""Why no node runs a pod: the pod's own constraints, its predecessor, or the state of a node."""

from collections.abc import Iterator

from doctor import Evidence, Finding, Fix, Link, Problem, Severity, kube
from doctor.karmada.fixes.rollback import roll_back
from doctor.karmada.fixes.settings import Aspect, Setting
from doctor.karmada.fixes.source_of_truth import workload_caveat
from doctor.kube import Component
from doctor.kube.fixes.workloads import roll_out
from doctor.kube.types import Node, Pod, PodSpec
from doctor.kube.types.cluster import Taint

UNSCHEDULABLE = Problem(
    "pod.unschedulable",
    severity=Severity.FAIL,
    why="No node satisfies the pod's selectors, affinities, tolerations and resource requests.",
    fix="Add a node that fits, or change what the error lists. For a selector or affinity, give a node the label "
    "that the pod asks for; OpenYurt's pods ask for openyurt.io/is-edge-worker or a pool. For a taint, add a "
    "toleration. For Insufficient, lower the requests. One replica for each node needs as many nodes as replicas.",
    signatures=[r"0/\d+ nodes are available"],
    confirm="check --host-kubeconfig {host_kubeconfig}",
    ended_by=r"Normal Scheduled \d",
)
NODE_NOT_READY = Problem(
    "node.not-ready",
    severity=Severity.WARN,
    why="When a node's kubelet stops reporting, every pod on it is marked not ready and leaves its Services.",
    fix="Read the kubelet's log on the node, and check its way to the API server. On an edge node, read YurtHub's "
    "log too.",
    signatures=[
        r"\bNodeNotReady\b",
        r"Kubelet stopped posting node status",
        r"had (?:untolerated )?taint \{node\.kubernetes\.io/(?:not-ready|unreachable)",
    ],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
NODE_CLOSED = Problem(
    "node.unschedulable",
    severity=Severity.WARN,
    why="A cordon or a taint leaves running pods alone, so nothing shows until one of them has to be replaced.",
    fix="Uncordon the node, or remove the taint, when its maintenance is over.",
    signatures=[r"node\(s\) were unschedulable"],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)

STALLED_ROLLOUT = "rollout"
"""Marks a new pod that only the old, working one keeps off its node."""
_KUBELET_TAINT = "node.kubernetes.io/"


def _placement(spec: PodSpec) -> object:
    return spec.node_selector, spec.affinity, spec.tolerations, [c.resources.requests for c in spec.containers]


def _reason(pod: Pod) -> str:
    scheduled = pod.status.condition("PodScheduled")
    # What follows is about evicting other pods, and repeats the reasons.
    return scheduled.message.partition(" preemption:")[0] if scheduled else ""


async def unschedulable(see: Evidence, component: Component, pod: Pod, severity: Severity) -> Finding:
    fix = await roll_back(see, component, _placement, "where it may run")
    summary = f"No node can take a pod of {component}"
    is_surplus = len(await kube.pods_of(see, component)) > component.replicas
    is_stalled = not fix and is_surplus and "pod anti-affinity" in _reason(pod)
    if is_stalled:
        summary = f"The rollout of {component} hangs: its old pods keep the new one off their nodes"
        outage = "This is a short outage" if component.replicas == 1 else "From now on they are replaced one at a time"
        text = f"Stop an old pod first. {outage}. The new pod template has never run, so check the template first."
        # Stopping one pod changes nothing that an installer would put back.
        caveat = workload_caveat(component, Setting(Aspect.STRATEGY)) if component.replicas > 1 else ""
        fix = Fix(text + caveat, list(roll_out(see, component)))
    return UNSCHEDULABLE.found(
        component,
        summary,
        evidence=[pod.quote("PodScheduled", _reason(pod))],
        fix=fix
        or Fix(
            "Add or free a node that fits, or relax the constraint that the evidence names."
            + workload_caveat(component, Setting(Aspect.PLACEMENT))
        ),
        severity=severity,
        discriminator=STALLED_ROLLOUT if is_stalled else "",
        # Seeing a faulty template through would stop the pod that still works.
        explained_by=[Link("etcd.address-wrong|service.*|certificate.*", component.subject)] if is_stalled else [],
    )


def _not_ready(node: Node, symptom: Link) -> Finding | None:
    if not (ready := node.status.condition("Ready")) or ready.status == "True":
        return None
    return NODE_NOT_READY.found(
        node,
        f"Node {node.name}, which control-plane pods need, is not ready",
        evidence=[node.quote("status", ready)],
        fix=Fix("Check on the node that it is up, and that its kubelet, container runtime and pod network run."),
        explains=[symptom],
    )


async def lost_node(see: Evidence, pod: Pod, symptom: Link) -> Finding | None:
    name = pod.spec.node_name
    node = await see.optional(see.get(pod.read_from, Node, name)) if name else None
    return _not_ready(node, symptom) if node else None


async def closed_node(see: Evidence, component: Component, pod: Pod) -> Finding | None:
    """A node that the pod could use, were it not cordoned, down or short of something."""
    if await roll_back(see, component, _placement, ""):
        return None
    reason, symptom = _reason(pod), UNSCHEDULABLE.on(component, "")
    nodes = await see.optional(see.list(component.cluster, Node, allow_partial=True)) or []
    for node in nodes:
        if not pod.spec.node_selector.items() <= node.metadata.labels.items():
            continue
        if "were unschedulable" in reason and node.spec.unschedulable:
            state, setting = "is cordoned", node.quote("spec.unschedulable", "true")
            fix = Fix(
                "Uncordon the node, if its maintenance is over.",
                [see.kubectl(component.cluster, "uncordon", node.name)],
            )
        elif "taint" not in reason:
            continue
        elif down := _not_ready(node, symptom):
            return down
        elif taint := next(_barring_taints(node, pod, is_alone=len(nodes) == 1), None):
            named = f"{taint.key}:{taint.effect}"
            state, setting, fix = f"has the taint {named}", node.quote("spec.taints", named), _untaint(see, node, taint)
        else:
            continue
        summary = f"Node {node.name} {state}, which leaves control-plane pods unschedulable"
        evidence = [setting, pod.quote("PodScheduled", reason)]
        return NODE_CLOSED.found(node, summary, evidence=evidence, fix=fix, explains=[symptom])
    return None


def _untaint(see: Evidence, node: Node, taint: Taint) -> Fix:
    if taint.key.startswith(_KUBELET_TAINT):
        return Fix("Free the resource that the node lacks. The kubelet set the taint, and then removes it.")
    path = f"/spec/taints/{node.spec.taints.index(taint)}"
    guards = ({"op": "test", "path": f"{path}/{name}", "value": getattr(taint, name)} for name in ("key", "effect"))
    return Fix(
        "Remove the taint, which opens the node to every pod, or let these pods tolerate the taint.",
        [kube.json_patch(see, node, *guards, {"op": "remove", "path": path})],
    )


def _barring_taints(node: Node, pod: Pod, is_alone: bool) -> Iterator[Taint]:
    """Among several nodes, an administrator's taint sets one apart on purpose."""
    for taint in node.spec.taints:
        is_tolerated = any(toleration.get("key", taint.key) == taint.key for toleration in pod.spec.tolerations)
        if (
            taint.effect != "PreferNoSchedule"
            and not is_tolerated
            and (is_alone or taint.key.startswith(_KUBELET_TAINT))
        ):
            yield taint
