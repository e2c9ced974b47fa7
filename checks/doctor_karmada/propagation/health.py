"""A workload that is applied: its object and pods in each member."""

import asyncio
from collections.abc import AsyncIterator

import msgspec

from doctor import (
    MAIN,
    Condition,
    Conditions,
    Fix,
    Metadata,
    Problem,
    Quote,
    Severity,
    Time,
    kube,
)
from doctor.kube.types import Pod
from doctor.text import count, listing
from doctor_karmada.clusters import Cluster
from doctor_karmada.members import routes
from doctor_karmada.propagation import controllers
from doctor_karmada.propagation.controllers import MANAGER, WEBHOOK
from doctor_karmada.propagation.copies import Copy, Dependency, is_present, look_inside
from doctor_karmada.propagation.remedies import in_member
from doctor_karmada.propagation.scope import Json, dig
from doctor_karmada.propagation.workload import Fault, Step, Workload

UNHEALTHY = Problem(
    "propagation.unhealthy",
    severity=Severity.FAIL,
    why="Karmada's part ends when the member accepts the object. Whether its pods start is up to the member.",
    confirm="why {kind}/{name} [-n {namespace}]",
)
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

_STARTING = ("ContainerCreating", "PodInitializing")
_BY_HEARSAY = "Karmada reports it unhealthy"
_ADVICE = {
    "ImagePullBackOff": "Correct the image in the template or an override, or give the member a way to its registry.",
    "OOMKilled": "Raise the container's memory limit in the template.",
    "Unschedulable": "Add nodes that fit to the member, or relax the pod's requests and constraints.",
    "FailedCreate": "The member refuses the pods: remove what its message names.",
}


def _is_reported_ill(workload: Workload, member: str) -> bool:
    delivery = workload.delivery(member)
    return delivery is not None and delivery.health == "Unhealthy"


async def faults(workload: Workload, template: Metadata, members: list[Cluster]) -> AsyncIterator[Fault]:
    if fault := await _behind(workload, template, members):
        yield fault
    members = [member for member in members if workload.is_asked_about or _is_reported_ill(workload, member.name)]
    if not members:
        return
    copies = await asyncio.gather(*(look_inside(workload, member) for member in members))
    lacking: dict[Dependency, list[Copy]] = {}
    ill: dict[str, list[tuple[Cluster, Step, list[Quote]]]] = {}
    for member, copy in zip(members, copies, strict=True):
        if copy and copy.document:
            workload.note(Step.OBJECT, "exists", member.name)
        if copy and copy.missing:
            for dependency in copy.missing:
                lacking.setdefault(dependency, []).append(copy)
        elif trouble := _trouble(workload, member, copy):
            state, step, evidence, is_settled = trouble
            if is_settled:
                ill.setdefault(state, []).append((member, step, evidence))
            else:
                yield controllers.in_flight(workload, step, f"is not ready on {member.name}", evidence, [member.name])
        elif copy and copy.pods is not None:
            workload.note(Step.PODS, f"{len(copy.pods)} ready", member.name)
    for dependency, without in lacking.items():
        yield await _dependency_missing(workload, dependency, without)
    for state, cases in ill.items():
        yield _unhealthy(workload, state, cases)


async def _behind(workload: Workload, template: Metadata, members: list[Cluster]) -> Fault | None:
    """Karmada reports for its built-in workload kinds which generation of the template a member runs."""
    if not workload.binding or (workload.policy and workload.policy.is_lazy):
        return None
    runs = {
        m.name: dig(d.status, "resourceTemplateGeneration") for m in members if (d := workload.binding.delivery(m.name))
    }
    old = {
        name: generation
        for name, generation in runs.items()
        if isinstance(generation, int) and 0 < generation < template.generation
    }
    if not old or not workload.policy:
        return None
    missing = f"has a change that is not on {listing(old)}"
    if (
        event := await workload.failure("ApplyPolicyFailed", "SyncWorkFailed")
    ) and "has been modified" not in event.message:
        return await controllers.refused(workload, Step.WORK, missing, event, list(old))
    evidence = [
        workload.quote("generation", f"{template.generation}; {name} has {generation}")
        for name, generation in old.items()
    ]
    return await controllers.awaited(
        workload, Step.WORK, missing, programs=(MANAGER, WEBHOOK), since=None, evidence=evidence, members=list(old)
    )


