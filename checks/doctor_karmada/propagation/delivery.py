"""From a binding to a Work for each member, and from the Work into the member."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator
from datetime import datetime

from doctor import MAIN, Fix, Problem, Quote, Severity
from doctor.kube.types import Namespace
from doctor.text import listing
from doctor_karmada.clusters import Cluster
from doctor_karmada.members import routes
from doctor_karmada.propagation import controllers, interpreters, refusals
from doctor_karmada.propagation.controllers import MANAGER, WEBHOOK
from doctor_karmada.propagation.objects import Binding, Work
from doctor_karmada.propagation.obstacles import API_MISSING
from doctor_karmada.propagation.remedies import api_cause, in_member, install_api
from doctor_karmada.propagation.scope import dig
from doctor_karmada.propagation.workload import Fault, Step, Workload

_WRITE_FAILED = (
    r"(?:Failed to apply all manifests|Failed to (?:create|update|create or update|create/update) (?:the )?resource"
    r"(?:\((?:kind=(?P<kind>\w+), )?(?P<namespace>[\w-]*)/(?P<name>[^\s)]+)\))?)"
)

SUSPENDED = Problem(
    "propagation.dispatch-suspended",
    severity=Severity.WARN,
    why="While a policy suspends dispatching, Works are written but not applied, so the member keeps what it had.",
    signatures=[r"Work dispatching is in a suspended state", r"SuspendDispatching"],
    confirm="why {kind}/{name} [-n {namespace}]",
)
CONFLICT = Problem(
    "propagation.conflict",
    severity=Severity.FAIL,
    why="Karmada does not touch an object in a member that it did not create, unless it is told to overwrite it.",
    signatures=[
        r"resource\(kind=(?P<kind>\w+), (?P<namespace>[\w-]*)/(?P<name>[^\s)]+)\) "
        r"already exists? in (?:the )?cluster (?P<cluster>\S+)",
        r"[Kk]armada will not manage this resource",
        r"The existing resource\S+ \S+ in the cluster\((?P<cluster>\S+)\) is not managed by Karmada",
    ],
    confirm="why {kind}/{name} [-n {namespace}]",
)
NAMESPACE_MISSING = Problem(
    "propagation.namespace-missing",
    severity=Severity.FAIL,
    why="Karmada creates a namespace in every member, unless it is labelled skip-auto-propagation or the namespace "
    "controller is off.",
    symptoms=[r'(?:create|apply|sync).{0,200}namespaces "(?P<namespace>[^"\s]+)" not found'],
    signatures=[_WRITE_FAILED + r'.{0,200}namespaces "[^"\s]+" not found'],
    confirm="why {kind}/{name} [-n {namespace}]",
)
DENIED = Problem(
    "propagation.denied-by-member",
    severity=Severity.FAIL,
    why="The member's own admission, quotas, validation and RBAC judge the object again. Karmada accepting it says "
    "nothing about them.",
    signatures=[_WRITE_FAILED + r".{0,400}(?:denied|is forbidden|is invalid)"],
    confirm="why {kind}/{name} [-n {namespace}]",
)
NOT_APPLIED = Problem(
    "propagation.not-applied",
    severity=Severity.FAIL,
    why="Karmada could not write the object to the member. It retries at intervals that grow to a quarter of an hour.",
    hints=[r"Failed to apply all manifests", r"Failed to sync work\(\S+\) to cluster"],
    confirm="why {kind}/{name} [-n {namespace}]",
)

SKIP_LABEL = "namespace.karmada.io/skip-auto-propagation"
_KINDS_OF_ERROR = (
    (CONFLICT, re.compile(r"will not manage this resource")),
    (NAMESPACE_MISSING, re.compile(r'namespaces "[^"]+" not found')),
    (API_MISSING, re.compile(r"could not find the requested resource|no matches for kind")),
    (DENIED, re.compile(r"denied|forbidden|is invalid|failed calling webhook|cannot be handled as")),
)


def is_suspended(workload: Workload, member: str) -> bool:
    suspension = workload.binding and workload.binding.spec.suspension
    return bool(suspension and suspension.holds(member))


def _state(workload: Workload, member: str) -> tuple[bool, str]:
    """Whether the Work is applied, and Karmada's words if not. A whole Work is fresher than its binding."""
    work = workload.works.get(member)
    if work and work.status:
        applied = work.status.condition("Applied")
        return work.status.is_true("Applied"), applied.message if applied else ""
    delivery = workload.delivery(member)
    return (delivery.applied, delivery.applied_message) if delivery else (False, "")


