"""Clusters that should not be there: a member joined twice, and one whose deletion does not end."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Hashable
from functools import partial

from msgspec import field

from doctor import (
    MAIN,
    Address,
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
from doctor.shell import Shell, all_of, output_of, pipeline
from doctor.text import count, duration, listing, timestamp
from doctor_karmada.clusters import Cluster
from doctor_karmada.members.bindings import all_bindings, is_scheduled_to
from doctor_karmada.members.commands import back_up, patch_spec
from doctor_karmada.members.readiness import controller_links
from doctor_karmada.members.routes import Namespace, cut_off_links, fleet, identity_of, members, proxy_route
from doctor_karmada.members.secrets import login_of
from doctor_karmada.propagation.objects import Work

JOINED_TWICE = Problem(
    "member.joined-twice",
    severity=Severity.FAIL,
    why="Karmada counts the cluster's capacity twice, and two sets of Works fight over the same objects. Unjoining "
    "either name deletes those objects, also for the other.",
    signatures=[
        r"the cluster ID \S+ or the cluster name \S+ has been registered",
        r"the same cluster has been registered",
    ],
    confirm="check [--cluster {cluster}]",
)
ID_SHARED = Problem(
    "member.id-of-another-cluster",
    severity=Severity.WARN,
    why="spec.id is the UID of the member's kube-system, and a copied manifest carries another's. An agent does not "
    "start while its ID is under another name, or its name under another ID.",
)
STUCK_DELETING = Problem(
    "member.stuck-deleting",
    severity=Severity.WARN,
    settles=True,
    why="A Cluster goes once its namespace karmada-es-NAME has gone, no binding names it, and its finalizers are "
    "removed. Until then the name cannot join again.",
    signatures=[r"Requeuing operation until execution space deleted", r"still waiting to be removed from all bindings"],
    confirm="check [--cluster {cluster}]",
)

_OWN_FINALIZER, _WORK_FINALIZER = "karmada.io/cluster-controller", "karmada.io/execution-controller"


class _ExecutionSpace(Namespace):
    status: Conditions = field(default_factory=Conditions)


async def _marks(see: Evidence, member: Cluster, identity: str) -> list[Hashable]:
    """What two names for one cluster have in common. Members behind NAT may share an address, but not a CA too."""
    marks: list[Hashable] = [identity] if identity else []
    login, address = await see.optional(login_of(see, member)), Address.parse(member.spec.api_endpoint)
    if address and login and login.authorities and member.is_ready and not member.is_pull:
        path = member.spec.api_endpoint.partition("://")[2].partition("/")[2].rstrip("/")
        marks.append((address, path, member.spec.proxy_url, login.authorities[0].public_key))
    return marks


@check
async def members_are_joined_once(see: Evidence) -> AsyncIterator[Finding]:
    """No two Clusters stand for the same cluster."""
    in_scope = {member.name for member in await members(see)}
    alike: dict[Hashable, list[Cluster]] = defaultdict(list)
    staying = [member for member in (await fleet(see)).values() if not member.metadata.deletion_timestamp]
    claims = Counter(member.spec.id for member in staying if member.spec.id)
    for member in staying:
        identity = member.spec.id
        # A field that anyone may have copied is too little to have a Cluster deleted for.
        if claims[identity] > 1 and (actual := await identity_of(see, proxy_route(member))) not in (None, identity):
            identity = actual or ""
            if member.name in in_scope:
                yield _id_shared(see, member, identity, staying)
        for mark in await _marks(see, member, identity):
            alike[mark].append(member)
    for group in alike.values():
        kept, *twins = sorted(group, key=lambda m: (not m.is_ready, m.metadata.creation_timestamp or see.now, m.name))
        for twin in twins:
            if in_scope & {kept.name, twin.name}:
                yield _joined_twice(see, kept, twin)


def _id_shared(see: Evidence, member: Cluster, actual: str, clusters: list[Cluster]) -> Finding:
    others = listing(other.name for other in clusters if other.spec.id == member.spec.id and other is not member)
    return ID_SHARED.found(
        member,
        f"{member.name} has the spec.id of {others}, which is not that of the cluster at its address",
        evidence=[member.quote("spec.id", member.spec.id), Quote("Namespace kube-system uid", member.inside, actual)],
        fix=Fix("Give it its own ID.", [patch_spec(see, member, id=actual)]),
    )


def _joined_twice(see: Evidence, kept: Cluster, twin: Cluster) -> Finding:
    has_same_id = bool(twin.spec.id) and twin.spec.id == kept.spec.id
    evidence = [m.quote("spec.id", m.spec.id or None) for m in (kept, twin)]
    evidence += [m.quote("spec.apiEndpoint", m.spec.api_endpoint or None) for m in (kept, twin)]
    text = f"Point policies that name {twin.name} at {kept.name}, and remove {twin.name}. Do not unjoin it while it is "
    text += "Ready: Karmada would delete its workloads, which are those of the other name too."
    may_be_clones = has_same_id and twin.spec.api_endpoint.rstrip("/") != kept.spec.api_endpoint.rstrip("/")
    if may_be_clones:
        text += " If these are two clusters cloned from one disk or backup, keep both, and give one another spec.id."
    commands: list[str] = [back_up(see, partial(see.kubectl, MAIN), twin)]
    if twin.is_ready and twin.is_pull:
        text, commands = f"{text} Stop its agent first, wait until it is no longer Ready, then delete the Cluster.", []
    elif twin.is_ready and may_be_clones:
        text += " If they are one, clear its spec.apiEndpoint, wait until it is no longer Ready, then delete it."
        commands = []
    elif twin.is_ready:
        wait = kube.kubectl_on(see, twin, "wait", "--for=condition=Ready=False", "--timeout=3m")
        commands.append(
            all_of(patch_spec(see, twin, apiEndpoint=None), wait, kube.kubectl_on(see, twin, "delete", "--wait=false"))
        )
    else:
        # It may have turned Ready since the diagnosis. Without a spec.secretRef it has no condition to wait for.
        state = kube.kubectl_on(see, twin, "get", "-o", 'jsonpath={.status.conditions[?(@.type=="Ready")].status}')
        guard = all_of(Shell(f"ready={output_of(state)}"), Shell('test "$ready" != True'))
        commands.append(all_of(guard, kube.kubectl_on(see, twin, "delete", "--wait=false")))
    return JOINED_TWICE.found(
        twin,
        f"{twin.name} is the same cluster as {kept.name}",
        evidence=evidence,
        fix=Fix(text, commands),
        explains=[Link(code, twin.subject) for code in ("member.*", "search.*")],
    )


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
        if works := [w for w in await see.list(MAIN, Work, name, metadata_only=True) if w.metadata.finalizers]:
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
    if bindings := [binding for binding in await all_bindings(see) if is_scheduled_to(binding, member)]:
        fix = Fix(
            "The scheduler moves them when another member fits. Widen their placement, or delete their workloads."
        )
        evidence = [binding.quote("status", binding.status.condition("Scheduled")) for binding in bindings[:3]]
        return count(len(bindings), "binding"), evidence, fix, await controller_links(see, "karmada-scheduler")
    fix = Fix("Nothing is left for it to wait for. Read the log of karmada-controller-manager.")
    return f"finalizer {_OWN_FINALIZER}", [member.quote("metadata.finalizers", listing(finalizers))], fix, stopped
