"""Deletions that hang: the finalizer, and what stops its owner."""

from collections.abc import AsyncIterator
from dataclasses import replace

import msgspec

from doctor import MAIN, Conditions, Fix, Link, Metadata, Problem, Quote, Route, Severity, Subject
from doctor.evidence.questions import Census
from doctor.karmada.types.bindings import Binding
from doctor.karmada.types.clusters import Cluster
from doctor.karmada.types.works import Work
from doctor.kube.types import Namespace
from doctor.text import duration, listing
from doctor_karmada.model.links import cut_off_links
from doctor_karmada.model.workload import Fault, Step, Workload
from doctor_karmada.propagation.stalls import controllers
from doctor_karmada.propagation.stalls.controllers import COLLECTOR, MANAGER, WEBHOOK

DELETION_STUCK = Problem(
    "propagation.deletion-stuck",
    severity=Severity.FAIL,
    why="An object stays until the owner of each of its finalizers has cleaned up. A Work's finalizer waits for the "
    "member to delete its copy, and a member's operators do not run in Karmada.",
    fix="Find the finalizer that stays, and repair its owner or the way to the member. Removing a finalizer by hand "
    "leaves the member's copy behind.",
    signatures=[
        r"Failed to delete works?\b",
        r"Failed to delete (?:the )?resource.{0,200}cluster",
        r"Some content in the namespace has finalizers remaining",
    ],
    confirm="why {kind}/{name} [-n {namespace}]",
)

AWAITS_PURGE = Problem(
    "propagation.awaits-purge",
    severity=Severity.FAIL,
    why="With purgeMode Directly, Karmada writes no Work of a workload until the Work for the member that it leaves "
    "is gone. So the workload never runs twice, and a member that cannot delete it blocks the failover.",
    fix="Make the old member reachable so that its Work can go, or use purgeMode Gracefully.",
    confirm="why {kind}/{name} [-n {namespace}]",
)

_FIRST_TO_AWAIT_PURGE = (1, 15)
_COLLECTOR_FINALIZERS = ("foregroundDeletion", "orphan", "kubernetes")


async def faults(workload: Workload) -> AsyncIterator[Fault]:
    template, binding = workload.template, workload.binding
    if template and template.deletion_timestamp:
        yield await _held(workload, Step.TEMPLATE, workload.subject, template, workload.reference)
    elif binding and binding.metadata.deletion_timestamp:
        reference = (*workload.reference[:-1], f"{binding.resource}/{binding.name}")
        yield await _held(workload, Step.BINDING, binding.subject, binding.metadata, reference)
    elif binding and not template and _is_orphaned(workload, binding):
        yield _orphaned(workload, binding)
    elif binding and not template:
        yield await _uncollected(workload, binding)


async def _uncollected(workload: Workload, binding: Binding) -> Fault:
    """Nothing dates a deletion. The garbage collector takes a moment, so a binding that a second look finds is late."""
    scope, see, missing = workload.scope, workload.see, "is deleted, but its binding is not deleted"
    evidence = [workload.quote("", "does not exist"), binding.quote("", "exists, and is not being deleted")]
    waiting = await controllers.awaited(
        workload, Step.BINDING, missing, programs=(COLLECTOR, WEBHOOK), since=None, evidence=evidence
    )
    last_alive = binding.metadata.edited_at or binding.metadata.creation_timestamp
    if waiting.problem is not controllers.IN_FLIGHT or scope.is_young(last_alive):
        return waiting
    later = await see.optional(see.ask(Census(Route(MAIN), binding.resource, binding.metadata.namespace, sample=1)))
    if later and not later.more and binding.name not in (item.name for item in later.items):
        return waiting
    return replace(
        waiting,
        problem=controllers.STALLED,
        summary=f"{workload} is deleted, but stays on {listing(binding.targets)}: the garbage collector has not "
        "deleted its binding",
        fix=Fix(
            f"Run the doctor again if a large deletion is under way. If the binding stays, check that Karmada's "
            f"{COLLECTOR} runs its garbagecollector controller, and that every APIService answers."
        ),
        brief=missing,
        discriminator=Step.BINDING,
        severity=Severity.WARN,
        explained_by=await controllers.links(see, COLLECTOR),
    )


