"""Whether two reports give the same diagnosis, whatever their names."""

from collections import Counter

from doctor.model.report import Report


def diagnosis(report: Report) -> Counter[str]:
    """Each finding's code and severity with the codes of its causes, and each check's status."""
    codes = {finding.id: finding.code for finding in report.findings}
    lines = Counter(f"{check.name} {check.status}" for check in report.checks)
    for finding in report.findings:
        causes = "".join(sorted(f" under {codes[cause]}" for cause in finding.caused_by))
        lines[f"{finding.code} {finding.severity}{causes}"] += 1
    return lines


def differences(before: Report, after: Report) -> list[str]:
    old, new = diagnosis(before), diagnosis(after)
    return [*(f"lost {line}" for line in sorted(old - new)), *(f"gained {line}" for line in sorted(new - old))]
