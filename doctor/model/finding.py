"""One thing that is wrong, with what proves it and what cures it."""

from collections.abc import Sequence
from enum import StrEnum
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import force_setattr

from doctor.model.subject import Subject


class Severity(StrEnum):
    INFO = "info"
    WARN = "warn"
    FAIL = "fail"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Change(StrEnum):
    """How something stands against an earlier report."""

    NEW = "new"
    WORSENED = "worsened"
    UNCHANGED = "unchanged"


class Quote(Struct, frozen=True):
    """Something that was seen: where it stands, who saw it, and what it says."""

    source: str
    vantage: str
    text: str


class Fix(Struct, frozen=True):
    """The cure in words and, where one exists, as shell lines that run as printed and in order."""

    text: str
    commands: Sequence[str] = []

    def __post_init__(self) -> None:
        # JSON takes plain strings only, and commands are built as `Shell`.
        force_setattr(self, "commands", [str(line) for line in self.commands])


class Finding(Struct, frozen=True, kw_only=True):
    id: str
    code: str
    severity: Severity
    subject: Subject
    summary: str
    why: str = ""
    evidence: list[Quote] = []
    fix: Fix
    caused_by: list[str] = []
    in_flight: bool = False
    """A change that is still under way, which `--wait` waits for."""
    suppressed: str | None = None
    """The reason that doctor.toml gives for letting it pass."""
    baseline: Change | None = None
    origins: list[str] = []
    """In a merged report, the reports that hold it."""

    @property
    def excuse(self) -> str | None:
        """Why it does not count towards the exit status."""
        if self.suppressed is not None:
            return f"suppressed: {self.suppressed}"
        return "already in the baseline" if self.baseline is Change.UNCHANGED else None


class Link(Struct, frozen=True):
    """Picks out findings by a glob over their code and by subject. A subject with no kind means all in its cluster."""

    code: str
    subject: Subject
    discriminator: str | None = None

    def matches(self, finding: "LinkedFinding") -> bool:
        subject = finding.subject if self.subject.kind else Subject(finding.subject.cluster)
        is_alike = subject == self.subject and self.discriminator in (None, finding.discriminator)
        return is_alike and fnmatchcase(finding.code, self.code)


class Outage(Struct, frozen=True):
    """What a fault keeps the doctor from reading: a cluster, or one API group in it."""

    cluster: str
    group: str | None = None


class LinkedFinding(Finding, frozen=True, kw_only=True):
    """A finding as its check yields it, with the links that the engine turns into `caused_by` and `blocked_by`."""

    discriminator: str = ""
    explained_by: tuple[Link, ...] = ()
    explains: tuple[Link, ...] = ()
    blocks: tuple[Outage, ...] = ()