def _pod_error(workload: Workload, pod: Pod) -> tuple[str, Quote] | None:
    """What waiting will not cure."""
    if (crash := kube.crash_of(pod, workload.scope.now)) and crash.is_certain:
        ending = (
            f"{crash.ended.reason} with exit code {crash.ended.exit_code}, "
            f"{count(crash.status.restart_count, 'restart')}"
        )
        return "OOMKilled" if crash.ended.reason == "OOMKilled" else "CrashLoopBackOff", pod.quote(
            f"container {crash.status.name}", ending
        )
    for status in *pod.status.init_container_statuses, *pod.status.container_statuses:
        if (waiting := status.state.waiting) and waiting.reason not in _STARTING:
            reason = "ImagePullBackOff" if waiting.reason == "ErrImagePull" else waiting.reason
            return reason, pod.quote(f"container {status.name}", f"{waiting.reason}: {waiting.message}")
    return None


def _conditions(document: Json) -> list[Condition]:
    try:
        return msgspec.convert(document.get("status") or {}, Conditions).conditions or []
    except msgspec.ValidationError:
        return []


def _trouble(workload: Workload, member: Cluster, copy: Copy | None) -> tuple[str, Step, list[Quote], bool] | None:
    """What is wrong in a few words, at which step, the proof, and whether it is past being in flight."""
    scope, binding = workload.scope, workload.binding
    is_old = not scope.is_young(workload.applied_at)
    if copy and not copy.document:
        return (
            "the object is gone",
            Step.OBJECT,
            [workload.quote("", "does not exist, although its Work is applied", member.inside)],
            is_old,
        )
    pods, conditions = (copy and copy.pods) or [], _conditions(copy.document) if copy else []
    if error := next(filter(None, (_pod_error(workload, pod) for pod in pods)), None):
        return error[0], Step.PODS, [error[1]], True
    for condition in conditions:
        if (
            condition.type in ("ReplicaFailure", "Failed") and condition.status == "True"
        ) or condition.reason == "ProgressDeadlineExceeded":
            is_lasting = (
                condition.type != "ReplicaFailure"
                or "exceeded quota" in condition.message
                or not scope.is_young(condition.last_transition_time)
            )
            return condition.reason, Step.PODS, [workload.quote("status", condition, member.inside)], is_lasting
    if waiting := [pod for pod in pods if not pod.status.is_true("Ready")]:
        pod = min(waiting, key=lambda pod: _unready_since(pod) or scope.now)
        blocking = next(
            (c for c in pod.status.conditions or () if c.status == "False" and c.type in ("PodScheduled", "Ready")),
            None,
        )
        state = (
            "Unschedulable"
            if blocking and blocking.type == "PodScheduled"
            else f"pods are {pod.status.phase} and not ready"
        )
        return (
            state,
            Step.PODS,
            [pod.quote("status", blocking or pod.status.phase)],
            not scope.is_young(_unready_since(pod)),
        )
    if not (binding and _is_reported_ill(workload, member.name)):
        return None
    delivery = binding.delivery(member.name)
    numbers = {key: value for key, value in ((delivery and delivery.status) or {}).items() if isinstance(value, int)}
    evidence = [
        binding.quote(f"health on {member.name}", f"Unhealthy {kube.compact(numbers) if numbers else ''}".strip())
    ]
    evidence += [
        workload.quote("status", condition, member.inside) for condition in conditions if condition.status != "True"
    ]
    changes = [c.last_update_time for c in conditions] + [pod.metadata.creation_timestamp for pod in pods]
    return _BY_HEARSAY, Step.OBJECT, evidence, is_old and not any(map(scope.is_young, changes))


