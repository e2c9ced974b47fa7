"""The error for input that a run cannot start from."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(Exception):
    """Unusable input or wrong usage. The message is one line that names the cause and holds no credential."""


class NoKubeconfig(BadInput):
    """Nothing was named, and none of the usual places has a kubeconfig."""


class NoSuchContext(BadInput):
    """The named context is not in the kubeconfig."""


def nearest(name: str, known: Iterable[str], most: int = 3) -> list[str]:
    """The known names that `name` is likely a misspelling of, best first."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    return [by_lower_case[match] for match in get_close_matches(name.lower(), by_lower_case, most, cutoff=0.5)]


def pasting_hint(text: str, line: int) -> str | None:
    """What a chat or a word processor put into a text whose parser stopped at `line`, counted from 1."""
    # A parser of YAML notices a broken key only on the next line.
    for suspect in reversed(text.split("\n")[max(line - 2, 0) : line]):
        if suspect.startswith("```"):
            return "remove the ``` lines of Markdown around it"
        if odd := re.search("[\xa0\u200b\u2018\u2019\u201c\u201d]", suspect):
            return f"replace the {unicodedata.name(odd[0]).lower()} there"
    return None
