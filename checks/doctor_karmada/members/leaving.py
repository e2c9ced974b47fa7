"""A Cluster whose deletion does not end."""

from collections.abc import AsyncIterator

from msgspec import field

from doctor import (
    MAIN,
    ApiObject,
    Conditions,
    Evidence,
    Finding,
    Fix,
    Link,
    Problem,
    Quote,
    Severity,
    Subject,
    check,
    kube,
)
from doctor.kube.types import Namespace
from doctor.shell import pipeline
from doctor.text import count, duration, listing, timestamp
from doctor_karmada.clusters import Cluster
from doctor_karmada.members.bindings import bindings_holding
from doctor_karmada.members.readiness import controller_links
from doctor_karmada.members.routes import cut_off_links, members
from doctor_karmada.propagation.objects import Work

STUCK_DELETING = Problem(
    "member.stuck-deleting",
    severity=Severity.WARN,
    settles=True,
    why="A Cluster goes once its namespace karmada-es-NAME has gone, no binding names it, and its finalizers are "
    "removed. Until then the name cannot join again.",
    hints=[
        r"Waiting for the cluster object (?P<cluster>\S+) to be deleted",
        r"namespace karmada-es-(?P<cluster>\S+) because it is being terminated",
    ],
    signatures=[
        r"Requeuing operation until execution space deleted",
        r"still waiting to be removed from all bindings",
        r"Failed to delete cluster object\. cluster name: (?P<cluster>\S+), error: (?:timed out|context deadline)",
    ],
    confirm="check [--cluster {cluster}]",
)

_OWN_FINALIZER, _WORK_FINALIZER = "karmada.io/cluster-controller", "karmada.io/execution-controller"


class _ExecutionSpace(Namespace):
    status: Conditions = field(default_factory=Conditions)


@check
async def deleted_members_go_away(see: Evidence) -> AsyncIterator[Finding]:
    """No Cluster is stuck in deletion."""
    for member in await members(see):
        if not (since := member.metadata.deletion_timestamp):
            continue
        age = await kube.cluster_time(see, MAIN) - since
        holder, evidence, fix, causes = await _holder(see, member)
        works = await see.optional(see.list(MAIN, Work, f"karmada-es-{member.name}", metadata_only=True)) or ()
        yield STUCK_DELETING.found(
            member,
            f"{member.name} has been deleting for {duration(age)}, held by {holder}",
            evidence=[member.quote("metadata.deletionTimestamp", timestamp(since)), *evidence],
            fix=fix,
            severity=Severity.INFO if age < kube.IN_FLIGHT else None,
            explained_by=causes,
            # Its Works go because it goes, and its fix releases them all.
            explains=[Link("propagation.deletion-stuck", work.subject) for work in works],
        )


def _release(see: Evidence, item: ApiObject, finalizer: str) -> str:
    path = f"/metadata/finalizers/{item.metadata.finalizers.index(finalizer)}"
    return kube.json_patch(see, item, {"op": "test", "path": path, "value": finalizer}, {"op": "remove", "path": path})


async def _holder(see: Evidence, member: Cluster) -> tuple[str, list[Quote], Fix, list[Link]]:
    """The first thing that the deletion waits for."""
    finalizers, stopped = member.metadata.finalizers, await controller_links(see)
    if finalizers and _OWN_FINALIZER not in finalizers:
        text = "Get the controller that owns it running. If that is gone for good, remove it, which skips its clean-up."
        fix = Fix(text, [_release(see, member, name) for name in reversed(finalizers)])
        return f"finalizer {listing(finalizers)}", [member.quote("metadata.finalizers", listing(finalizers))], fix, []
    name = f"karmada-es-{member.name}"
    if space := await see.get(MAIN, _ExecutionSpace, name):
        if works := [
            w for w in await see.list(MAIN, Work, name, metadata_only=True, allow_partial=True) if w.metadata.finalizers
        ]:
            release = see.kubectl(
                MAIN, "-n", name, "patch", "--type=merge", "-p", '{"metadata":{"finalizers":null}}', "-f", "-"
            )
            fix = Fix(
                "If nothing can clean up after them any more, release them. What they created is then left running in "
                "the member.",
                [pipeline(see.kubectl(MAIN, "-n", name, "get", "works", "-o", "json"), release)],
            )
            evidence = [work.quote("metadata.finalizers", listing(work.metadata.finalizers)) for work in works[:3]]
            is_karmadas = any(_WORK_FINALIZER in work.metadata.finalizers for work in works)
            return (
                f"{count(len(works), 'Work')} in {name}",
                evidence,
                fix,
                [*stopped, *cut_off_links(member)] if is_karmadas else [],
            )
        troubles = [condition for condition in space.status.conditions or () if condition.status == "True"]
        causes = [*stopped, *await controller_links(see, "kube-controller-manager")]
        if any("Discovery" in condition.type for condition in troubles):
            causes.append(Link("apiservice.*", Subject(MAIN)))
        fix = Fix("Karmada's kube-controller-manager deletes it, once it is empty and every API of Karmada answers.")
        return f"Namespace {name}", [space.quote("status", condition) for condition in troubles], fix, causes
    if bindings := await bindings_holding(see, member):
        fix = Fix(
            "The scheduler moves them when another member fits. Widen their placement, or delete their workloads."
        )
        evidence = [binding.quote("status", binding.status.condition("Scheduled")) for binding in bindings[:3]]
        return count(len(bindings), "binding"), evidence, fix, await controller_links(see, "karmada-scheduler")
    fix = Fix("Nothing is left for it to wait for. Read the log of karmada-controller-manager.")
    return f"finalizer {_OWN_FINALIZER}", [member.quote("metadata.finalizers", listing(finalizers))], fix, stopped
