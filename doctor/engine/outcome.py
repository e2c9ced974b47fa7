"""From what each check did to the report."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from doctor.engine.causes import CauseGraph
from doctor.engine.forward_command import with_forward_command
from doctor.evidence.failure import Failure
from doctor.evidence.recording import Recording
from doctor.evidence.scrub import Scrubber
from doctor.evidence.target import Options
from doctor.model.finding import Finding, Severity
from doctor.model.report import CheckResult, ExaminedTarget, Report, Status
from doctor.model.subject import MAIN, Subject
from doctor.model.view import View, merge_views
from doctor.text import shorten
from doctor.version import __version__


@dataclass
class Outcome:
    name: str
    title: str
    subject: Subject
    required: bool = False
    findings: list[Finding] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    gaps: list[Failure] = field(default_factory=list)
    skipped: str | None = None
    crash: str | None = None
    only_lists_items: bool = False
    """This step found the items of a `for_each` check, and is reported only when it may have missed some."""
    finished: bool = False

    def verdicts(self) -> list[tuple[Status, str]]:
        """Two when a check found a fault and still could not see everything."""
        verdicts = []
        worst = max(self.findings, key=lambda finding: finding.severity.rank, default=None)
        if worst and worst.severity is not Severity.INFO:
            verdicts.append((Status(worst.severity.value), worst.summary))
        if self.crash:
            verdicts.append((Status.UNKNOWN, shorten(Scrubber()(self.crash))))
        elif self.gaps:
            verdicts.append((Status.UNKNOWN, self.gaps[0].detail))
        if verdicts or self.only_lists_items:
            return verdicts
        if self.skipped is not None and self.required:
            return [(Status.UNKNOWN, f"required, but skipped: {self.skipped}")]
        return [(Status.PASS, "")] if self.skipped is None else [(Status.SKIPPED, self.skipped)]


def build_report(outcomes: list[Outcome], recording: Recording, main_name: str) -> Report:
    def rename(cluster: str) -> str:
        return main_name if cluster == MAIN else cluster

    # Checks finish in any order; the report must not depend on it.
    outcomes = sorted(outcomes, key=lambda outcome: (outcome.name, outcome.subject.cluster, str(outcome.subject)))
    graph = CauseGraph(finding for outcome in outcomes for finding in outcome.findings)
    checks = [_result(outcome, *verdict, graph, rename) for outcome in outcomes for verdict in outcome.verdicts()]
    narrowed_by = _narrowing(recording.options)
    return Report(
        observed_at=recording.observed_at,
        complete=not any(check.status is Status.UNKNOWN for check in checks),
        findings=[_renamed(with_forward_command(finding, recording), rename) for finding in graph.findings()],
        checks=checks,
        version=__version__,
        views=merge_views(view for outcome in outcomes for view in outcome.views),
        targets=[ExaminedTarget(rename(t.cluster), t.server, t.context) for t in recording.targets.values()],
        recording=recording.label,
        stored_credentials_used=sorted(set(recording.stored_credentials_used)),
        narrowed_by=narrowed_by,
        notes=[f"Narrowed by {' and '.join(narrowed_by)}"] if narrowed_by else [],
    )


def _narrowing(options: Options) -> list[str]:
    # Beside other arguments, a namespace belongs to a command's own question.
    flags = [f"-n {options.arguments['namespace']}"] if list(options.arguments) == ["namespace"] else []
    return flags + ([f"--cluster {','.join(sorted(options.clusters))}"] if options.clusters else [])


def _result(
    outcome: Outcome, status: Status, reason: str, graph: CauseGraph, rename: Callable[[str], str]
) -> CheckResult:
    return CheckResult(
        name=outcome.name,
        title=outcome.title,
        subject=replace(outcome.subject, cluster=rename(outcome.subject.cluster)),
        status=status,
        reason=reason,
        blocked_by=graph.blockers(outcome.gaps) if status is Status.UNKNOWN else [],
        findings=list(dict.fromkeys(finding.id for finding in outcome.findings)),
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
