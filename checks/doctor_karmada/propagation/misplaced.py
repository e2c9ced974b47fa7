"""Templates that Karmada never looks at: in the host cluster, in a skipped namespace, or of a skipped API."""

import re

from doctor import HOST, MAIN, Evidence, Fix, Problem, Quote, Resource, Severity, kube, shell
from doctor.kube.types import Namespace
from doctor_karmada.propagation.controllers import MANAGER, component
from doctor_karmada.propagation.objects import EXECUTION_SPACE, Template
from doctor_karmada.propagation.workload import Fault, Step, Workload
from doctor_karmada.vintage import is_propagated

IN_HOST = Problem(
    "propagation.template-in-host",
    severity=Severity.FAIL,
    why="The host cluster only runs Karmada's pods. Karmada has an API server of its own, and propagates what is "
    "applied there.",
    signatures=[r'no matches for kind "(?:Cluster)?(?:Propagation|Override)Policy"'],
    confirm="why {kind}/{name} [-n {namespace}] --host-kubeconfig {host_kubeconfig}",
)
SKIPPED = Problem(
    "propagation.template-skipped",
    severity=Severity.FAIL,
    why="Karmada ignores its own namespaces and APIs, and those that --skipped-propagating-namespaces (by default "
    "kube-.*) and --skipped-propagating-apis name. No policy can select what is in them, and no Event says so.",
    confirm="why {kind}/{name} [-n {namespace}] --host-kubeconfig {host_kubeconfig}",
)

_NAMESPACES_FLAG = "skipped-propagating-namespaces"
_APIS_FLAG = "skipped-propagating-apis"
_KUBERNETES_OWN = ("kube-system", "kube-public", "kube-node-lease")
_NEVER_PROPAGATED = {"events.k8s.io", "coordination.k8s.io"} | {
    f"{name}.karmada.io"
    for name in ("cluster", "policy", "work", "config", "networking", "autoscaling", "remedy", "apps")
}


def has_host(see: Evidence) -> bool:
    return any(target.cluster == HOST for target in kube.distinct_targets(see))


def is_karmadas_own(kind: Resource) -> bool:
    return kind.group in _NEVER_PROPAGATED and kind.group.endswith(".karmada.io")


def is_users_own(copy: Template) -> bool:
    """The host may be a member too, and then holds what Karmada has put there."""
    return not is_propagated(copy) and not copy.metadata.owner_references


async def in_host(workload: Workload) -> Fault:
    see, namespace = workload.see, workload.namespace
    copy = shell.Shell(workload.kubectl("get", "-o", "json", cluster=HOST))
    commands: list[str] = [shell.pipeline(copy, see.kubectl(MAIN, "create", "-f", "-"))]
    if namespace and not await see.get(MAIN, Namespace, namespace):
        commands.insert(0, see.kubectl(MAIN, "create", "namespace", namespace))
    return Fault(
        IN_HOST,
        Step.TEMPLATE,
        f"{workload} was applied to the host cluster, and not to Karmada",
        evidence=[workload.quote("", "exists", HOST), workload.quote("", "does not exist")],
        fix=Fix(
            "Apply it, and its policy, with Karmada's kubeconfig. This copies it and leaves the host's running; "
            "if the host is a member too, delete that copy, or Karmada will not replace it.",
            commands,
        ),
        brief="is in the host, not in Karmada",
        severity=None if workload.is_asked_about else Severity.WARN,
    )


def _covers(pattern: str, namespace: str) -> bool:
    try:
        return bool(re.search(f"^{pattern}$", namespace))
    except re.error:
        return False


def _names_api(token: str, kind: Resource) -> bool:
    """A token is `group`, `group/version` or `apiVersion/Kind,Kind`."""
    prefix, _, kinds = token.rpartition("/")
    is_kind = prefix == kind.api_version and kind.kind in kinds.split(",")
    return is_kind or (bool(kind.group) and token in (kind.group, kind.api_version))


async def skipped(workload: Workload) -> Fault | None:
    """A Namespace is judged by its own name."""
    see, kind = workload.see, workload.kind
    namespace = workload.name if kind == Namespace.resource else workload.namespace

    def fault(reason: str, evidence: Quote, fix: Fix) -> Fault:
        summary = f"Karmada ignores {workload}: {reason}"
        return Fault(SKIPPED, Step.TEMPLATE, summary, evidence=[evidence], fix=fix, brief=reason)

    if kind.group in _NEVER_PROPAGATED or (kind.group, kind.kind) == ("", "Event"):
        fix = Fix("Ask about a workload instead, such as one that this object selects.")
        never = fault("this kind is never propagated", workload.quote("apiVersion", kind.api_version), fix)
        never.severity = Severity.INFO if is_karmadas_own(kind) else None
        return never
    if namespace in ("karmada-system", "karmada-cluster") or namespace.startswith(EXECUTION_SPACE):
        fix = Fix("Create it, and its policy, in another namespace. No setting opens this one.")
        return fault(f"namespace {namespace} is reserved", workload.quote("namespace", namespace), fix)
    if namespace.startswith("kube-") and workload.scope.vintage.has((1, 6)) is False:
        fix = Fix("Create it, and its policy, in another namespace. Before v1.6 no setting opens one named kube-*.")
        return fault(f"namespace {namespace} is reserved", workload.quote("namespace", namespace), fix)
    manager = await component(see, MANAGER)
    flags = manager.flags if manager else {}
    tokens = flags.get(_APIS_FLAG, "").split(";")
    if manager and (rest := [token for token in tokens if not _names_api(token, kind)]) != tokens:
        fix = kube.flags_fix(see, manager, f"Take the API out of --{_APIS_FLAG}.", {_APIS_FLAG: ";".join(rest)})
        return fault(f"its API is among --{_APIS_FLAG}", manager.quote_flag(_APIS_FLAG), fix)
    patterns = flags.get(_NAMESPACES_FLAG, "kube-.*").split(",")
    covering = [pattern for pattern in patterns if namespace and _covers(pattern, namespace)]
    if not covering:
        return None
    fix = Fix(f"Create it in another namespace, or narrow --{_NAMESPACES_FLAG} of {MANAGER}.")
    if manager and namespace not in _KUBERNETES_OWN:
        kept = [pattern for pattern in patterns if pattern not in covering]
        kept += [name for name in _KUBERNETES_OWN if any(_covers(pattern, name) for pattern in covering)]
        text = f"{fix.text} This opens every other namespace that {covering[0]} covers."
        fix = kube.flags_fix(see, manager, text, {_NAMESPACES_FLAG: ",".join(kept)})
    unset = "not set, so kube-.*" if manager else "kube-.* by default; --host-kubeconfig would show its value"
    evidence = Quote(
        f"{MANAGER} --{_NAMESPACES_FLAG}", manager.cluster if manager else MAIN, flags.get(_NAMESPACES_FLAG, unset)
    )
    return fault(f"namespace {namespace} is skipped", evidence, fix)
