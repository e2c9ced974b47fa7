"""A report with the look-ups that its pages share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from doctor.model.finding import Finding
from doctor.model.report import CheckResult, Report
from doctor.model.subject import Subject
from doctor.model.view import Row, View
from doctor.tui.history import History

ENDPOINT_CHECK = "kubernetes.endpoint-"
_STEPS = {"dns": "DNS", "tcp": "TCP", "tls": "TLS", "certificate": "Cert", "http": "HTTP", "ready": "Ready"}
_STEP_ORDER = {step: place for place, step in enumerate(_STEPS)}


@dataclass
class Board:
    report: Report
    history: History = field(default_factory=History)
    is_final: bool = True

    @cached_property
    def findings(self) -> dict[str, Finding]:
        return {finding.id: finding for finding in self.report.findings}

    @cached_property
    def consequences(self) -> dict[str, list[Finding]]:
        caused = defaultdict(list)
        for finding in self.report.findings:
            for cause in finding.caused_by:
                caused[cause].append(finding)
        return caused

    @cached_property
    def endpoints(self) -> dict[Subject, dict[str, CheckResult]]:
        """The steps to each endpoint, in the order in which a client takes them."""
        steps: dict[Subject, dict[str, CheckResult]] = defaultdict(dict)
        checks = [check for check in self.report.checks if check.name.startswith(ENDPOINT_CHECK) and check.subject.kind]
        named = [(check.name.removeprefix(ENDPOINT_CHECK), check) for check in checks]
        for step, check in sorted(named, key=lambda pair: _STEP_ORDER.get(pair[0], len(_STEP_ORDER))):
            steps[check.subject].setdefault(_STEPS.get(step, step.capitalize()), check)
        return steps

    @cached_property
    def rows(self) -> dict[str | None, tuple[View, Row]]:
        """The row that shows each finding, by its id."""
        views = self.report.views
        return {cell.finding: (view, row) for view in views for row in view.rows for cell in row.cells.values()}

    def named(self, identifiers: Iterable[str | None]) -> list[Finding]:
        return [self.findings[name] for name in dict.fromkeys(identifiers) if name and name in self.findings]

    def roots_of(self, finding: Finding) -> list[Finding]:
        """The root causes above it, or itself."""
        return list({root.id: root for root in self._roots(finding)}.values())

    def to_mend(self, finding: Finding) -> Finding | None:
        """Whose fix to offer for it. A consequence's own fix, such as a rollback, would only do harm."""
        return self.roots_of(finding)[0] if finding.id in self.findings else None

    def _roots(self, finding: Finding) -> Iterator[Finding]:
        if not (causes := self.named(finding.caused_by)):
            yield finding
        for cause in causes:
            yield from self._roots(cause)
