"""The error for input that a run cannot start from."""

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
