"""Spares a server the requests that it has as good as refused already."""

from collections import Counter
from typing import NamedTuple

from doctor.evidence.failure import FailureKind, unavailable
from doctor.live.http import Response

MOST_REFUSED_GETS = 20


class Right(NamedTuple):
    verb: str
    collection: str
    name: str = ""
    """RBAC may allow a list that selects one name, and forbid the rest."""


class Denials:
    """Of one identity on one route. A role may name single objects, so one refused get says little about the next."""

    def __init__(self) -> None:
        self._refusals: Counter[Right] = Counter()
        self._latest: dict[Right, Response] = {}
        self._granted: set[Right] = set()

    def note(self, right: Right, response: Response) -> None:
        if response.status == 403:
            self._refusals[right] += 1
            self._latest[right] = response
        elif response.status in (200, 404):
            self._granted.add(right)

    def recall(self, right: Right) -> Response | None:
        """The refusal that a list would get again. Raises Unavailable for a get that is not worth sending."""
        if right in self._granted:
            return None
        if right.verb == "list":
            return self._latest.get(right)
        if self._refusals[right] >= MOST_REFUSED_GETS:
            detail = f"get in {right.collection}: not asked, after HTTP 403 for {MOST_REFUSED_GETS} other objects there"
            raise unavailable(FailureKind.FORBIDDEN, detail, 403)
        return None
