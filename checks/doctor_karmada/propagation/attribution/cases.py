"""The refusals that a fault holds, each with the cluster that refused."""

from collections.abc import Iterator
from dataclasses import dataclass

from doctor import MAIN, Quote, Severity
from doctor.evidence.hidden import is_hidden
from doctor.kube import refusals
from doctor.kube.refusals import Refusal
from doctor_karmada.model import effects
from doctor_karmada.model.effects import Effect
from doctor_karmada.model.overriding import rules_for
from doctor_karmada.model.patching import Misfit
from doctor_karmada.model.scope import Json, dig
from doctor_karmada.model.workload import Fault, Step, Workload

KARMADA = ""
"""In place of a member's name."""
_CLASS_FIELDS = {"PersistentVolumeClaim": "storageClassName", "Ingress": "ingressClassName"}


@dataclass(eq=False)
class Case:
    workload: Workload
    fault: Fault
    member: str
    refusal: Refusal
    quote: Quote
    is_guess: bool = False
    """Nothing was refused in words, so only the member's own objects can prove the cause."""


def errors(workload: Workload, fault: Fault) -> Iterator[tuple[str, Quote]]:
    """Each text that may be an error, with the member that said it."""
    if fault.errors:
        yield from fault.errors.items()
        return
    by_vantage = {
        workload.scope.clusters[name].inside: name for name in fault.members if name in workload.scope.clusters
    }
    if fault.step not in (Step.OBJECT, Step.PODS):
        by_vantage[MAIN] = KARMADA
    yield from ((by_vantage[quote.vantage], quote) for quote in fault.evidence if quote.vantage in by_vantage)


async def cases_of(workload: Workload, fault: Fault) -> list[Case]:
    """One for each member at most. A fault whose own rule has named the cause has none."""
    if (fault.cause and not fault.is_logged) or fault.final_severity is Severity.INFO:
        return []
    found: dict[str, Case] = {}
    for member, quote in errors(workload, fault):
        copies = _replicas(workload, member) if fault.step is Step.PODS else 1
        if refusal := refusals.recognise(quote.text, workload.namespace, copies):
            found.setdefault(member, Case(workload, fault, member, refusal, quote))
    return list(found.values()) or await _awaited_classes(workload, fault)


def _replicas(workload: Workload, member: str) -> int:
    """Those that the member has yet to create."""
    shares = workload.binding.spec.clusters if workload.binding else []
    wanted = next((share.replicas for share in shares if share.name == member), 1)
    status = (delivery := workload.delivery(member)) and delivery.status
    made = dig(status, "updatedReplicas") or dig(status, "active")
    return max(wanted - (made if isinstance(made, int) else 0), 1)


async def replayed(workload: Workload, member: str) -> tuple[list[Effect], Json]:
    """What the overrides do on the way to the member, and the result. Both are empty when that cannot be told."""
    scope, template = workload.scope, workload.template
    if not template or member not in scope.clusters:
        return [], {}
    rules = rules_for(scope.overrides, workload.kind, template, has_labels=not workload.is_by_binding)
    document = await scope.see.optional(workload.document())
    try:
        return (
            effects.replay((r for r in rules if r.reaches(scope.clusters[member])), document) if document else ([], {})
        )
    except Misfit:
        return [], {}


async def _awaited_classes(workload: Workload, fault: Fault) -> list[Case]:
    """A claim or an Ingress is admitted without its class, and then waits for ever."""
    is_unbound = any("unbound immediate PersistentVolumeClaims" in quote.text for quote in fault.evidence)
    field = "storageClassName" if is_unbound else _CLASS_FIELDS.get(workload.kind.kind)
    found = []
    for member in fault.members if field and fault.step in (Step.OBJECT, Step.PODS) else ():
        _, document = await replayed(workload, member)
        for holder in dig(document, "spec", "volumeClaimTemplates") or [document]:
            name, kind = dig(holder, "spec", str(field)), str(field).removesuffix("Name")
            if name and not is_hidden(name) and (refusal := refusals.recognise(f'{kind} "{name}" not found')):
                found.append(Case(workload, fault, member, refusal, workload.quote(str(field), name), is_guess=True))
    return found
