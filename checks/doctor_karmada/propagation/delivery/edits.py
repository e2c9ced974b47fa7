"""An edit to a template that its members do not have, while every condition still says applied."""

from datetime import datetime

from doctor import Metadata
from doctor.karmada.types.bindings import Binding
from doctor.karmada.types.clusters import Cluster
from doctor.kube.types import Event
from doctor.text import listing
from doctor_karmada.model.links import cut_off_links
from doctor_karmada.model.scope import dig
from doctor_karmada.model.workload import Fault, Step, Workload
from doctor_karmada.propagation.delivery import interpreter_hooks, interpreters
from doctor_karmada.propagation.stalls import controllers
from doctor_karmada.propagation.stalls.controllers import MANAGER, WEBHOOK


async def fault(workload: Workload, template: Metadata, members: list[Cluster]) -> Fault | None:
    binding, policy = workload.binding, workload.policy
    if not binding or workload.is_held_back or (policy and policy.is_lazy):
        return None
    runs = _generations(workload, [member.name for member in members])
    old = {name: number for name, number in runs.items() if number < template.generation}
    if not (old and policy):
        unnumbered = [member.name for member in members if not runs.get(member.name)]
        return await _unnumbered(workload, template, unnumbered) if workload.is_asked_about else None
    if refused := await refusal(workload, list(old)):
        return refused
    behind = [member for member in members if member.name in old]
    edited_at = await _edited_at(workload, template, binding)
    is_agents_turn = all(member.is_pull and not _is_older(workload, member.name, edited_at) for member in behind)
    return await controllers.awaited(
        workload,
        Step.WORK,
        _missing(list(old)),
        programs=() if edited_at and is_agents_turn else (MANAGER, WEBHOOK),
        since=edited_at,
        evidence=[workload.quote("generation", f"{template.generation}; {name} has {old[name]}") for name in old],
        members=list(old),
        explained_by=[link for member in behind for link in cut_off_links(member)],
        loops=controllers.loops_for(behind, with_status=True),
    )


def _generations(workload: Workload, members: list[str]) -> dict[str, int]:
    """Karmada reports, for its built-in workload kinds, which generation of the template a member runs."""
    runs = {name: dig(d.status, "resourceTemplateGeneration") for name in members if (d := workload.delivery(name))}
    return {name: number for name, number in runs.items() if isinstance(number, int) and number > 0}


async def is_waiting(workload: Workload, template: Metadata) -> bool:
    """Whether a template that has lost its policy has been edited since."""
    members = workload.binding.targets if workload.binding else []
    if runs := _generations(workload, members):
        # Karmada has removed the claim's annotations, which is a new generation of a Deployment.
        return template.generation - min(runs.values()) > (1 if workload.kind.kind == "Deployment" else 0)
    if any(_is_older(workload, member, template.edited_at) for member in members):
        return True
    # Scaling leaves no time on the template.
    if not (workload.binding and (bound := workload.binding.spec.replicas)):
        return False
    return dig(await workload.see.optional(workload.document()), "spec", "replicas") not in (None, bound)


def _missing(members: list[str]) -> str:
    return f"has a change that is not on {listing(members)}"


def _is_older(workload: Workload, member: str, moment: datetime | None) -> bool:
    """Whether the member's Work was last written before that."""
    work = workload.works.get(member)
    return bool(moment and work and work.metadata.edited_at and work.metadata.edited_at < moment)


async def _edited_at(workload: Workload, template: Metadata, binding: Binding) -> datetime | None:
    """Scaling leaves no time on the template, so it has a date only once the binding has it."""
    if not template.edited_at:
        return None
    latest = max(template.edited_at, binding.metadata.edited_at or template.edited_at)
    if workload.scope.is_young(latest):
        return latest
    replicas = dig(await workload.document(), "spec", "replicas")
    return latest if replicas in (None, binding.spec.replicas) else None


async def refusal(workload: Workload, members: list[str]) -> Fault | None:
    """When Karmada has tried to pass the edit on, and says why it failed."""
    event = await _failure(workload)
    return await _refused(workload, event, members) if event else None


async def _failure(workload: Workload) -> Event | None:
    event = await workload.failure("GetReplicasFailed", "ApplyPolicyFailed", "SyncWorkFailed")
    # A lost race for an object is retried at once.
    return event if event and "has been modified" not in event.message else None


async def _refused(workload: Workload, event: Event, members: list[str]) -> Fault:
    if hook := await interpreter_hooks.fault(workload, Step.WORK, workload.quote_event(event), members):
        return hook
    if event.reason != "ApplyPolicyFailed" and interpreters.is_script_error(event.message):
        return await interpreters.failing(workload, Step.WORK, event, members)
    return await controllers.refused(workload, Step.WORK, _missing(members), event, members)


async def _unnumbered(workload: Workload, template: Metadata, members: list[str]) -> Fault | None:
    """Not every edit changes a Work, so an older one counts only beside a failure since the edit."""
    edited_at = template.edited_at
    older = [name for name in members if _is_older(workload, name, edited_at)]
    if not (edited_at and older and (event := await _failure(workload))):
        return None
    is_since = (event.last_timestamp or event.event_time or edited_at) >= edited_at
    return await _refused(workload, event, older) if is_since else None
