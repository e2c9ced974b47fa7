"""The releases of an upstream program that have one of its bugs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

Version = tuple[int, int, int]


def version_of(text: str) -> Version | None:
    """The release that a tag such as `v1.17.1` names. A build between releases, such as `v1.17.0-rc.0`, names none."""
    found = re.fullmatch(r"v?(\d+)\.(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def version_name(version: Version) -> str:
    return "v" + ".".join(map(str, version))


@dataclass(frozen=True)
class Releases:
    program: str
    """What has the bug, and has to be upgraded: a program, or `chart`."""
    fixed: Sequence[str]
    """The first release with the fix on each branch that got it. Every branch after the newest of them has it."""
    since: str = ""
    """The first release with the bug. Without it, only the branches in `fixed` are known to have the bug."""
    repair: str = ""
    """What to do besides, when the upgrade leaves the damage in place."""

    @property
    def fixes(self) -> list[Version]:
        return sorted(filter(None, map(version_of, self.fixed)))

    def cure(self, version: Version) -> Version | None:
        """The nearest release with the fix, or None when this one has it already."""
        fixes = self.fixes
        if version > fixes[-1] or any(fix[:2] == version[:2] and fix <= version for fix in fixes):
            return None
        return next(fix for fix in fixes if fix > version)

    def include(self, version: Version) -> bool:
        """Whether the release is known to have the bug."""
        first = version_of(self.since) or (*self.fixes[0][:2], 0)
        return version >= first and self.cure(version) is not None

    def upgrade(self, version: Version | None = None) -> str:
        """The cure in words, for one release or for all."""
        return f"{self._upgrade(version)} {self.repair}".strip()

    def _upgrade(self, version: Version | None) -> str:
        subject = "the chart" if self.program == "chart" else self.program
        if cure := version and self.cure(version):
            return f"Upgrade {subject} to {version_name(cure)} or later."
        *older, newest = map(version_name, self.fixes)
        if not older:
            return f"Upgrade {subject} to {newest} or later."
        return f"Upgrade {subject} to {' or '.join(older)}, or to {newest} or later."
