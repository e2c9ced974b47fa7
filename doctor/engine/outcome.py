"""From what each check did to the report."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from doctor.engine.causes import CauseGraph
from doctor.evidence.failure import Failure
from doctor.evidence.recording import Recording
from doctor.evidence.scrub import Scrubber
from doctor.model.finding import Finding, Severity
from doctor.model.report import CheckResult, ExaminedTarget, Report, Status
from doctor.model.subject import MAIN, Subject
from doctor.text import shorten
from doctor.version import __version__


@dataclass
class Outcome:
    name: str
    title: str
    subject: Subject
    required: bool = False
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Failure] = field(default_factory=list)
    skipped: str | None = None
    crash: str | None = None
    only_lists_items: bool = False
    """This step found the items of a `for_each` check, and is reported only when it may have missed some."""
    finished: bool = False

    def verdict(self) -> tuple[Status, str]:
        worst = max(self.findings, key=lambda finding: finding.severity.rank, default=None)
        if worst and worst.severity is not Severity.INFO:
            return Status(worst.severity.value), worst.summary
        if self.crash:
            return Status.UNKNOWN, shorten(Scrubber()(self.crash))
        if self.gaps:
            return Status.UNKNOWN, self.gaps[0].detail
        if self.skipped is not None and self.required:
            return Status.UNKNOWN, f"required, but skipped: {self.skipped}"
        if self.skipped is not None:
            return Status.SKIPPED, self.skipped
        return Status.PASS, ""


def build_report(outcomes: list[Outcome], recording: Recording, main_name: str) -> Report:
    def rename(cluster: str) -> str:
        return main_name if cluster == MAIN else cluster

    # Checks finish in any order; the report must not depend on it.
    outcomes = sorted(outcomes, key=lambda outcome: (outcome.name, outcome.subject.cluster, str(outcome.subject)))
    graph = CauseGraph(finding for outcome in outcomes for finding in outcome.findings)
    checks = [_result(outcome, graph, rename) for outcome in outcomes if outcome.gaps or not outcome.only_lists_items]
    return Report(
        observed_at=recording.observed_at,
        complete=not any(check.partial for check in checks),
        findings=[_renamed(finding, rename) for finding in graph.findings()],
        checks=checks,
        version=__version__,
        targets=[ExaminedTarget(rename(t.cluster), t.server, t.context) for t in recording.targets.values()],
        recording=recording.label,
        stored_credentials_used=sorted(set(recording.stored_credentials_used)),
    )


def _result(outcome: Outcome, graph: CauseGraph, rename: Callable[[str], str]) -> CheckResult:
    status, reason = outcome.verdict()
    return CheckResult(
        name=outcome.name,
        title=outcome.title,
        subject=replace(outcome.subject, cluster=rename(outcome.subject.cluster)),
        status=status,
        reason=reason,
        blocked_by=graph.blockers(outcome.gaps),
        findings=list(dict.fromkeys(finding.id for finding in outcome.findings)),
        partial=status is Status.UNKNOWN or bool(outcome.gaps or outcome.crash),
        required=outcome.required,
    )


def _renamed(finding: Finding, rename: Callable[[str], str]) -> Finding:
    return replace(
        finding,
        subject=replace(finding.subject, cluster=rename(finding.subject.cluster)),
        evidence=[
            replace(quote, vantage=rename(quote.vantage), text=shorten(quote.text)) for quote in finding.evidence
        ],
    )
