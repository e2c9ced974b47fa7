"""Deletions that hang: the finalizer, and what stops its owner."""

from collections.abc import AsyncIterator

import msgspec

from doctor import MAIN, Conditions, Fix, Link, Metadata, Problem, Quote, Severity, Subject, kube
from doctor.kube.types import Namespace
from doctor.text import duration, listing
from doctor_karmada.members import routes
from doctor_karmada.propagation import controllers
from doctor_karmada.propagation.controllers import COLLECTOR, MANAGER, WEBHOOK
from doctor_karmada.propagation.objects import Binding, Work
from doctor_karmada.propagation.workload import Fault, Step, Workload

DELETION_STUCK = Problem(
    "propagation.deletion-stuck",
    severity=Severity.FAIL,
    why="An object stays until the owner of each of its finalizers has cleaned up. A Work's finalizer waits for the "
    "member to delete its copy, and a member's operators do not run in Karmada.",
    signatures=[
        r"Failed to delete work",
        r"Failed to delete (?:the )?resource.{0,200}cluster",
        r"Some content in the namespace has finalizers remaining",
    ],
    confirm="why {kind}/{name} [-n {namespace}]",
)

_COLLECTOR_FINALIZERS = ("foregroundDeletion", "orphan", "kubernetes")


async def faults(workload: Workload) -> AsyncIterator[Fault]:
    template, binding = workload.template, workload.binding
    if template and template.deletion_timestamp:
        yield await _held(workload, Step.TEMPLATE, workload.subject, template, workload.reference)
    elif binding and binding.metadata.deletion_timestamp:
        reference = (*workload.reference[:-1], f"{binding.resource}/{binding.name}")
        yield await _held(workload, Step.BINDING, binding.subject, binding.metadata, reference)
    elif binding and not template and _is_orphaned(workload, binding):
        yield Fault(
            DELETION_STUCK,
            Step.BINDING,
            f"{workload} is deleted, but stays on {listing(binding.targets)}: its binding has lost its owner",
            evidence=[workload.quote("", "does not exist"), binding.quote("ownerReferences", None)],
            fix=Fix(
                "Apply the template again, or delete the binding, which deletes the workload from those members.",
                [kube.kubectl_on(workload.see, binding, "delete")],
            ),
            brief="has no owner, so nothing deletes it",
            severity=Severity.WARN,
        )
    elif binding and not template:
        evidence = [workload.quote("", "does not exist"), binding.quote("", "exists, and is not being deleted")]
        yield await controllers.awaited(
            workload,
            Step.BINDING,
            "is deleted, and its binding is not",
            programs=(COLLECTOR, WEBHOOK),
            since=None,
            evidence=evidence,
        )


def _is_orphaned(workload: Workload, binding: Binding) -> bool:
    edited_at = binding.metadata.edited_at
    return not binding.metadata.owner_references and edited_at is not None and not workload.scope.is_young(edited_at)


def _quote(subject: Subject, metadata: Metadata, workload: Workload) -> Quote:
    age = duration(workload.scope.now - (metadata.deletion_timestamp or workload.scope.now))
    return Quote(f"{subject} finalizers", MAIN, f"{listing(metadata.finalizers)}; deleted {age} ago")


def _release(workload: Workload, metadata: Metadata, reference: tuple[str, ...], finalizers: list[str]) -> str:
    kept = [name for name in metadata.finalizers if name not in finalizers]
    path = "/metadata/finalizers"
    patch = [{"op": "test", "path": path, "value": metadata.finalizers}, {"op": "replace", "path": path, "value": kept}]
    return workload.see.kubectl(MAIN, "patch", *reference, "--type=json", "-p", kube.compact(patch))


def _owner(finalizer: str) -> str | None:
    if finalizer in _COLLECTOR_FINALIZERS or finalizer.startswith("customresourcecleanup."):
        return COLLECTOR
    return MANAGER if finalizer.partition("/")[0].endswith("karmada.io") else None


