"""Finds each signature in text of any size. A regular expression only ever sees a short stretch of one line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

from doctor.explain.signatures import Signature
from doctor.explain.wording import LOG_LINE, plain, readings

BLOCK = 1 << 20
REACH = 2048
"""How far a match may extend to either side of one of its words."""
LONGEST_PASTE = 1 << 14
_SAMPLE = 1 << 15
_DIGITS = b"0123456789"


@dataclass(frozen=True)
class Hit:
    signature: Signature
    line: int
    match: re.Match[str]


class Search:
    """Keeps the last hit of each signature."""

    def __init__(self, signatures: list[Signature], source: TextIO) -> None:
        self._signatures = signatures
        self.hits: dict[Signature, Hit] = {}
        block = source.read(BLOCK)
        self.is_empty = not block.strip()
        self.is_binary = "\0" in block
        self.is_log = len(list(islice(LOG_LINE.finditer(block), 2))) > 1
        if len(block) <= LONGEST_PASTE:
            for reading in reversed(readings(block)):
                self._scan(reading, 1)
            return
        line = 1
        while block:
            following = source.read(BLOCK)
            # An unfinished line waits for its rest. One that is too long to wait overlaps with it.
            whole = block.rfind("\n") + 1
            waits = following and len(block) - whole <= 2 * REACH
            self._scan(block[:whole] if waits else block, line)
            line += block.count("\n")
            block = following and block[max(whole, len(block) - 2 * REACH) :] + following

    def _scan(self, text: str, first_line: int) -> None:
        # One byte for each character, so that positions hold for both.
        folded = text.encode("ascii", "replace").lower()
        vocabulary = b" ".join(set(folded.translate(None, _DIGITS).split()))
        for signature in self._signatures:
            for words in signature.needs:
                if not all(word.translate(None, _DIGITS) in vocabulary for word in words):
                    continue
                for start, end in _stretches(folded, words):
                    if match := signature.pattern.search(plain(text[start:end])):
                        self.hits[signature] = Hit(signature, first_line + text.count("\n", 0, start), match)
                        break


def _stretches(folded: bytes, words: list[bytes]) -> Iterator[tuple[int, int]]:
    """The lines, or parts of long lines, that hold all the words, last first."""
    rarest, position, previous = min(words, key=folded[:_SAMPLE].count, default=b""), len(folded), b""
    while position >= 0 and (found := folded.rfind(rarest, 0, position)) >= 0:
        earliest, latest = max(found - 2 * REACH, 0), found + REACH
        start = max(folded.rfind(b"\n", earliest, found) + 1, earliest)
        end = newline if (newline := folded.find(b"\n", found, latest)) >= 0 else latest
        stretch = folded[start:end]
        if stretch != previous and all(word in stretch for word in words):
            yield start, end
        position, previous = found - REACH if start == found - 2 * REACH else start - 1, stretch