async def faults(workload: Workload, members: list[Cluster]) -> AsyncIterator[Fault]:
    binding = workload.binding
    held, unwritten = [], []
    errors: dict[str, dict[str, str]] = defaultdict(dict)
    for member in members:
        name = member.name
        is_applied, message = _state(workload, name)
        if is_suspended(workload, name):
            held.append(name)
        elif is_applied:
            workload.note(Step.WORK, "applied", name)
        elif await _is_leftover(workload, name, message):
            workload.note(Step.WORK, "applied; its error is from a controller's restart", name)
        elif message:
            errors[_problem(message).code][name] = message
        elif work := workload.works.get(name):
            yield await _untouched(workload, member, work)
        else:
            unwritten.append(name)
    if held and binding:
        yield _suspended(workload, binding, held)
    if unwritten:
        yield await _unwritten(workload, unwritten)
    for messages in errors.values():
        yield await _refused(workload, messages)


def _suspended(workload: Workload, binding: Binding, members: list[str]) -> Fault:
    is_all = binding.spec.suspension is not None and binding.spec.suspension.dispatching
    field = "dispatching" if is_all else "dispatchingOnClusters"
    return Fault(
        SUSPENDED,
        Step.WORK,
        f"{workload} is not dispatched to {listing(members)}: its policy suspends that",
        evidence=[binding.quote(f"spec.suspension.{field}", "true" if is_all else listing(members))],
        fix=workload.edit_policy(
            "When the pause is over, resume. Every held change then goes out.",
            {"op": "remove", "path": f"/spec/suspension/{field}"},
        ),
        brief="suspended",
        members=members,
        cause=workload.policy_subject,
    )


async def _untouched(workload: Workload, member: Cluster, work: Work) -> Fault:
    return await controllers.awaited(
        workload,
        Step.WORK,
        f"is not applied to {member.name}",
        programs=() if member.is_pull else (MANAGER,),
        since=work.metadata.creation_timestamp,
        evidence=[work.quote("condition Applied", None)],
        members=[member.name],
        explained_by=routes.cut_off_links(member),
        loops=() if member.is_pull else ("execution",),
    )


async def _unwritten(workload: Workload, members: list[str]) -> Fault:
    workload.require_works()
    binding, missing = workload.binding, f"has no Work for {listing(members)}"
    if (event := await workload.failure("SyncWorkFailed")) and "has been modified" not in event.message:
        if interpreters.is_script_error(event.message):
            return await interpreters.failing(workload, Step.WORK, event, members)
        # An override that was mended a moment ago has left its Event behind.
        if not await workload.failure("ApplyOverridePolicyFailed", even_if_mended=True):
            return await controllers.refused(workload, Step.WORK, missing, event, members)
    return await controllers.awaited(
        workload,
        Step.WORK,
        missing,
        programs=(MANAGER, WEBHOOK),
        since=(binding.status.last_scheduled_time if binding else None) or workload.applied_at,
        evidence=[
            binding.quote("spec.clusters", listing(binding.targets)) if binding else workload.quote("", "exists")
        ],
        members=members,
        loops=("binding" if binding else "namespace",),
    )


async def _whole_work(workload: Workload, member: str) -> Work | None:
    work = workload.works.get(member)
    if work and not work.status and workload.scope.may_examine(workload):
        return await workload.see.get(MAIN, Work, work.name, work.namespace)
    return work


