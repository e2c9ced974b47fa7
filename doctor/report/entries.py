"""How every format arranges a report: alike findings as one entry, with their consequences beneath."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from doctor.model.finding import Finding
from doctor.model.report import Report


@dataclass
class Entry:
    findings: list[Finding]
    """Findings with the same code, severity and cause."""
    consequences: list["Entry"]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    def descendants(self, depth: int = 0) -> Iterator[tuple[int, "Entry"]]:
        for entry in self.consequences:
            yield depth, entry
            yield from entry.descendants(depth + 1)


def root_entries(report: Report) -> list[Entry]:
    """A finding with two root causes stands under both, and once under each."""
    caused: dict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        for cause in finding.caused_by:
            caused[cause].append(finding)

    def entry(findings: list[Finding], shown: set[str]) -> Entry:
        below = {effect.id: effect for finding in findings for effect in caused[finding.id] if effect.id not in shown}
        shown.update(below)
        return Entry(findings, [entry(group, shown) for group in _alike(below.values())])

    return [entry(group, set()) for group in _alike(report.root_causes)]


def _alike(findings: Iterable[Finding]) -> list[list[Finding]]:
    groups: dict[tuple[object, ...], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[bool(finding.excuse), finding.code, finding.severity, *finding.caused_by[:1]].append(finding)
    # What is already known must not push what is new out of sight.
    return sorted(groups.values(), key=lambda group: bool(group[0].excuse))
