"""No policy selects a template: which comes nearest, and what would make it match."""

from collections import defaultdict
from dataclasses import dataclass

import msgspec

from doctor import MAIN, Evidence, Fix, Metadata, Problem, Quote, Resource, Severity
from doctor.karmada.types.bindings import Template
from doctor.karmada.types.policies import PropagationPolicy, ResourceSelector
from doctor.kube.types import Requirement
from doctor.text import listing
from doctor_karmada.model.filtering import describe, requirements
from doctor_karmada.model.kinds import served_kind
from doctor_karmada.model.matching import Policies, Selection, match
from doctor_karmada.model.scope import Scope, dig, list_all
from doctor_karmada.model.spelling import is_misspelling, is_variant
from doctor_karmada.model.workload import Fault, Step, Workload
from doctor_karmada.propagation.delivery import edits
from doctor_karmada.propagation.policies import fixes

NO_POLICY = Problem(
    "propagation.no-policy",
    severity=Severity.FAIL,
    why="A selector must have the template's apiVersion, kind and namespace, and its name or else its own labels (not "
    "those of its pods). A template that nothing selects just waits, with no Event.",
    fix="Create a policy in the template's namespace whose selector has the template's apiVersion, kind, and name or "
    "labels. A cluster-scoped object needs a ClusterPropagationPolicy.",
    hints=[
        r"no matched propagation policy",
        r"No (?:cluster)?propagationpolicy (?:match|find)",
        r"No policy match for resource",
        r"Matched 0 resources by policy",
    ],
    confirm="why {kind}/{name} [-n {namespace}]",
    symptoms=[r'\(NotFound\): (?:cluster)?resourcebindings\.work\.karmada\.io "[^"]+" not found'],
)


@dataclass(frozen=True)
class Difference:
    field: str
    wanted: str
    actual: str
    requirement: Requirement | None = None

    def __str__(self) -> str:
        return f"wants {self.field} {self.wanted}, and it has {self.actual or 'none'}"


def differences(selection: Selection, kind: Resource, template: Metadata) -> list[Difference]:
    return selector_differences(selection.selector, selection.namespace, kind, template)


def selector_differences(
    selector: ResourceSelector, reach: str, kind: Resource, template: Metadata
) -> list[Difference]:
    """`reach` is the namespace to which the selector is bound, if any."""
    namespace = template.namespace or ""
    found = [
        Difference("namespace", reach or namespace, namespace),
        Difference("apiVersion", selector.api_version, kind.api_version),
        Difference("kind", selector.kind, kind.kind),
        Difference("name", selector.name or template.name, template.name),
    ]
    found = [difference for difference in found if difference.wanted != difference.actual]
    if selector.label_selector and not selector.name:
        unmet = (wanted for wanted in requirements(selector.label_selector) if not wanted.matches(template.labels))
        found += [
            Difference("label", describe(wanted), template.labels.get(wanted.key, ""), wanted) for wanted in unmet
        ]
    return found


async def _is_near_label(workload: Workload, template: Metadata, selection: Selection, wanted: Requirement) -> bool:
    labels = template.labels
    if wanted.operator not in ("In", "Exists"):
        return False
    if wanted.key in labels:
        return any(is_variant(value, labels[wanted.key]) for value in wanted.values)
    if any(is_misspelling(key, wanted.key) and wanted.matches({wanted.key: value}) for key, value in labels.items()):
        return True
    others = requirements(selection.selector.label_selector) if selection.selector.label_selector else []
    if any(other.operator == "In" and other.matches(labels) for other in others):
        return True
    if workload.kind.group not in ("apps", "batch"):
        return False
    of_pods = dig(await workload.document(), "spec", "template", "metadata", "labels")
    return wanted.matches(msgspec.convert(of_pods or {}, dict[str, str]))


async def _looks_meant(workload: Workload, template: Metadata, selection: Selection, difference: Difference) -> bool:
    selector = selection.selector
    if selection.policy.name in (template.name, f"{template.name}-policy", f"{template.name}-propagation"):
        return True
    if difference.requirement:
        return await _is_near_label(workload, template, selection, difference.requirement)
    if difference.field == "name":
        return is_variant(difference.wanted, difference.actual, workload.kind.kind)
    is_specific = bool(selector.name or selector.label_selector)
    if difference.field == "kind":
        return bool(selector.name) or not await served_kind(workload.see, workload.kind.group, selector.kind)
    return is_specific or difference.field == "apiVersion"


async def _is_idle(see: Evidence, selection: Selection) -> bool:
    """It selects nothing at all."""
    selector, namespace = selection.selector, selection.namespace or None
    kind = await served_kind(see, selector.group, selector.kind)
    if not kind or (namespace and not kind.is_namespaced):
        return True
    by_name = {"metadata.name": selector.name} if selector.name else None
    labels = selector.label_selector.match_labels if selector.label_selector and not selector.name else None
    found = await see.list(
        MAIN, Template, namespace, labels=labels, fields=by_name, metadata_only=True, resource=kind.resource
    )
    return not any(match(selector, kind.resource, template.metadata) for template in found)