def _is_orphaned(workload: Workload, binding: Binding) -> bool:
    edited_at = binding.metadata.edited_at
    return not binding.metadata.owner_references and edited_at is not None and not workload.scope.is_young(edited_at)


def _orphaned(workload: Workload, binding: Binding) -> Fault:
    members = listing(binding.targets)
    return Fault(
        DELETION_STUCK,
        Step.BINDING,
        f"{workload} is deleted, but stays on {members}: its binding has lost its owner",
        evidence=[workload.quote("", "does not exist"), binding.quote("ownerReferences", None)],
        fix=Fix(
            f"Apply the template again to keep the workload. Delete {binding.subject} only if the workload should "
            f"go: Karmada then deletes it from {members}, with its pods and data."
        ),
        brief="has no owner, so nothing deletes it",
        severity=Severity.WARN,
    )


def _quote(subject: Subject, metadata: Metadata, workload: Workload) -> Quote:
    age = duration(workload.scope.now - (metadata.deletion_timestamp or workload.scope.now))
    return Quote(f"{subject} finalizers", MAIN, f"{listing(metadata.finalizers)}; deleted {age} ago")


def _start_owner(workload: Workload, finalizers: list[str], reference: tuple[str, ...]) -> Fix:
    """Nothing that can be read proves that no controller will come, so no command removes the finalizer."""
    return Fix(
        f"Start the controller that owns {listing(finalizers)}; managedFields shows who set it. Remove the finalizer "
        "by hand only if no such controller runs against Karmada: its cleanup is then never done, and the deletion "
        "goes on in the members.",
        [workload.see.kubectl(MAIN, "get", *reference, "--show-managed-fields", "-o", "yaml")],
    )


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
            fix=_start_owner(workload, foreign, reference),
            brief=f"held by {listing(foreign)}",
            since=since,
        )
    # A Namespace is held by spec.finalizers, and its conditions say what is left in it.
    if workload.kind == Namespace.resource:
        status = msgspec.convert((await workload.document()).get("status") or {}, Conditions)
        evidence += [workload.quote(c.type, c.message) for c in status.conditions or () if c.status == "True"]
    owners = list(dict.fromkeys(filter(None, map(_owner, metadata.finalizers)))) or [COLLECTOR]
    fault = await controllers.awaited(
        workload, step, "is not deleted", programs=(*owners, WEBHOOK), since=since, evidence=evidence
    )
    return replace(fault, problem=DELETION_STUCK, since=since) if fault.problem is controllers.STALLED else fault


async def work_fault(workload: Workload, work: Work) -> Fault:
    """For a Work that is being deleted. Its binding, and its template, may be long gone."""
    member = workload.scope.clusters.get(work.member)
    programs = (WEBHOOK,) if member and member.is_pull else (MANAGER, WEBHOOK)
    waiting = await controllers.awaited(
        workload,
        Step.WORK,
        f"is not deleted from {work.member}",
        programs=programs,
        since=work.metadata.deletion_timestamp,
        evidence=[_quote(work.subject, work.metadata, workload)],
        members=[work.member],
    )
    is_young = waiting.problem is controllers.IN_FLIGHT
    # No wait helps while the member is down.
    if is_young and (not member or member.is_ready):
        return waiting
    stuck = replace(
        waiting,
        problem=DELETION_STUCK,
        cause=member.subject if member else work.subject,
        discriminator="works",
        since=work.metadata.deletion_timestamp,
        explained_by=[*waiting.explained_by, *(cut_off_links(member) if member else ())],
    )
    if foreign := [finalizer for finalizer in work.metadata.finalizers if not (is_young or _owner(finalizer))]:
        return _held_by(workload, stuck, work, foreign)
    if not (member and member.is_ready):
        return _out_of_reach(workload, stuck, work.member, is_member=member is not None)
    if stuck.errors or any([await controllers.why_stopped(workload.see, program) for program in programs]):
        return stuck
    return await _refused(workload, stuck, work, member)


