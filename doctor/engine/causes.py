"""Turns the links that checks declare into `caused_by`."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from doctor.evidence.failure import Failure
from doctor.model.finding import Finding, Fix, Link, LinkedFinding, Severity, earliest
from doctor.model.subject import Subject


def _merged(first: LinkedFinding, second: LinkedFinding) -> LinkedFinding:
    """Two checks met the same fault. The graver view leads; evidence and links add up."""
    if second.severity.rank > first.severity.rank:
        first, second = second, first
    return replace(
        first,
        evidence=list(dict.fromkeys(first.evidence + second.evidence)),
        since=earliest([first.since, second.since]),
        explained_by=first.explained_by + second.explained_by,
        explains=first.explains + second.explains,
        blocks=first.blocks + second.blocks,
    )


def _fields(finding: Finding) -> dict[str, Any]:
    return {name: getattr(finding, name) for name in Finding.__struct_fields__}


class CauseGraph:
    def __init__(self, findings: Iterable[Finding]) -> None:
        self._findings: dict[str, LinkedFinding] = {}
        for found in findings:
            linked = found if isinstance(found, LinkedFinding) else LinkedFinding(**_fields(found))
            earlier = self._findings.get(found.id)
            self._findings[found.id] = _merged(earlier, linked) if earlier else linked
        self._by_subject: dict[Subject, list[LinkedFinding]] = {}
        self._blocking: dict[tuple[str | None, str | None], list[str]] = {}
        self._fallbacks: dict[tuple[str, str], list[LinkedFinding]] = {}
        for finding in self._findings.values():
            if finding.is_fallback:
                self._fallbacks.setdefault((finding.subject.cluster, str(finding.subject)), []).append(finding)
            for outage in finding.blocks:
                self._blocking.setdefault((outage.cluster, outage.group), []).append(finding.id)
            for subject in {finding.subject, Subject(finding.subject.cluster)}:
                self._by_subject.setdefault(subject, []).append(finding)
        self._causes: dict[str, list[str]] = {identifier: [] for identifier in self._findings}
        # Sorted, so that a cycle is broken at the same link in every run.
        for symptom, cause in sorted(set(self._declared_links())):
            if symptom not in self._ancestry(cause):
                self._causes[symptom].append(cause)

    def findings(self) -> list[Finding]:
        """Root causes first, the gravest and widest-reaching on top. A cause is as grave as its worst consequence."""
        reach: dict[str, list[Severity]] = {identifier: [] for identifier in self._findings}
        for identifier, finding in self._findings.items():
            for ancestor in self._ancestry(identifier):
                reach[ancestor].append(finding.severity)
        plain = [
            replace(
                Finding(**_fields(finding)),
                severity=max(reach[identifier], key=lambda severity: severity.rank),
                caused_by=self._nearest_causes(identifier),
                fix=self._safe_fix(finding),
            )
            for identifier, finding in self._findings.items()
        ]
        return sorted(
            plain, key=lambda f: (bool(f.caused_by), -f.severity.rank, -len(reach[f.id]), f.code, str(f.subject), f.id)
        )

    def blockers(self, failures: Iterable[Failure]) -> list[str]:
        """The root causes of the outages that these failures ran into."""
        return sorted(
            {
                ancestor
                for failure in failures
                for group in {None, failure.group}
                for identifier in self._blocking.get((failure.cluster, group), ())
                for ancestor in self._ancestry(identifier)
                if not self._causes[ancestor]
            }
        )

    def is_root(self, identifier: str) -> bool:
        return not self._causes[identifier]

    def _safe_fix(self, finding: LinkedFinding) -> Fix:
        above = [self._findings[cause] for cause in self._ancestry(finding.id) - {finding.id}]
        if any(cause.forbids_repairs for cause in above):
            return Fix("Follow the fix of the root cause. A repair of this finding would work against that fix.")
        if finding.fix.destroys and any(cause.forbids_deletions for cause in above):
            return Fix("Mend the cause first, and delete nothing: the objects that seem to be gone may come back.")
        return finding.fix

    def _declared_links(self) -> Iterator[tuple[str, str]]:
        for finding in self._findings.values():
            pairs = [(finding, cause) for cause in self._matching(finding.explained_by)]
            pairs += [(symptom, finding) for symptom in self._matching(finding.explains)]
            pairs += [(fallback, finding) for fallback in self._fallbacks_under(finding)]
            for symptom, cause in pairs:
                # A remark must not hide a fault beneath it.
                if cause.severity is not Severity.INFO or symptom.severity is Severity.INFO:
                    yield symptom.id, cause.id

    def _fallbacks_under(self, finding: LinkedFinding) -> list[LinkedFinding]:
        if finding.is_fallback or not self._fallbacks:
            return []
        # A quote's source starts with its object's kind and name.
        quoted = {(quote.vantage, " ".join(quote.source.split(" ")[:2])) for quote in finding.evidence}
        named = {(finding.subject.cluster, str(finding.subject)), *quoted}
        return [fallback for name in named for fallback in self._fallbacks.get(name, ())]

    def _matching(self, links: Iterable[Link]) -> list[LinkedFinding]:
        return [found for link in links for found in self._by_subject.get(link.subject, ()) if link.matches(found)]

    def _ancestry(self, identifier: str) -> set[str]:
        """The finding itself and everything above it."""
        seen, waiting = set(), [identifier]
        while waiting:
            if (current := waiting.pop()) not in seen:
                seen.add(current)
                waiting += self._causes[current]
        return seen

    def _nearest_causes(self, identifier: str) -> list[str]:
        causes = self._causes[identifier]
        further = {ancestor for cause in causes for ancestor in self._ancestry(cause) - {cause}}
        return [cause for cause in causes if cause not in further]
