"""What a report on damaged evidence must not do, told by comparing it with the report on the whole."""

from collections import defaultdict

from doctor import Status


def broken_promises(intact, damaged):
    return [*crashes(damaged), *_false_passes(intact, damaged), *_invented_causes(intact, damaged)]


def crashes(report):
    return [f"{check.name}: {check.reason}" for check in report.checks if check.reason.startswith("the check crashed")]


def _faults(report):
    return {finding.id: finding for finding in report.findings if finding.severity != "info"}


def _false_passes(intact, damaged):
    """The checks that found a fault and now pass; and a report that is rid of its faults with no word of a gap."""
    statuses = defaultdict(set)
    for check in damaged.checks:
        statuses[check.name, check.subject].add(check.status)
    faults, still_found = _faults(intact), {fault.code for fault in _faults(damaged).values()}
    unknown = {check.name for check in damaged.checks if check.status is Status.UNKNOWN}

    def is_told_elsewhere(fault, name):
        """Two checks may share a finding, which is then the business of one."""
        sharing = {check.name for check in intact.checks if fault.id in check.findings} - {name}
        return fault.code in still_found or bool(sharing & unknown)

    broken = [
        f"{check.name} passes {check.subject}"
        for check in intact.checks
        if statuses[check.name, check.subject] == {Status.PASS}
        and not all(is_told_elsewhere(faults[found], check.name) for found in check.findings if found in faults)
    ]
    if faults and not still_found and not unknown:
        broken.append(f"loses {min(fault.code for fault in faults.values())} in silence")
    return broken


def _invented_causes(intact, damaged):
    """With less to go on, a fault may be laid at another subject: a pod, say, whose Deployment is unknown."""
    known, left = {finding.id for finding in intact.findings}, {finding.id for finding in damaged.findings}
    moved = {finding.code for finding in intact.findings if finding.id not in left}
    new = [fault for fault in _faults(damaged).values() if fault.id not in known and fault.code not in moved]
    return [f"invents {fault.code}: {fault.summary}" for fault in new if not fault.caused_by]
