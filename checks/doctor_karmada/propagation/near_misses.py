"""No policy selects a template: which comes nearest, and what would make it match."""

from collections import defaultdict
from dataclasses import dataclass

import msgspec

from doctor import MAIN, Evidence, Fix, Metadata, Problem, Quote, Resource, Severity, kube, shell
from doctor.kube.types import Requirement
from doctor.text import listing
from doctor_karmada.propagation.filtering import describe, requirements
from doctor_karmada.propagation.kinds import served_kind
from doctor_karmada.propagation.matching import Policies, Selection, match
from doctor_karmada.propagation.objects import ClusterPropagationPolicy, PropagationPolicy, Template
from doctor_karmada.propagation.scope import Scope, dig, list_all
from doctor_karmada.propagation.spelling import is_misspelling, is_variant
from doctor_karmada.propagation.workload import Fault, Step, Workload

NO_POLICY = Problem(
    "propagation.no-policy",
    severity=Severity.FAIL,
    why="A selector must have the template's apiVersion, kind and namespace, and its name or else its own labels (not "
    "those of its pods). A template that nothing selects just waits, with no Event.",
    hints=[
        r"no matched propagation policy",
        r"No (?:cluster)?propagationpolicy (?:match|find)",
        r"No policy match for resource",
    ],
    confirm="why {kind}/{name} [-n {namespace}]",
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
    selector, namespace = selection.selector, template.namespace or ""
    found = [
        Difference("namespace", selection.namespace or namespace, namespace),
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
    scope = workload.scope
    if NO_POLICY.code not in scope.verdicts:
        index: dict[tuple[str, str], list[Selection]] = defaultdict(list)
        for selection in await _selections(scope):
            if selection not in busy:
                index["in", selection.namespace].append(selection)
                index[selection.selector.kind, selection.selector.name].append(selection)
        scope.verdicts[NO_POLICY.code] = index
    keys = ("in", workload.namespace), ("in", ""), (workload.kind.kind, workload.name), (workload.kind.kind, "")
    return list(dict.fromkeys(found for key in keys for found in scope.verdicts[NO_POLICY.code].get(key, ())))


async def unselected(workload: Workload, template: Metadata, busy: set[Selection]) -> Fault | None:
    """`busy` selectors are known to select something else. A sweep hears only of an idle one that looks meant."""
    ranked = [(differences(found, workload.kind, template), found) for found in await _candidates(workload, busy)]
    ranked = sorted((pair for pair in ranked if pair[0]), key=lambda pair: (len(pair[0]), pair[0][0].field != "label"))
    for missed, selection in ranked:
        is_meant = len(missed) == 1 and await _looks_meant(workload, template, selection, missed[0])
        if is_meant and await _is_idle(workload.see, selection):
            return _fault(workload, selection, missed, await _correction(workload, selection, missed[0]))
    if not (workload.is_asked_about or workload.binding):
        return None
    if not ranked:
        return _fault(workload, None, [], _new_policy(workload))
    missed, selection = ranked[0]
    if selection.policy.namespace not in ("", workload.namespace) or len(missed) > 1:
        return _fault(workload, selection, missed, _new_policy(workload))
    text = (
        f"If it belongs where {selection.policy.name} places its workloads, add it there. If not, give it a policy "
        "of its own."
    )
    addition: dict[str, object] = {"op": "add", "path": "/spec/resourceSelectors/-", "value": _selector_for(workload)}
    return _fault(workload, selection, missed, workload.edit_policy(text, addition, policy=selection.policy))


def _fault(workload: Workload, selection: Selection | None, missed: list[Difference], fix: Fix) -> Fault:
    summary, evidence = f"No policy selects {workload}", [workload.quote("claim", "none")]
    if binding := workload.binding:
        summary += f" any more, so its copies on {listing(binding.targets)} no longer follow its edits"
    if selection:
        summary += f". The nearest, {selection.policy.subject}, differs in {listing(d.field for d in missed)}"
        evidence = [selection.policy.quote(selection.field, difference) for difference in missed]
    else:
        evidence.append(Quote("policies", MAIN, "none comes near it"))
    severity = None if workload.is_asked_about and not binding else Severity.WARN
    brief = "none selects it" + (f"; {selection.policy.name} {missed[0]}" if selection else "")
    return Fault(NO_POLICY, Step.POLICY, summary, evidence=evidence, fix=fix, brief=brief, severity=severity)


async def _correction(workload: Workload, selection: Selection, difference: Difference) -> Fix:
    policy = selection.policy
    if wanted := difference.requirement:
        is_wanted = wanted.operator in ("In", "Exists")
        label = f"{wanted.key}={next(iter(wanted.values), '')}" if is_wanted else f"{wanted.key}-"
        return Fix(
            "Change the template's own label, or else the selector.", [workload.kubectl("label", "--overwrite", label)]
        )
    if difference.field == "namespace" and policy.namespace:
        spec = dict((await workload.scope.document(policy.resource, policy.name, policy.namespace)).get("spec", {}))
        spec["resourceSelectors"] = [_selector_for(workload)]
        return Fix(
            f"A PropagationPolicy selects only in its own namespace. Make one like it for {workload}.",
            [kube.create(workload.see, MAIN, _manifest(workload, spec))],
        )
    path = f"{selection.pointer}/{difference.field}"
    return workload.edit_policy(
        f"Set the selector's {difference.field} to {difference.actual or 'nothing'}.",
        {"op": "test", "path": path, "value": difference.wanted},
        {"op": "replace", "path": path, "value": difference.actual},
        policy=policy,
    )


def _selector_for(workload: Workload) -> dict[str, str]:
    scope = {"namespace": workload.namespace} if workload.namespace else {}
    return {"apiVersion": workload.kind.api_version, "kind": workload.kind.kind, **scope, "name": workload.name}


def _manifest(workload: Workload, spec: dict[str, object]) -> dict[str, object]:
    kind = (PropagationPolicy if workload.namespace else ClusterPropagationPolicy).resource
    metadata = {"generateName": f"{workload.kind.kind.lower()}-"} | (
        {"namespace": workload.namespace} if workload.namespace else {}
    )
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec}


def _new_policy(workload: Workload) -> Fix:
    placement = {"clusterAffinity": {"clusterNames": [kube.HOLE]}}
    manifest = _manifest(workload, {"resourceSelectors": [_selector_for(workload)], "placement": placement})
    printed = shell.command("printf", "%s", kube.compact_with(manifest, shell.variable("MEMBER")))
    return Fix(
        f"Give it a policy. Set MEMBER to the one that should get it: {listing(workload.scope.clusters)}.",
        [shell.pipeline(printed, workload.see.kubectl(MAIN, "create", "-f", "-"))],
    )