async def _held(
    workload: Workload, step: Step, subject: Subject, metadata: Metadata, reference: tuple[str, ...]
) -> Fault:
    evidence, since = [_quote(subject, metadata, workload)], metadata.deletion_timestamp
    foreign = [name for name in metadata.finalizers if not _owner(name)]
    if foreign and not workload.scope.is_young(since):
        return Fault(
            DELETION_STUCK,
            step,
            f"{subject} cannot be deleted: nothing has removed its finalizer {listing(foreign)}",
            evidence=evidence,
            fix=Fix(
                "If a controller for it should run against Karmada, start that. If not, remove the finalizer, "
                "which skips whatever it would have cleaned up.",
                [_release(workload, metadata, reference, foreign)],
            ),
            brief=f"held by {listing(foreign)}",
        )
    # A Namespace is held by spec.finalizers, and its conditions say what is left in it.
    if workload.kind == Namespace.resource:
        status = msgspec.convert((await workload.document()).get("status") or {}, Conditions)
        evidence += [workload.quote(c.type, c.message) for c in status.conditions or () if c.status == "True"]
    owners = list(dict.fromkeys(filter(None, map(_owner, metadata.finalizers)))) or [COLLECTOR]
    fault = await controllers.awaited(
        workload, step, "is not deleted", programs=(*owners, WEBHOOK), since=since, evidence=evidence
    )
    if fault.problem is controllers.STALLED:
        fault.problem = DELETION_STUCK
    return fault


async def work_fault(workload: Workload, work: Work) -> Fault:
    """For a Work that is being deleted. Its binding, and its template, may be long gone."""
    see, scope, name = workload.see, workload.scope, work.member
    member, evidence = scope.clusters.get(name), [_quote(work.subject, work.metadata, workload)]
    programs = (WEBHOOK,) if member and member.is_pull else (MANAGER, WEBHOOK)
    since = work.metadata.deletion_timestamp
    fault = await controllers.awaited(
        workload,
        Step.WORK,
        f"is not deleted from {name}",
        programs=programs,
        since=since,
        evidence=evidence,
        members=[name],
    )
    is_young = fault.problem is controllers.IN_FLIGHT
    # No wait helps while the member is down.
    if is_young and (not member or member.is_ready):
        return fault
    foreign = [finalizer for finalizer in work.metadata.finalizers if not (is_young or _owner(finalizer))]
    causes: list[Link] = [*fault.explained_by, *(routes.cut_off_links(member) if member else ())]
    fault.problem, fault.explained_by = DELETION_STUCK, causes
    fault.cause, fault.discriminator = member.subject if member else work.subject, "works"
    reference = "-n", work.namespace, f"{Work.resource}/{work.name}"
    if foreign:
        fault.summary = (
            f"{workload} cannot be deleted from {name}: nothing has removed finalizer {listing(foreign)} from its Work"
        )
        fault.fix = Fix(
            "Start that finalizer's controller, or remove it, which skips its cleanup.",
            [_release(workload, work.metadata, reference, foreign)],
        )
        fault.cause, fault.explained_by = work.subject, ()
    elif not (member and member.is_ready):
        fault.brief = "cannot be deleted"
        fault.summary = (
            f"{workload} cannot be deleted from {name}, which {'is not Ready' if member else 'is no longer a member'}"
        )
        fault.fix = Fix(
            f"Bring {name} back. If it is gone for good, remove the finalizer: whatever runs there is then left "
            "behind.",
            [_release(workload, work.metadata, reference, work.metadata.finalizers)],
        )
    elif not any([await controllers.why_stopped(see, program) for program in programs]):
        deleter = f"the karmada-agent in {name}" if member.is_pull else MANAGER
        fault.fix = Fix(
            f"The evidence only narrows the cause: {name} is Ready, so it may refuse the deletion. The log of "
            f"{deleter} has its answer, after `Failed to delete`."
        )
        manager = None if member.is_pull else await controllers.component(see, MANAGER)
        log = await see.optional(kube.recent_log(see, manager)) if manager else None
        refusals = [
            line.quote()
            for line in log or ()
            if "Failed to delete" in line.text and work.name in line.text and work.namespace in line.text
        ]
        if refusals:
            fault.evidence, fault.fix = (
                [*evidence, refusals[-1]],
                Fix(f"Remove what makes {name} refuse. Karmada keeps trying."),
            )
    return fault
