"""A Secret, ConfigMap, account or claim that a workload's pods need, and that stayed behind."""

from doctor import MAIN, Fix, Metadata, Problem, Quote, Severity
from doctor.text import listing
from doctor_karmada.propagation import controllers
from doctor_karmada.propagation.copies import Copy, Dependency, is_present
from doctor_karmada.propagation.pods import pod_error
from doctor_karmada.propagation.workload import Fault, Step, Workload

DEPENDENCY_MISSING = Problem(
    "propagation.dependency-missing",
    severity=Severity.FAIL,
    why="The Secrets, ConfigMaps, ServiceAccount and claims that a pod names go along only when its policy sets "
    "propagateDeps, or when a policy selects them too.",
    symptoms=[
        r'(?:secret|configmap|serviceaccount|persistentvolumeclaim) "(?P<dependency>[^"\s]+)" not found',
        r"CreateContainerConfigError",
    ],
    confirm="why {kind}/{name} [-n {namespace}]",
)


async def fault(workload: Workload, dependency: Dependency, copies: list[Copy]) -> Fault:
    kind, name = dependency
    policy, what = workload.policy, f"{kind.kind} {name}"
    names = [copy.member.name for copy in copies]
    evidence = [
        Quote(f"{kind.kind} {workload.namespace}/{name}", copy.member.inside, "does not exist") for copy in copies
    ]
    evidence += [error[1] for copy in copies for pod in (copy.pods or ())[:1] if (error := pod_error(workload, pod))]
    # None without the right to list Secrets.
    is_in_karmada = await workload.see.optional(is_present(workload.see, MAIN, dependency, workload.namespace))
    follows = policy is not None and policy.spec.propagate_deps
    is_coming = is_in_karmada is not False and (
        follows or workload.scope.policies.selecting(kind, Metadata(name=name, namespace=workload.namespace))
    )
    if is_coming and workload.scope.is_young(workload.changed_at):
        return controllers.in_flight(workload, Step.PODS, f"does not have {what} on {listing(names)}", evidence, names)
    follow: dict[str, object] = {"op": "add", "path": "/spec/propagateDeps", "value": True}
    if is_in_karmada is False:
        evidence.append(Quote(f"{kind.kind} {workload.namespace}/{name}", MAIN, "does not exist"))
        fix = Fix(
            f"Create {what} in Karmada{'' if follows else ' and set propagateDeps in the policy'}, or correct its "
            "name in the template."
        )
    elif is_coming or not policy:
        fix = Fix(f"It should follow. `doctor why {kind.plural}/{name} -n {workload.namespace}` says what holds it up.")
    else:
        evidence.append(policy.quote("spec.propagateDeps", "false"))
        fix = workload.edit_policy(
            "Let the policy send along what its pods need, Secrets included, to each of their members.", follow
        )
    if is_in_karmada is None:
        fix = Fix(f"{fix.text} See first that Karmada has it: this login cannot look.", fix.commands)
    is_harming = any(workload.is_ailing(member) for member in names)
    return Fault(
        DEPENDENCY_MISSING,
        Step.PODS,
        f"{workload} needs {what}, which is not on {listing(names)}"
        + ("" if is_harming else ": its next pod will not start"),
        evidence=evidence,
        fix=fix,
        brief=f"no {what}",
        members=names,
        discriminator="" if is_in_karmada is not False and not follows else what,
        severity=None if is_harming else Severity.WARN,
    )