def _unready_since(pod: Pod) -> Time | None:
    ready = pod.status.condition("Ready")
    return (ready and ready.last_transition_time) or pod.metadata.creation_timestamp


def _unhealthy(workload: Workload, state: str, cases: list[tuple[Cluster, Step, list[Quote]]]) -> Fault:
    member, step, evidence = cases[0]
    names = [case[0].name for case in cases]
    pod = evidence[0].source.split()[1].rpartition("/")[2] if evidence[0].source.startswith("Pod ") else None
    target = ("-n", workload.namespace, f"pod/{pod}") if pod else workload.reference
    if state == "CrashLoopBackOff":
        fix = Fix(
            "The log of the attempt that failed says why.",
            [in_member(workload, member, "logs", *target, "--all-containers", "--previous")],
        )
    else:
        advice = _ADVICE.get(state, "The evidence only narrows the cause.")
        fix = Fix(f"{advice} The member's Events say more.", [in_member(workload, member, "describe", *target)])
    return Fault(
        UNHEALTHY,
        step,
        f"{workload} is applied to {listing(names)}, but does not work there: {state}",
        evidence=[quote for case in cases for quote in case[2]],
        fix=fix,
        brief=state,
        members=names,
        # Karmada says the same of a rollout, and of a claim or Ingress that merely waits for its first user.
        severity=Severity.WARN if state == _BY_HEARSAY else None,
        discriminator="gone" if state == "the object is gone" else "",
        explained_by=[link for case in cases for link in routes.cut_off_links(case[0])] if step is Step.OBJECT else (),
    )


async def _dependency_missing(workload: Workload, dependency: Dependency, copies: list[Copy]) -> Fault:
    kind, name = dependency
    policy, what = workload.policy, f"{kind.kind} {name}"
    names = [copy.member.name for copy in copies]
    evidence = [
        Quote(f"{kind.kind} {workload.namespace}/{name}", copy.member.inside, "does not exist") for copy in copies
    ]
    evidence += [error[1] for copy in copies for pod in (copy.pods or ())[:1] if (error := _pod_error(workload, pod))]
    is_in_karmada = await is_present(workload.see, MAIN, dependency, workload.namespace)
    follows = policy is not None and policy.spec.propagate_deps
    is_coming = is_in_karmada and (
        follows or workload.scope.policies.selecting(kind, Metadata(name=name, namespace=workload.namespace))
    )
    if is_coming and workload.scope.is_young(workload.applied_at):
        return controllers.in_flight(workload, Step.PODS, f"does not have {what} on {listing(names)}", evidence, names)
    follow: dict[str, object] = {"op": "add", "path": "/spec/propagateDeps", "value": True}
    if not is_in_karmada:
        evidence.append(Quote(f"{kind.kind} {workload.namespace}/{name}", MAIN, "does not exist"))
        fix = Fix(
            f"Create {what} in Karmada{'' if follows else ' and set propagateDeps in the policy'}, or correct its "
            "name in the template."
        )
    elif follows or not policy:
        fix = Fix(f"It should follow. `doctor why {kind.plural}/{name} -n {workload.namespace}` says what holds it up.")
    else:
        evidence.append(policy.quote("spec.propagateDeps", "false"))
        fix = workload.edit_policy(
            "Let the policy send along what its pods need, Secrets included, to each of their members.", follow
        )
    is_harming = any(_is_reported_ill(workload, member) for member in names)
    return Fault(
        DEPENDENCY_MISSING,
        Step.PODS,
        f"{workload} needs {what}, which is not on {listing(names)}"
        + ("" if is_harming else ": its next pod will not start"),
        evidence=evidence,
        fix=fix,
        brief=f"no {what}",
        members=names,
        discriminator="" if is_in_karmada and not follows else what,
        severity=None if is_harming else Severity.WARN,
    )
