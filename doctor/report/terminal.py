"""The terminal report. Every outside string passes through `clean` into a Text, and is never read as markup."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from doctor.model.finding import Finding, Severity
from doctor.model.report import CheckResult, Report, Status
from doctor.report.entries import Entry, root_entries
from doctor.report.views import STYLES, view_table
from doctor.text import clean, count, listing, timestamp

MOST_SHOWN = 8
_MARGIN = 12


class TerminalReport:
    def __init__(self, console: Console, report: Report, verbose: bool = False) -> None:
        self._console, self._report, self._verbose = console, report, verbose
        self._most = None if verbose else MOST_SHOWN

    def print(self, every_check: bool = False) -> None:
        report = self._report
        if report.recording:
            self._row("Recording", f"{report.recording}, taken {timestamp(report.observed_at)}", "bold")
        for target in report.targets:
            context = f" (context {target.context})" if target.context else ""
            self._row(target.cluster, f"{target.server or 'no server'}{context}", "dim")
        for view in report.views:
            if view.is_answer or self._verbose:
                self._console.print("", view_table(view))
        for entry in root_entries(report):
            self._entry(entry)
        self._console.print()
        if every_check or self._verbose:
            for check in report.checks:
                detail = f" {check.reason}" if check.reason else ""
                self._row(check.status.upper(), f"{check.title} [{check.subject}]{detail}", STYLES.get(check.status))
        else:
            self._unchecked()
        self._rows("Used", report.stored_credentials_used)
        self._summary()

    def _entry(self, entry: Entry) -> None:
        self._console.print()
        for finding in entry.findings[: self._most]:
            self._row(finding.severity.upper(), finding.summary, STYLES[finding.severity], "bold")
            self._row("", f"{finding.code} · {finding.subject} · {finding.subject.cluster}", text_style="dim")
            if finding is entry.first:
                self._row("Why", finding.why)
            self._rows("Evidence", [f"{q.source} ({q.vantage}): {q.text}" for q in finding.evidence])
            if len(entry.findings) > 1:
                self._fix(finding)
        if hidden := entry.findings[len(entry.findings[: self._most]) :]:
            self._row("", f"The same holds for {listing(str(f.subject) for f in hidden)}; -v shows each.")
        for number, (depth, below) in enumerate(entry.descendants()):
            summaries = [finding.summary for finding in below.findings]
            self._rows("" if number else "Leads to", summaries, bullet="  " * min(depth, 5) + "└ ")
        if len(entry.findings) == 1:
            self._fix(entry.first)

    def _fix(self, finding: Finding) -> None:
        self._row("Fix", finding.fix.text)
        for line in finding.fix.commands:
            # Unwrapped, so that it can be pasted.
            self._console.print(Text(" " * _MARGIN + clean(line), "green"), soft_wrap=True)

    def _unchecked(self) -> None:
        unknown = [check for check in self._report.checks if check.status is Status.UNKNOWN]
        if blocked := sum(1 for check in unknown if check.blocked_by):
            self._row("UNKNOWN", f"{count(blocked, 'check')} could not finish because of the above", STYLES["unknown"])
        self._by_reason("UNKNOWN", (check for check in unknown if not check.blocked_by))
        # Only a skip that a flag would undo is worth a line.
        skipped = (check for check in self._report.checks if check.status is Status.SKIPPED and " --" in check.reason)
        self._by_reason("SKIPPED", skipped)

    def _by_reason(self, label: str, checks: Iterable[CheckResult]) -> None:
        names: dict[str, list[str]] = defaultdict(list)
        for check in checks:
            names[check.reason].append(check.name)
        lines = [f"{reason} ({listing(checks, 3)})" for reason, checks in names.items()]
        self._rows(label, lines, STYLES.get(label.lower()))

    def _summary(self) -> None:
        report = self._report
        causes = [finding for finding in report.root_causes if finding.severity is not Severity.INFO]
        if causes:
            worst = max((finding.severity for finding in causes), key=lambda severity: severity.rank)
            verdict = Text(f"{count(len(causes), 'root cause')}.", STYLES[worst])
        elif report.complete:
            verdict = Text("No fault found.", "bold green")
        else:
            verdict = Text("Incomplete: no fault found in what could be checked.", STYLES["unknown"])
        tally = Counter(check.status for check in report.checks)
        counts = ", ".join(f"{tally[status]} {status}" for status in Status if tally[status])
        self._console.print(Text.assemble(verdict, f" Checks: {counts or 'none'}."))

    def _rows(self, label: str, lines: list[str], style: str | None = None, bullet: str = "") -> None:
        shown = lines[: self._most]
        for number, line in enumerate(shown):
            self._row("" if number else label, line, style, bullet=bullet)
        if len(lines) > len(shown):
            self._row("", f"and {len(lines) - len(shown)} more; -v shows all", text_style="dim", bullet=bullet)

    def _row(self, label: str, body: str, style: str | None = None, text_style: str = "", bullet: str = "") -> None:
        """A label in the margin and wrapped text beside it. Off a terminal a line stays whole, for grep."""
        lead = Text(f"{clean(label):<{_MARGIN - 1}} ", style or "dim") + Text(bullet, "dim")
        text = Text(clean(body), text_style)
        lines = (
            text.wrap(self._console, max(self._console.width - len(lead), 20)) if self._console.is_terminal else [text]
        )
        for number, line in enumerate(lines):
            line.rstrip()
            self._console.print(Text.assemble(" " * len(lead) if number else lead, line), soft_wrap=True)
