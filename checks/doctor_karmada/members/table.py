"""The `members` view. Each check of a member fills in one cell of its row."""

from collections.abc import AsyncIterator, Callable
from functools import wraps

from doctor import Cell, Evidence, Finding, Row, Severity, Skip, Status, Unavailable, View
from doctor_karmada.clusters import Cluster

COLUMNS = ["member", "mode", "Ready", "credentials", "endpoint", "proxy", "search", "APIs"]

Verdicts = AsyncIterator[Finding | str]
"""Findings, and a word or two for the cell."""


def cell(member: Cluster, column: str, content: Cell) -> View:
    row = Row(member.name, {"mode": Cell(member.spec.sync_mode), column: content})
    return View("members", "Members", COLUMNS, [row])


def in_column(
    column: str,
) -> Callable[[Callable[[Cluster, Evidence], Verdicts]], Callable[[Cluster, Evidence], AsyncIterator[Finding | View]]]:
    """Adds the cell to what a check yields. Unless the check has words for it, a fault is shown by its code."""

    def decorate(judge: Callable[[Cluster, Evidence], Verdicts]) -> Callable[..., AsyncIterator[Finding | View]]:
        @wraps(judge)
        async def judged(member: Cluster, see: Evidence) -> AsyncIterator[Finding | View]:
            findings, words, stop = [], "", None
            try:
                if member.metadata.deletion_timestamp and not member.is_ready:
                    raise Skip("it is being deleted")
                async for verdict in judge(member, see):
                    if isinstance(verdict, str):
                        words = verdict
                    else:
                        findings.append(verdict)
                        yield verdict
            except (Skip, Unavailable) as error:
                stop = error
            yield cell(member, column, _summed_up(findings, words, stop))
            if stop:
                raise stop

        return judged

    return decorate


def _summed_up(findings: list[Finding], words: str, stop: Skip | Unavailable | None) -> Cell:
    worst = max(findings, key=lambda finding: finding.severity.rank, default=None)
    if worst and (worst.severity is not Severity.INFO or not isinstance(stop, Unavailable)):
        status = Status.SKIPPED if worst.severity is Severity.INFO else Status(worst.severity.value)
        return Cell(words or worst.code.partition(".")[2].replace("-", " "), status, worst.id)
    if isinstance(stop, Unavailable):
        return Cell("unknown", Status.UNKNOWN)
    return Cell(words or "not checked", Status.SKIPPED) if stop else Cell(words or "ok", Status.PASS)
