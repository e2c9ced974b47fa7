"""A problem's regular expressions, with the plain words that let a search pass over most text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from doctor.model.problem import Problem

_NOT_LITERAL = re.compile(r"\\x..|\\u....|\\.|\[\^?\]?(?:\\.|[^]\\])*\]|(?<=\()\?P<\w+>")
_OPTIONAL = re.compile(r"\w?(?:[?*]|\{[\d,]+\})")
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")
_WORD = re.compile(r"[a-z0-9]{2,}")


class Strength(IntEnum):
    SYMPTOM = 1
    HINT = 2
    SIGNATURE = 3


@dataclass(frozen=True, eq=False)
class Signature:
    problem: Problem
    strength: Strength
    pattern: re.Pattern[str]
    needs: list[list[bytes]]
    """A text can match only if it holds every word of one of these lists, in lower case."""

    def detail(self, matched: str) -> int:
        """How much of the matched text the pattern spells out, as opposed to skipping over it."""
        spelled = set(_WORD.findall(_NOT_LITERAL.sub(" ", self.pattern.pattern).lower()))
        return sum(len(word) for word in spelled if word in matched.lower())


def needed_words(pattern: str) -> list[list[bytes]]:
    """For each alternative, the words outside any group, class or repetition."""
    plain = _OPTIONAL.sub(" ", _NOT_LITERAL.sub(" ", pattern))
    while (flatter := _INNERMOST_GROUP.sub(" ", plain)) != plain:
        plain = flatter
    return [[word.encode() for word in _WORD.findall(choice)] for choice in plain.lower().split("|")]


def signatures_of(problems: Iterable[Problem]) -> list[Signature]:
    return [
        Signature(problem, strength, re.compile(pattern, re.IGNORECASE), needed_words(pattern))
        for problem in problems
        for strength, patterns in (
            (Strength.SIGNATURE, problem.signatures),
            (Strength.HINT, problem.hints),
            (Strength.SYMPTOM, problem.symptoms),
        )
        for pattern in patterns
    ]
