"""Replaces names word by word. Length, punctuation, letter case, small numbers and near misses survive."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from difflib import SequenceMatcher
from itertools import count
from random import Random

from doctor.bundle.anonymize.vocabulary import PLAIN_WORDS, PRODUCT_WORDS

# An escape such as \n or %2F is no part of the word that follows it.
_WORD = re.compile(r"\\u[0-9a-f]{4}|\\[nrt]|%[23][0-9A-F]|(?P<word>[^\W_]+)")
_RUN = re.compile(r"\d{4,}|[^\W\d_]+")
_SHORTEST_NEAR_MISS = 5


def _variants(word: str) -> set[str]:
    """Two words have one in common when a letter was added, dropped, changed or swapped with its neighbour."""
    is_comparable = _SHORTEST_NEAR_MISS <= len(word) <= 64
    return {word, *(word[:index] + word[index + 1 :] for index in range(len(word)))} if is_comparable else set()


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text) if word]


_NEAR_PRODUCT_WORDS = {variant for word in ("karmada", "kubernetes", "apiserver") for variant in _variants(word)}


def _is_kept(word: str) -> bool:
    return word in PRODUCT_WORDS or not _NEAR_PRODUCT_WORDS.isdisjoint(_variants(word))


def _hidden_runs(name: str) -> list[str]:
    runs = (run for word in _words(name) if word not in PRODUCT_WORDS for run in _RUN.findall(word))
    return [run for run in runs if not _is_kept(run)]


def is_telling(name: str) -> bool:
    """Whether a name says anything about its owner, and can be told from ordinary text."""
    return len(name) > (2 if name.isalpha() else 1) and name not in PLAIN_WORDS and bool(_hidden_runs(name))


def stems(names: Iterable[str], values: Container[str]) -> set[str]:
    """`prod` of `prod-apiserver`, when it is also a name by itself. Left in `prod-webhook`, it would give both away."""
    found = {"-".join(word for word in name.split("-") if word not in PRODUCT_WORDS) for name in names}
    return {stem for stem in found if stem in values and is_telling(stem)}


def misspellings(names: Iterable[str], values: Iterable[str]) -> set[str]:
    """The values that are one slip away from a name. Left alone, they would give it away."""
    near = {variant for name in names for variant in _variants(name)}
    lengths = {len(variant) + added for variant in near for added in (0, 1)}
    starts = {variant[:2] for variant in near}
    # A fleet has a million values. The two tests before the variants cost a fraction of those.
    alike = (v for v in values if len(v) in lengths and not starts.isdisjoint((v[:2], v[1:3], v[:3:2])))
    return {v for v in alike if not near.isdisjoint(_variants(v)) and is_telling(v)}


class Pseudonyms:
    def __init__(self, key: bytes, names: Iterable[str], texts: Iterable[str]) -> None:
        """`names` are in lower case. No pseudonym is a word that `texts` already hold."""
        self._key = key
        self._names = {name[first.start() :] for name in names if (first := _WORD.search(name))}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for name in self._names:
            self._lengths[_words(name)[0]].add(len(name))
        self._taken = {*PRODUCT_WORDS, *PLAIN_WORDS}
        for text in texts:
            self._taken.update(_RUN.findall(text.lower()))
        self._runs: dict[str, str] = {}
        resembling: dict[str, str] = {}
        for run in sorted({run for name in self._names for run in _hidden_runs(name)}):
            model = next((resembling[variant] for variant in sorted(_variants(run)) if variant in resembling), "")
            self._runs[run] = self._invent(run, model)
            resembling.update(dict.fromkeys(_variants(run) - resembling.keys(), run))

    def _invent(self, run: str, model: str) -> str:
        """What `run` shares with the word `model`, its pseudonym shares with that word's."""
        random = Random(self._key + run.encode())
        alphabets = ("0123456789",) if run.isdecimal() else ("bcdfghjklmnprstvz", "aeiou")
        shared = SequenceMatcher(None, model, run).get_matching_blocks() if model else []
        for attempt in count():
            letters = [random.choice(alphabets[i % len(alphabets)]) for i in range(len(run) + attempt // 200)]
            for source, start, size in shared if model and attempt < 100 else ():
                letters[start : start + size] = self._runs[model][source : source + size]
            if (pseudonym := "".join(letters)) not in self._taken:
                break
        self._taken.add(pseudonym)
        return pseudonym

    def replace_in(self, text: str) -> str:
        if self._lengths.keys().isdisjoint(_words(text)):
            return text
        name_ends = 0

        def replacement(match: re.Match[str]) -> str:
            nonlocal name_ends
            word, start = (match["word"] or "").lower(), match.start()
            for end in (start + length for length in self._lengths.get(word, ())):
                if text[start:end].lower() in self._names and not text[end : end + 1].isalnum():
                    name_ends = max(name_ends, end)
            is_replaced = word and start < name_ends and word not in PRODUCT_WORDS
            return _RUN.sub(self._in_the_same_case, match[0]) if is_replaced else match[0]

        return _WORD.sub(replacement, text)

    def _in_the_same_case(self, run: re.Match[str]) -> str:
        pseudonym = self._runs.get(run[0].lower(), run[0])
        return "".join(new.upper() if run[0][i : i + 1].isupper() else new for i, new in enumerate(pseudonym))
