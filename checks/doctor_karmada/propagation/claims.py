"""From a template to its policy and binding."""

from collections.abc import AsyncIterator

from doctor import Fix, Metadata, Problem, Severity, Status, kube, nearest
from doctor.text import listing
from doctor_karmada.propagation import controllers, interpreters, misplaced, near_misses
from doctor_karmada.propagation.controllers import MANAGER, WEBHOOK
from doctor_karmada.propagation.matching import Selection
from doctor_karmada.propagation.objects import Binding, Policy
from doctor_karmada.propagation.workload import Fault, Step, Workload

CLAIMED = Problem(
    "propagation.claimed-by-another",
    severity=Severity.WARN,
    why="A template follows one policy. The first to claim it keeps it, even when one of higher priority comes later, "
    "and the others that select it are ignored without a word.",
    confirm="why {kind}/{name} [-n {namespace}]",
)
OVERRIDE_AWAITED = Problem(
    "propagation.dependent-override-missing",
    severity=Severity.FAIL,
    why="A policy propagates nothing until every override policy in its dependentOverrides exists.",
    signatures=[r"[Ww]aiting for dependent overrides"],
    confirm="why {kind}/{name} [-n {namespace}]",
)
LAZY = Problem(
    "propagation.lazy-policy",
    severity=Severity.WARN,
    why="With activationPreference: Lazy, a new or edited policy takes effect only when the template next changes.",
    hints=[r"activation preference of current bound policy"],
    confirm="why {kind}/{name} [-n {namespace}]",
)


async def faults(workload: Workload, template: Metadata, busy: set[Selection]) -> AsyncIterator[Fault]:
    binding, claimant = workload.binding, workload.policy
    selections = workload.scope.policies.selecting(workload.kind, template)
    if owner := template.labels.get("resourcetemplate.karmada.io/claimed-by"):
        workload.note(Step.POLICY, f"none needed: a {owner} propagates it")
    elif binding and claimant:
        workload.note(Step.POLICY, str(claimant.subject))
        if not workload.is_by_binding and (rival := _rival(claimant, selections)):
            yield _claimed(workload, claimant, rival, wins=rival is selections[0].policy)
        if fault := _overrides_awaited(workload, claimant) or await _outdated(workload, claimant, binding):
            yield fault
    elif binding and binding.spec.required_by and not selections:
        workload.note(Step.POLICY, f"none needed: it follows {listing(d.name for d in binding.spec.required_by)}")
    elif not binding and (fault := await misplaced.skipped(workload)):
        # A policy for every namespace does not mean the skipped ones.
        if workload.is_asked_about or any(s.namespace or s.selector.name for s in selections):
            yield fault
    elif policy := claimant or (selections[0].policy if selections else None):
        workload.note(Step.POLICY, str(policy.subject))
        yield _overrides_awaited(workload, policy) or await _unbound(workload, template, policy)
    elif fault := await near_misses.unselected(workload, template, busy):
        yield fault


def _rival(claimant: Policy, selections: list[Selection]) -> Policy | None:
    """A policy that would place it differently, and that names it or outranks the claimant."""
    for selection in selections:
        policy = selection.policy
        is_meant = selection.selector.name or selection is selections[0]
        if policy is not claimant and is_meant and policy.spec.placement != claimant.spec.placement:
            return policy
    return None


