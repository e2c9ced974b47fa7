"""Fixes that several steps share."""

from doctor import HOST, MAIN, Fix, Subject, kube, shell
from doctor.kube.types import CustomResourceDefinition
from doctor.text import listing
from doctor_karmada.clusters import Cluster
from doctor_karmada.members import routes
from doctor_karmada.propagation.filtering import groups
from doctor_karmada.propagation.objects import Binding
from doctor_karmada.propagation.workload import Workload
from doctor_karmada.vintage import FIRST_WITH_REBALANCER


def in_member(workload: Workload, member: Cluster, *arguments: str) -> shell.Shell:
    """kubectl for a member: with its kubeconfig when one was given, and otherwise through Karmada's proxy."""
    see = workload.see
    if routes.given_route(see, member) or not member.spec.impersonator_secret_ref:
        return see.kubectl(member.inside, *arguments)
    return see.kubectl(MAIN, *see.targets[MAIN].server_flags(routes.proxy_route(member).prefix), *arguments)


def _forget_placement(workload: Workload, binding: Binding) -> str:
    """The scheduler then takes the placement for new. Late releases notice an annotation only when they start."""
    see, scope = workload.see, workload.scope
    forget = kube.kubectl_on(see, binding, "annotate", "policy.karmada.io/applied-placement-")
    if scope.vintage.has((1, 6)) is False:
        return forget
    usual = see.kubectl(HOST, "-n", "karmada-system", "delete", "pod", "-l", "app=karmada-scheduler")
    restarts = [line for scheduler in scope.schedulers for line in kube.restart(see, scheduler)]
    return shell.all_of(forget, *restarts or [usual])


def reschedule(workload: Workload) -> str:
    if workload.binding and workload.scope.vintage.has(FIRST_WITH_REBALANCER) is False:
        return _forget_placement(workload, workload.binding)
    scope = {"namespace": workload.namespace} if workload.namespace else {}
    target = {"apiVersion": workload.kind.api_version, "kind": workload.kind.kind, **scope, "name": workload.name}
    rebalancer: dict[str, object] = {
        "apiVersion": "apps.karmada.io/v1alpha1",
        "kind": "WorkloadRebalancer",
        "metadata": {"generateName": "reschedule-"},
        "spec": {"workloads": [target], "ttlSecondsAfterFinished": 60},
    }
    return kube.create(workload.see, MAIN, rebalancer)


def is_custom(workload: Workload) -> bool:
    group = workload.kind.group
    return "." in group and (
        not group.endswith(".k8s.io") or group.startswith(("gateway.", "snapshot.", "autoscaling."))
    )


def api_cause(workload: Workload) -> Subject:
    """All workloads of a kind share the cause, whichever members lack it."""
    if is_custom(workload):
        return CustomResourceDefinition.named(MAIN, str(workload.kind))
    return Subject(MAIN, kind="API", name=f"{workload.kind.api_version}/{workload.kind.plural}")


def install_api(workload: Workload, then: str) -> Fix:
    """For every member in the binding's reach that lacks the kind."""
    see, kind = workload.see, workload.kind
    if not is_custom(workload):
        return Fix(
            f"Upgrade the member, or enable {kind.api_version} on its API server. Then have Karmada try again.", [then]
        )
    lacking = [
        c
        for c in workload.scope.clusters.values()
        if not c.served(kind.api_version, kind.kind) and _is_in_reach(workload, c)
    ]
    definition = see.kubectl(MAIN, "get", f"crd/{kind}", "-o", "json")
    commands: list[str] = [
        shell.pipeline(definition, in_member(workload, member, "create", "-f", "-")) for member in lacking
    ]
    if not commands:
        return Fix(
            f"Install CRD {kind} in the member, with version {kind.version}. Then have Karmada try again.", [then]
        )
    # Karmada learns of a member's APIs at its next status update.
    entry = f'.status.apiEnablements[?(@.groupVersion=="{kind.api_version}")]'
    seen = f"--for=jsonpath={{{entry}.groupVersion}}={kind.api_version}"
    commands += [kube.kubectl_on(see, member, "wait", seen, "--timeout=60s") for member in lacking]
    return Fix(
        f"Install the CRD in {listing(member.name for member in lacking)}, with the operator that acts on it. This "
        "copies the CRD alone.",
        [*commands, then],
    )


def _is_in_reach(workload: Workload, member: Cluster) -> bool:
    binding = workload.binding
    placement = binding.spec.placement if binding else None
    is_selected = placement is not None and any(group.affinity.matches(member) for group in groups(placement))
    return member.is_ready and (is_selected or member.name in workload.works)
