"""`--wait`: diagnoses again until the gate passes and nothing is in flight."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta

from msgspec.structs import replace

from doctor.model.report import CheckResult, Report, Status
from doctor.model.subject import HERE, Subject
from doctor.text import clean, count, duration

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 10.0


def awaited(report: Report) -> list[str]:
    """What keeps the report from passing, root causes first."""
    findings = [f for f in report.findings if report.fails_on(f) or (f.in_flight and f.suppressed is None)]
    unknown = [f"{check.name} ({check.reason})" for check in report.checks if report.is_held_up_by(check)]
    return [finding.summary for finding in findings] + unknown


def wait_for_health(diagnose: Callable[[], Report], seconds: float) -> Report:
    """The last run starts when the time is up and is given its whole timeout, so that its verdict is real."""
    started, pause, runs, told = time.monotonic(), FIRST_PAUSE, 1, ""
    report = diagnose()
    while (waiting := awaited(report)) and (left := started + seconds - time.monotonic()) > 0:
        line = waiting[0] + (f" (and {len(waiting) - 1} more)" if len(waiting) > 1 else "")
        if line != told:
            print(clean(f"Waiting up to {duration(timedelta(seconds=left + 0.5))} for: {line}"), file=sys.stderr)
        time.sleep(min(pause, left))
        report, pause, runs, told = diagnose(), min(pause * 1.5, LONGEST_PAUSE), runs + 1, line
    spent = f"{duration(timedelta(seconds=time.monotonic() - started))} and {count(runs, 'run')}"
    report = replace(report, notes=[*report.notes, f"--wait {'gave up' if waiting else 'ended'} after {spent}"])
    if not waiting or report.exit_status():
        return report
    unsettled = CheckResult(
        name="doctor.wait",
        title="Every rollout and propagation has finished.",
        subject=Subject(HERE),
        status=Status.UNKNOWN,
        reason=f"still in flight: {waiting[0]}",
        required=True,
    )
    return replace(report, complete=False, checks=[*report.checks, unsettled])