def _held_by(workload: Workload, stuck: Fault, work: Work, finalizers: list[str]) -> Fault:
    return replace(
        stuck,
        summary=f"{workload} cannot be deleted from {work.member}: nothing has removed finalizer "
        f"{listing(finalizers)} from its Work",
        fix=_start_owner(workload, finalizers, ("-n", work.namespace, f"{Work.resource}/{work.name}")),
        cause=work.subject,
        explained_by=(),
    )


def _out_of_reach(workload: Workload, stuck: Fault, name: str, is_member: bool) -> Fault:
    if is_member:
        state, text = (
            "is not Ready",
            f"Bring {name} back, and Karmada finishes the deletion. If {name} is permanently gone, unjoin it",
        )
    else:
        # A Cluster also vanishes when karmada-aggregated-apiserver reads the wrong storage, while all runs on.
        state, text = (
            "is no longer a member",
            f"Find out first why Cluster {name} is gone, and bring it back if nobody removed it. Remove the Work's "
            f"finalizer by hand only if {name} was removed on purpose",
        )
    return replace(
        stuck,
        summary=f"{workload} cannot be deleted from {name}, which {state}",
        brief="cannot be deleted",
        fix=Fix(f"{text}: whatever runs there is then left behind."),
    )


async def _refused(workload: Workload, stuck: Fault, work: Work, member: Cluster) -> Fault:
    """A Work that preserves its object does not delete it, but updates it to take Karmada's marks off."""
    see, name = workload.see, member.name
    whole = await see.optional(see.get(MAIN, Work, work.name, work.namespace))
    is_preserving = whole is not None and whole.spec is not None and whole.spec.preserve_resources_on_deletion
    act, sign = (
        ("the update that takes Karmada's labels off the preserved object", "Failed to remove annotations and labels")
        if is_preserving
        else ("the deletion", "Failed to delete")
    )
    deleter = f"the karmada-agent in {name}" if member.is_pull else MANAGER
    text = f"Look for `{sign}` in the log of {deleter}. {name} is Ready, so it may refuse {act}."
    dropped = "With no such line, restart that program: a deletion is dropped while its Cluster cannot be read."
    dropped += "" if is_preserving else f" The restart then deletes the object from {name}, with its data."
    return replace(stuck, fix=Fix(f"{text} {dropped} The cause is not identified."))


def purging(workload: Workload) -> list[Work]:
    """The Works whose deletion Karmada awaits before it writes any other Work of the workload."""
    if not workload.binding or workload.scope.release.has(_FIRST_TO_AWAIT_PURGE) is False:
        return []
    tasks = workload.binding.spec.graceful_eviction_tasks
    works = (workload.works.get(task.from_cluster) for task in tasks if task.purge_mode in ("Directly", "Immediately"))
    return [work for work in works if work and work.metadata.deletion_timestamp]


def awaits_purge(workload: Workload, binding: Binding, old: list[Work], members: list[str]) -> Fault:
    scope, left = workload.scope, listing(work.member for work in old)
    evidence = [binding.quote("spec.gracefulEvictionTasks", f"from {left}, with purgeMode Directly")]
    evidence += [_quote(work.subject, work.metadata, workload) for work in old]
    leaving = [scope.clusters[work.member] for work in old if work.member in scope.clusters]
    if all(scope.is_young(work.metadata.deletion_timestamp) for work in old) and all(m.is_ready for m in leaving):
        return controllers.in_flight(workload, Step.WORK, f"has no Work for {listing(members)}", evidence, members)
    return Fault(
        AWAITS_PURGE,
        Step.WORK,
        f"{workload} does not start on {listing(members)} until it is deleted from {left}",
        evidence=evidence,
        fix=Fix(f"Get the deletion from {left} to finish. Do not force it while the workload may still run there."),
        brief=f"waits for its deletion from {left}",
        members=members,
        explained_by=[Link(DELETION_STUCK.code, item.subject, "works") for item in (*old, *leaving)],
    )
