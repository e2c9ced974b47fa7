"""The checks of each endpoint, as the steps that a client takes."""

from collections import defaultdict

from doctor.model.report import CheckResult, Report
from doctor.model.subject import Subject

ENDPOINT_CHECK = "kubernetes.endpoint-"
_STEPS = {
    "forward": "Forward",
    "dns": "DNS",
    "tcp": "TCP",
    "tls": "TLS",
    "is-not-intercepted": "Proxy",
    "certificate": "Cert",
    "http": "HTTP",
    "ready": "Ready",
}
_STEP_ORDER = {step: place for place, step in enumerate(_STEPS)}


def endpoint_steps(report: Report) -> dict[Subject, dict[str, CheckResult]]:
    """In order, by each step's short name."""
    steps: dict[Subject, dict[str, CheckResult]] = defaultdict(dict)
    checks = [check for check in report.checks if check.name.startswith(ENDPOINT_CHECK) and check.subject.kind]
    named = [(check.name.removeprefix(ENDPOINT_CHECK), check) for check in checks]
    for step, check in sorted(named, key=lambda pair: _STEP_ORDER.get(pair[0], len(_STEP_ORDER))):
        steps[check.subject].setdefault(_STEPS.get(step, step.capitalize()), check)
    return steps