async def _is_leftover(workload: Workload, member: str, message: str) -> bool:
    """A controller that starts fails each Work until its caches fill, and may not look again for a long while."""
    if "has not been initialized" not in message and "has not been synced" not in message:
        return False
    workload.require_works()
    work, template = await _whole_work(workload, member), workload.template
    if not (work and work.status and template):
        return False
    runs = [dig(item.status, "resourceTemplateGeneration") for item in work.status.manifest_statuses]
    return bool(runs) and all(not isinstance(number, int) or number >= template.generation for number in runs)


async def _failing_since(workload: Workload, member: str) -> datetime | None:
    work = await workload.see.optional(_whole_work(workload, member))
    if work and work.status and (applied := work.status.condition("Applied")):
        return applied.last_transition_time if applied.status != "True" else workload.scope.now
    return workload.applied_at


def _problem(message: str) -> Problem:
    return next((problem for problem, sign in _KINDS_OF_ERROR if sign.search(message)), NOT_APPLIED)


async def _refused(workload: Workload, messages: dict[str, str]) -> Fault:
    members = [workload.scope.clusters[name] for name in messages]
    where, first = listing(messages), next(iter(messages.values()))
    problem = _problem(first)
    evidence = [Quote(f"Work for {name}", MAIN, message) for name, message in messages.items()]
    retry = [workload.touch()] if workload.binding else []
    fault = Fault(
        problem,
        Step.WORK,
        f"{workload} is not applied to {where}",
        evidence=evidence,
        fix=Fix("Remove what the message names. This edit then makes Karmada try again at once.", retry),
        brief=first.partition("): ")[2] or first,
        members=list(messages),
    )
    may_pass = problem is NOT_APPLIED
    if problem is CONFLICT:
        fault.summary += ": an object of that name is already there, and is not Karmada's"
        fault.brief = "conflicts with the member's own object"
        takeover = workload.kubectl("annotate", "--overwrite", "work.karmada.io/conflict-resolution=overwrite")
        fault.fix = Fix(
            "Rename one of them, or let Karmada take the member's over. That overwrites it with the template.",
            [takeover],
        )
    elif problem is NAMESPACE_MISSING:
        may_pass = await _name_namespace(workload, fault, members)
    elif problem is API_MISSING:
        fault.summary += f", which does not serve {workload.kind.kind}"
        fault.cause, fault.fix = api_cause(workload), install_api(workload, then=workload.touch())
        fault.explained_by = [link for member in members for link in routes.missing_api_links(member)]
    elif problem is DENIED:
        fault.summary = f"{where} refuses {workload}"
        refusals.narrow(workload, fault, members, first)
    else:
        fault.explained_by = [link for member in members for link in routes.cut_off_links(member)]
        fault.explained_by += await controllers.links(workload.see, MANAGER)
    if may_pass and all([workload.scope.is_young(await _failing_since(workload, name)) for name in messages]):
        return controllers.in_flight(workload, Step.WORK, f"is not applied to {where}", evidence, fault.members)
    return fault


async def _name_namespace(workload: Workload, fault: Fault, members: list[Cluster]) -> bool:
    """Returns whether Karmada may yet create the namespace by itself."""
    name = workload.namespace
    namespace = await workload.see.get(MAIN, Namespace, name)
    is_left_out = namespace is not None and namespace.metadata.labels.get(SKIP_LABEL, "").lower() == "true"
    fault.summary += f", where namespace {name} does not exist"
    fault.cause, fault.brief = Namespace.named(MAIN, name), f"no namespace {name}"
    creations = [in_member(workload, member, "create", "namespace", name) for member in members]
    fault.fix = Fix("Create the namespace there, and have Karmada try again.", [*creations, workload.touch()])
    if namespace and is_left_out:
        fault.evidence = [namespace.quote(f"label {SKIP_LABEL}", "true"), *fault.evidence]
    return not is_left_out