async def _selections(scope: Scope) -> list[Selection]:
    """A policy in the wrong namespace is among the likeliest, so those of every namespace count."""
    listed = await scope.see.optional(list_all(scope.see, PropagationPolicy)) if scope.namespace else None
    others = Policies(policy for policy in listed or () if policy.namespace != scope.namespace)
    return scope.policies.selections + others.selections


async def _candidates(workload: Workload, busy: set[Selection]) -> list[Selection]:
    """The selectors that can be one field away."""
    scope, key = workload.scope, (NO_POLICY.code, bool(busy))
    if key not in scope.verdicts:
        index: dict[tuple[str, str], list[Selection]] = defaultdict(list)
        for selection in await _selections(scope):
            if selection not in busy:
                index["in", selection.namespace].append(selection)
                index[selection.selector.kind, selection.selector.name].append(selection)
        scope.verdicts[key] = index
    places = ("in", workload.namespace), ("in", ""), (workload.kind.kind, workload.name), (workload.kind.kind, "")
    return list(dict.fromkeys(found for place in places for found in scope.verdicts[key].get(place, ())))


@dataclass(frozen=True)
class _NearMiss:
    selection: Selection
    difference: Difference
    is_mistake: bool
    """The selector looks meant for the template, and selects nothing else."""


async def _near_miss(workload: Workload, template: Metadata, busy: set[Selection]) -> _NearMiss | None:
    """A selector that differs in one field. Another name, kind or namespace is near only when it looks meant."""
    misses = [
        (found, missed[0])
        for found in await _candidates(workload, busy)
        if len(missed := differences(found, workload.kind, template)) == 1
    ]
    claimant, near = workload.policy, None
    misses.sort(key=lambda m: (m[0].policy is not claimant, m[1].field != "label", str(m[0].policy.subject)))
    for selection, difference in misses:
        is_meant = await _looks_meant(workload, template, selection, difference)
        if is_meant and await _is_idle(workload.see, selection):
            return _NearMiss(selection, difference, is_mistake=True)
        if not near and (is_meant or difference.field == "label"):
            near = _NearMiss(selection, difference, is_mistake=False)
    return near


async def unselected(workload: Workload, template: Metadata, busy: set[Selection]) -> Fault | None:
    """`busy` selectors select something else. Of a template that never had a policy, a sweep tells only a mistake."""
    is_expected = workload.is_asked_about or workload.binding is not None
    near = await _near_miss(workload, template, set() if is_expected else busy)
    if not (is_expected or (near and near.is_mistake)):
        return None
    summary, evidence = _wording(workload, near)
    return Fault(
        NO_POLICY,
        Step.POLICY,
        summary,
        evidence=evidence,
        fix=await _fix(workload, near),
        brief="none selects it" + (f"; {near.selection.policy.name} {near.difference}" if near else ""),
        severity=await _severity(workload, template),
    )


async def _severity(workload: Workload, template: Metadata) -> Severity:
    """A workload may be left without a policy on purpose, until someone edits it."""
    if not workload.binding:
        return Severity.FAIL if workload.is_asked_about else Severity.WARN
    return Severity.FAIL if workload.policy or await edits.is_waiting(workload, template) else Severity.WARN


def _wording(workload: Workload, near: _NearMiss | None) -> tuple[str, list[Quote]]:
    summary, claimant = f"No policy selects {workload}", workload.policy
    if binding := workload.binding:
        summary += f" any more, so its copies on {listing(binding.targets)} no longer follow its edits"
    claim = workload.quote("claim", f"{claimant.subject}, which does not select it" if claimant else "none")
    if not near:
        return f"{summary}. No policy comes near", [claim, Quote("policies", MAIN, "none comes near it")]
    policy = near.selection.policy
    summary += f". The nearest, {policy.subject}, differs in {near.difference.field}"
    return summary, [claim, policy.quote(near.selection.field, near.difference)]


async def _fix(workload: Workload, near: _NearMiss | None) -> Fix:
    binding, claimant = workload.binding, workload.policy
    meant = near.selection.policy if near and near.is_mistake else None
    if meant and binding and binding.spec.clusters and binding.spec.placement != meant.spec.placement:
        # That policy would move what runs.
        meant = None
    fix = await _correction(workload, near) if near and meant else await fixes.own_policy(workload)
    if not claimant or claimant is meant:
        return fix
    text = f"{fix.text} The last command releases the claim of {claimant.name}, which keeps other policies away."
    return Fix.joined(text, fix, fixes.release(workload, claimant))


async def _correction(workload: Workload, near: _NearMiss) -> Fix:
    policy, difference = near.selection.policy, near.difference
    if wanted := difference.requirement:
        is_wanted = wanted.operator in ("In", "Exists")
        label = f"{wanted.key}={next(iter(wanted.values), '')}" if is_wanted else f"{wanted.key}-"
        change = workload.kubectl("label", "--overwrite", label)
        return workload.edit_template("Change the template's own label, or else the selector.", change)
    if difference.field == "namespace" and policy.namespace:
        return await fixes.policy_like(workload, policy)
    path = f"{near.selection.pointer}/{difference.field}"
    return workload.edit_policy(
        f"Set the selector's {difference.field} to {difference.actual or 'nothing'}.",
        {"op": "test", "path": path, "value": difference.wanted},
        {"op": "replace", "path": path, "value": difference.actual},
        policy=policy,
    )
