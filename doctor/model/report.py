"""The outcome of a run. Its JSON form is the `-o json` contract: fields may be added, never changed."""

from datetime import datetime

from msgspec import Struct

from doctor.model.finding import Finding, Severity
from doctor.model.status import Status as Status
from doctor.model.subject import Subject
from doctor.model.view import View

REPORT_SCHEMA = 1


class CheckResult(Struct, frozen=True, kw_only=True):
    name: str
    title: str = ""
    subject: Subject
    status: Status
    reason: str = ""
    blocked_by: list[str] = []
    findings: list[str] = []
    required: bool = False


class ExaminedTarget(Struct, frozen=True):
    cluster: str
    server: str
    context: str


class Report(Struct, frozen=True, kw_only=True):
    schema: int = REPORT_SCHEMA
    observed_at: datetime
    complete: bool
    findings: list[Finding]
    checks: list[CheckResult]
    version: str = ""
    targets: list[ExaminedTarget] = []
    recording: str | None = None
    """What was replayed, when the run did not look at live clusters."""
    stored_credentials_used: list[str] = []
    views: list[View] = []

    @property
    def root_causes(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.caused_by]

    def consequences(self, cause: Finding) -> list[Finding]:
        """The findings that `cause` directly explains."""
        return [finding for finding in self.findings if cause.id in finding.caused_by]

    def exit_status(self, fail_on: Severity = Severity.FAIL, allow_unknown: bool = False) -> int:
        if any(finding.severity.rank >= fail_on.rank for finding in self.findings):
            return 1
        if any(check.required and check.status is Status.UNKNOWN for check in self.checks):
            return 3
        return 0 if self.complete or allow_unknown else 3
