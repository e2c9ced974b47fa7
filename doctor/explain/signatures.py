"""A problem's regular expressions, with the plain words that let a search pass over most text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property

from doctor.model.finding import Severity
from doctor.model.problem import Problem

_NOT_LITERAL = re.compile(r"\\x..|\\u....|\\.|\[\^?\]?(?:\\.|[^]\\])*\]|(?<=\()\?P<\w+>")
_OPTIONAL = re.compile(r"[\w/]?(?:[?*]|\{[\d,]+\})|[\d,]+\}")
_INNERMOST_GROUP = re.compile(r"\((?:\?:|(?P<look>\?))?(?P<body>[^()]*)\)(?P<optional>[?*{])?")
AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_NUMBER = re.compile(r"\d(?![\d,]*\})")
_WORD = re.compile(r"[a-z0-9]{2,}")
# A row of `kubectl get` has few words or none, and is known by the 0/1 in its READY column.
_NEEDED = re.compile(rf"{_WORD.pattern}|0/")


class Strength(IntEnum):
    SYMPTOM = 1
    HINT = 2
    SIGNATURE = 3


@dataclass(frozen=True, eq=False)
class Signature:
    problem: Problem
    strength: Strength
    source: str

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.source, re.IGNORECASE)

    @cached_property
    def names_a_number(self) -> bool:
        return bool(_NUMBER.search(self.source.replace("0-9", "").replace("x509", "")))

    @property
    def is_routine(self) -> bool:
        """The words are of a line that healthy programs print, so no other problem may claim them."""
        return self.strength is Strength.HINT and self.problem.severity is Severity.INFO and self.problem.is_fallback

    def detail(self, matched: str) -> int:
        """How much of the matched text the pattern spells out, as opposed to skipping over it."""
        spelled = set(_WORD.findall(_NOT_LITERAL.sub(" ", self.source).lower()))
        return sum(len(word) for word in spelled if word in matched.lower())


@cache
def needed_words(pattern: str) -> list[list[bytes]]:
    """For each alternative, the words outside any class or repetition, and outside all groups but one."""
    plain, inner = _NOT_LITERAL.sub(" ", pattern), list[list[bytes]]()
    while group := _INNERMOST_GROUP.search(plain):
        before, after = plain[: group.start()], plain[group.end() :]
        is_required = not (group["look"] or group["optional"] or "(" in before)
        if is_required and all(words := _words(group["body"])):
            inner = words
        plain = f"{before} {after}"
    outer = _words(plain)
    return [outer[0] + words for words in inner] if len(outer) == 1 and inner else outer


def _words(choices: str) -> list[list[bytes]]:
    required = _OPTIONAL.sub(" ", choices).lower()
    return [list(map(str.encode, _NEEDED.findall(choice))) for choice in required.split("|")]


def signatures_of(problems: Iterable[Problem]) -> list[Signature]:
    return [
        Signature(problem, strength, pattern)
        for problem in problems
        for strength, patterns in (
            (Strength.SIGNATURE, problem.signatures),
            (Strength.HINT, problem.hints),
            (Strength.SYMPTOM, problem.symptoms),
        )
        for pattern in patterns
    ]
