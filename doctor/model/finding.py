"""One thing that is wrong, with what proves it and what cures it."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import force_setattr, replace

from doctor.model.subject import Subject
from doctor.shell import Shell
from doctor.shell.effects import Effect, effects
from doctor.shell.script import script
from doctor.text import clean

_OBJECT = re.compile(r"(?P<kind>[A-Z][A-Za-z0-9]*[a-z][A-Za-z0-9]*) (?:(?P<namespace>[a-z0-9-]+)/)?(?P<name>[^\s/]+)")
_RISKS = {
    Effect.RESTARTS: "restarts pods or a service",
    Effect.WIDENS_PRIVILEGE: "widens a privilege",
    Effect.DESTROYS: "deletes or overwrites something",
}


class Severity(StrEnum):
    """`FAIL`: something asked for is not happening. `WARN`: a risk. `INFO`: needs no action."""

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

    @property
    def about(self) -> Subject | None:
        """The object that its source starts with, as `ApiObject.quote` spells one. It has no API group."""
        named = _OBJECT.match(self.source)
        return Subject(self.vantage, "", named["kind"], named["namespace"], named["name"]) if named else None


class Location(Struct, frozen=True):
    """A line in a file that the user named."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Fix(Struct, frozen=True):
    """The cure in words and, where one exists, as shell lines that run as printed and in order.

    The three risks are read from the commands. Set one yourself where the commands do not show it.
    """

    text: str
    commands: Sequence[str] = []
    cleanup: Sequence[str] = []
    """Lines that run last, after a failure too."""
    restarts: bool = False
    widens_privilege: bool = False
    destroys: bool = False
    script: str = ""
    """The commands and the cleanup as one block that stops at its first failure. It is always derived."""

    def __post_init__(self) -> None:
        caveats = dict.fromkeys(said for line in self.commands if isinstance(line, Shell) for said in line.caveats)
        if unsaid := "".join(said for said in caveats if said not in self.text):
            force_setattr(self, "text", self.text + unsaid)
        # JSON takes plain strings only, and commands are built as `Shell`.
        force_setattr(self, "commands", [str(line) for line in self.commands])
        force_setattr(self, "cleanup", [str(line) for line in self.cleanup])
        force_setattr(self, "script", script(self.commands, self.cleanup))
        for line in self.commands:
            for effect in effects(line):
                force_setattr(self, effect.value, True)

    @property
    def risks(self) -> str:
        """A sentence that names them. Empty when there is none."""
        named = [words for effect, words in _RISKS.items() if getattr(self, effect.value)]
        return f"This fix {' and '.join(named)}." if named else ""

    @property
    def script_lines(self) -> list[str]:
        """For display. A line break in a name from a cluster must not start a line of its own."""
        shown = script(list(map(clean, self.commands)), list(map(clean, self.cleanup)))
        return shown.split("\n") if shown else []

    def reworded(self, text: str) -> "Fix":
        return Fix.joined(text, self)

    @classmethod
    def joined(cls, text: str, *steps: "Fix | str") -> "Fix":
        """One fix made of other fixes and of lines, in this order, with all their cleanup and risks."""
        fixes = [step if isinstance(step, Fix) else cls("", [step]) for step in steps]
        return cls(
            text,
            [line for step in steps for line in (step.commands if isinstance(step, Fix) else [step])],
            list(dict.fromkeys(line for fix in reversed(fixes) for line in fix.cleanup)),
            restarts=any(fix.restarts for fix in fixes),
            widens_privilege=any(fix.widens_privilege for fix in fixes),
            destroys=any(fix.destroys for fix in fixes),
        )


class Finding(Struct, frozen=True, kw_only=True):
    """One occurrence of a `Problem`. `Problem.found` makes it."""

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
    location: Location | None = None
    """Where the fault stands, when the subject came from a manifest."""
    since: Annotated[datetime, Meta(tz=True)] | None = None
    """When the fault began, as far as can be told."""

    @property
    def excuse(self) -> str | None:
        """Why it does not count towards the exit status."""
        if self.suppressed is not None:
            return f"suppressed: {self.suppressed}"
        return "already in the baseline" if self.baseline is Change.UNCHANGED else None


def earliest(times: Iterable[datetime | None]) -> datetime | None:
    return min(filter(None, times), default=None)


class Link(Struct, frozen=True):
    """Picks out findings by code and subject. A subject with no kind means all in its cluster.

    Write the code in place, so that a misspelt one is found at load. It may be a glob, or several joined by `|`.
    """

    code: str
    subject: Subject
    discriminator: str | None = None

    def matches(self, finding: "LinkedFinding") -> bool:
        subject = finding.subject if self.subject.kind else Subject(finding.subject.cluster)
        is_alike = subject == self.subject and self.discriminator in (None, finding.discriminator)
        return is_alike and any(fnmatchcase(finding.code, glob) for glob in self.code.split("|"))


class Outage(Struct, frozen=True):
    """What a fault keeps the doctor from reading: a cluster, or one API group in it."""

    cluster: str
    group: str | None = None


class Suspicion(Struct, frozen=True):
    """Makes a finding a recent change, which is reported only above a fault. See `doctor.engine.suspects`."""

    may_explain: tuple[Link, ...] = ()
    """The faults that a change of this object can cause, when nothing else explains them."""
    words: tuple[str, ...] = ()
    """What it changed. An error that holds one of these is explained by the change."""


class LinkedFinding(Finding, frozen=True, kw_only=True):
    """A finding as its check yields it, with the links that the engine turns into `caused_by` and `blocked_by`."""

    discriminator: str = ""
    explained_by: tuple[Link, ...] = ()
    explains: tuple[Link, ...] = ()
    blocks: tuple[Outage, ...] = ()
    is_fallback: bool = False
    forbids_deletions: bool = False
    forbids_repairs: bool = False
    suspicion: Suspicion | None = None


def amended(
    finding: Finding,
    *,
    first_evidence: Sequence[Quote] = (),
    explains: Sequence[Link] = (),
    explained_by: Sequence[Link] = (),
) -> Finding:
    """A finding of `Problem.found`, with what only its caller knows."""
    assert isinstance(finding, LinkedFinding)
    return replace(
        finding,
        evidence=list(dict.fromkeys([*first_evidence, *finding.evidence])),
        explains=(*finding.explains, *explains),
        explained_by=(*finding.explained_by, *explained_by),
    )
