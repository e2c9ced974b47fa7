"""Tells which signatures a line can match, at a cost that does not grow with the number of signatures."""

from collections import defaultdict
from collections.abc import Callable, Sized
from functools import lru_cache
from typing import TypeVar

from doctor.explain.signatures import AS_ZERO, needed_words

K = TypeVar("K", bound=Sized)
V = TypeVar("V")
Words = frozenset[bytes]

_SHORTEST = 3
"""A shorter word is found in any random name."""
_ONLY_LETTERS = bytes(byte if chr(byte).islower() and byte < 128 else 32 for byte in range(256))
_NONE: Words = frozenset()
_MOST_REMEMBERED = 1 << 19
"""The total length of a memo's keys."""


class _Memo(dict[K, V]):
    """Unlike `functools.cache`, a known key costs no call."""

    def __init__(self, work_out: Callable[[K], V]) -> None:
        self._work_out, self._length = work_out, 0

    def __missing__(self, key: K) -> V:
        self._length += len(key)
        if self._length > _MOST_REMEMBERED:
            self.clear()
            self._length = 0
        self[key] = value = self._work_out(key)
        return value


class Sieve:
    """Lines that hold the same words of signatures, and differ only in names, are looked up as one."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._by_longest: dict[bytes, list[tuple[int, Words, list[bytes]]]] = defaultdict(list)
        self._by_start: dict[bytes, set[bytes]] = defaultdict(set)
        for index, pattern in enumerate(patterns):
            for needed in needed_words(pattern):
                words = [word for word in needed if len(word) >= _SHORTEST and word.isalpha()]
                rest = [word.translate(AS_ZERO) for word in needed if word not in words]
                self._by_longest[max(words, key=len, default=b"")].append((index, frozenset(words), rest))
                for word in words:
                    self._by_start[word[:_SHORTEST]].add(word)
        self._held = _Memo(self._words_in)
        self._possible = _Memo(self._needing)

    def candidates(self, shape: bytes) -> set[int]:
        """The places of the patterns whose words are all in the line, given in lower case with 0 for each digit."""
        gist = frozenset(map(self._held.__getitem__, shape.translate(_ONLY_LETTERS).split()))
        # Most patterns fail on their first piece, which `in` tells far sooner than `all`.
        return {
            index
            for index, rest in self._possible[gist]
            if not rest or (rest[0] in shape and all(map(shape.__contains__, rest)))
        }

    def _words_in(self, letters: bytes) -> Words:
        starts = self._by_start
        words = [
            word
            for at in range(len(letters) - _SHORTEST + 1)
            for word in starts.get(letters[at : at + _SHORTEST], ())
            if letters.startswith(word, at)
        ]
        return frozenset(words) if words else _NONE

    def _needing(self, gist: frozenset[Words]) -> list[tuple[int, list[bytes]]]:
        held = frozenset([b""]).union(*gist)
        return [
            (index, rest)
            for longest in held
            for index, words, rest in self._by_longest.get(longest, ())
            if words <= held
        ]


@lru_cache(maxsize=1)
def sieve_for(patterns: tuple[str, ...]) -> Sieve:
    """Saved output brings thousands of short messages, and each is searched alone."""
    return Sieve(patterns)
