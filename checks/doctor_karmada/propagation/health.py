"""A workload that is applied: its object and pods in each member."""

import asyncio
from collections.abc import AsyncIterator

import msgspec

from doctor import (
    Condition,
    Conditions,
    Failure,
    Fix,
    Metadata,
    Problem,
    Quote,
    Severity,
    kube,
)
from doctor.kube.types import Event, Pod
from doctor.text import listing
from doctor_karmada.clusters import Cluster
from doctor_karmada.members import routes
from doctor_karmada.propagation import controllers, dependencies
from doctor_karmada.propagation.copies import Copy, Dependency, look_inside
from doctor_karmada.propagation.pods import NO_IMAGE, image_fix, pod_error, unready_since
from doctor_karmada.propagation.remedies import in_member
from doctor_karmada.propagation.scope import Json, dig
from doctor_karmada.propagation.workload import Fault, Step, Workload

UNHEALTHY = Problem(
    "propagation.unhealthy",
    severity=Severity.FAIL,
    why="Karmada's part ends when the member accepts the object. Whether its pods start is up to the member.",
    confirm="why {kind}/{name} [-n {namespace}]",
)

_BY_HEARSAY = "Karmada reports it unhealthy or short of replicas"
_DOOMED = "its deletion there hangs"
_ADVICE = {
    _DOOMED: "Start the finalizer's controller in the member. Karmada makes the object anew once it is gone.",
    NO_IMAGE: "Correct the image in the template or an override, or give the member a way to its registry.",
    "OOMKilled": "Raise the container's memory limit in the template.",
    "Unschedulable": "Add nodes that fit to the member, or relax the pod's requests and constraints.",
    "FailedCreate": "The member refuses the pods: remove what its message names.",
}


async def faults(workload: Workload, members: list[Cluster]) -> AsyncIterator[Fault]:
    members = [member for member in members if workload.is_asked_about or workload.is_ailing(member.name)]
    if not members:
        return
    looks = await asyncio.gather(*(look_inside(workload, member) for member in members))
    copies = [look if isinstance(look, Copy) else None for look in looks]
    lacking: dict[Dependency, list[Copy]] = {}
    ill: dict[str, list[tuple[Cluster, Step, list[Quote]]]] = {}
    for member, copy, look in zip(members, copies, looks, strict=True):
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
                # Its pods might show an error that waiting will not cure. A Pull member is often closed by design.
                if isinstance(look, Failure) and not member.is_pull:
                    workload.see.note_gap(look)
                yield controllers.in_flight(workload, step, f"is not ready on {member.name}", evidence, [member.name])
        elif copy and copy.pods is not None:
            workload.note(Step.PODS, f"{len(copy.pods)} ready", member.name)
    for dependency, without in lacking.items():
        yield await dependencies.fault(workload, dependency, without)
    for state, cases in ill.items():
        fault = _unhealthy(workload, state, cases)
        if state == NO_IMAGE and (copy := copies[members.index(cases[0][0])]):
            fault.fix = await image_fix(workload, copy.member.name, copy.pods or [], _running_on(workload)) or fault.fix
        yield fault


def _running_on(workload: Workload) -> list[str]:
    deliveries = workload.binding.status.aggregated_status if workload.binding else []
    return [
        d.cluster_name for d in deliveries if dig(d.status, "readyReplicas") and not workload.is_ailing(d.cluster_name)
    ]


def _conditions(document: Json) -> list[Condition]:
    try:
        return msgspec.convert(document.get("status") or {}, Conditions).conditions or []
    except msgspec.ValidationError:
        return []


def _trouble(workload: Workload, member: Cluster, copy: Copy | None) -> tuple[str, Step, list[Quote], bool] | None:
    """What is wrong in a few words, at which step, the proof, and whether it is past being in flight."""
    scope, binding = workload.scope, workload.binding
    is_old = not scope.is_young(workload.changed_at)
    if copy and not copy.document:
        return (
            "the object is gone",
            Step.OBJECT,
            [workload.quote("", "does not exist, although its Work is applied", member.inside)],
            is_old,
        )
    if copy and (doomed := msgspec.convert(copy.document.get("metadata", {}), Metadata)).deletion_timestamp:
        held = workload.quote("finalizers", listing(doomed.finalizers), member.inside)
        return _DOOMED, Step.OBJECT, [held], not scope.is_young(doomed.deletion_timestamp)
    pods, conditions = (copy and copy.pods) or [], _conditions(copy.document) if copy else []
    if error := next(filter(None, (pod_error(workload, pod) for pod in pods)), None):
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
    if copy and (pod := copy.slowest):
        state, evidence = _unready(pod, copy.warning)
        return state, Step.PODS, evidence, not scope.is_young(unready_since(pod))
    if not (binding and workload.is_ailing(member.name)):
        return None
    delivery = binding.delivery(member.name)
    numbers = {key: value for key, value in ((delivery and delivery.status) or {}).items() if isinstance(value, int)}
    evidence = [
        binding.quote(
            f"health on {member.name}",
            f"{delivery and delivery.health} {kube.compact(numbers) if numbers else ''}".strip(),
        )
    ]
    evidence += [
        workload.quote("status", condition, member.inside) for condition in conditions if condition.status != "True"
    ]
    changes = [c.last_update_time for c in conditions] + [pod.metadata.creation_timestamp for pod in pods]
    return _BY_HEARSAY, Step.OBJECT, evidence, is_old and not any(map(scope.is_young, changes))


def _unready(pod: Pod, warning: Event | None) -> tuple[str, list[Quote]]:
    unmet = (c for c in pod.status.conditions or () if c.status == "False" and c.type in ("PodScheduled", "Ready"))
    blocking = next(unmet, None)
    evidence = [pod.quote("status", blocking or pod.status.phase)]
    if blocking and blocking.type == "PodScheduled":
        return "Unschedulable", evidence
    if warning:
        evidence.append(pod.quote(f"Event {warning.reason}", warning.message))
    return f"pods are {pod.status.phase} and not ready", evidence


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