def _claimed(workload: Workload, claimant: Policy, rival: Policy, wins: bool) -> Fault:
    prefix = f"{claimant.resource.kind.lower()}.karmada.io"
    fix = Fix(f"If {rival.name} is the one you want, narrow {claimant.name}: a PropagationPolicy always comes first.")
    has_priority = workload.scope.vintage.has((1, 4))
    if has_priority is False and not wins:
        fix = Fix(
            f"If {rival.name} is the one you want, narrow {claimant.name}: policies have no priority before v1.4."
        )
    elif wins or rival.namespace or not claimant.namespace:
        assert workload.template
        highest = max(
            s.policy.spec.priority for s in workload.scope.policies.selecting(workload.kind, workload.template)
        )
        promotion = kube.json_patch(workload.see, rival, {"op": "add", "path": "/spec/priority", "value": highest + 1})
        released = dict.fromkeys(f"{prefix}/{key}" for key in ("permanent-id", "name", "namespace"))
        release = workload.kubectl(
            "patch", "--type=merge", "-p", kube.compact({"metadata": {"labels": released, "annotations": released}})
        )
        fix = Fix(
            f"If {rival.name} is the one you want, {'' if wins else 'raise its priority and '}release the claim. "
            "The workload then leaves the members that it does not select.",
            [release] if wins else [promotion, release],
        )
    return Fault(
        CLAIMED,
        Step.POLICY,
        f"{workload} follows {claimant.subject}, so {rival.subject} has no effect on it",
        evidence=[
            workload.quote(f"annotation {prefix}/name", claimant.name),
            *(policy.quote("spec.priority", policy.spec.priority) for policy in (claimant, rival)),
        ],
        fix=fix,
        brief=f"claimed by {claimant.name}, not {rival.name}",
        cause=rival.subject,
        discriminator=str(claimant.subject),
    )


def _overrides_awaited(workload: Workload, policy: Policy) -> Fault | None:
    if not policy.spec.dependent_overrides:
        return None
    known = [override.name for space in {policy.namespace, ""} for override in workload.scope.overrides.get(space, ())]
    for index, name in enumerate(policy.spec.dependent_overrides):
        if name in known:
            continue
        path, near = f"/spec/dependentOverrides/{index}", nearest(name, known, 1)
        change: dict[str, object] = (
            {"op": "replace", "path": path, "value": near[0]} if near else {"op": "remove", "path": path}
        )
        advice = f"name {near[0]} instead" if near else "propagate without it, as this does"
        return Fault(
            OVERRIDE_AWAITED,
            Step.POLICY,
            f"{workload} is held back: {policy.subject} waits for override policy {name}, which does not exist",
            evidence=[policy.quote("spec.dependentOverrides", listing(policy.spec.dependent_overrides))],
            fix=workload.edit_policy(
                f"Create {name}, or {advice}.", {"op": "test", "path": path, "value": name}, change, policy=policy
            ),
            brief=f"waits for override {name}",
            cause=policy.subject,
            discriminator=name,
        )
    return None


def _lazy(workload: Workload, policy: Policy, severity: Severity | None = None) -> Fault:
    return Fault(
        LAZY,
        Step.BINDING,
        f"{policy.subject} takes effect on {workload} only when that next changes",
        evidence=[policy.quote("spec.activationPreference", "Lazy")],
        fix=Fix("Edit the template to apply the policy now.", [workload.touch()]),
        brief="waits for the template's next change",
        severity=severity,
    )


async def _outdated(workload: Workload, policy: Policy, binding: Binding) -> Fault | None:
    # Before v1.5 a binding has no copy of the placement.
    if binding.spec.placement in (None, policy.spec.placement):
        return None
    if policy.is_lazy:
        return _lazy(workload, policy, Severity.INFO)
    return await _binding_awaited(workload, policy, "does not have its policy's placement")


async def _unbound(workload: Workload, template: Metadata, policy: Policy) -> Fault:
    if policy.is_lazy and workload.policy and not workload.scope.is_young(template.creation_timestamp):
        return _lazy(workload, policy)
    workload.note(Step.BINDING, "none", status=Status.FAIL)
    return await _binding_awaited(workload, policy, "has no binding")


async def _binding_awaited(workload: Workload, policy: Policy, missing: str) -> Fault:
    if event := await workload.failure("GetReplicasFailed", "GetComponentsFailed"):
        return await interpreters.failing(workload, Step.BINDING, event)
    # A lost race for the template is retried at once.
    if (event := await workload.failure("ApplyPolicyFailed")) and "has been modified" not in event.message:
        return await controllers.refused(workload, Step.BINDING, missing, event)
    # An old template may only now have got the label, or an old policy the selector.
    metadata = [policy.metadata, *filter(None, [workload.template])]
    times = [each.edited_at or (None if workload.binding else each.creation_timestamp) for each in metadata]
    return await controllers.awaited(
        workload,
        Step.BINDING,
        missing,
        programs=(MANAGER, WEBHOOK),
        since=max(filter(None, times), default=None),
        evidence=[policy.quote("spec.resourceSelectors", f"select {workload}")],
    )
