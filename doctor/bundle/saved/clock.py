"""When a cluster's objects were saved. No output says so, and a file's own time may be that of a copy."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec import Raw

from doctor.evidence.recording import Recording
from doctor.kube.cluster import IN_FLIGHT
from doctor.kube.types import Lease, Pod

_PAST_MOMENT = re.compile(
    rb'"(?:creationTimestamp|last\w+Time|lastTimestamp|eventTime|renewTime|startedAt|finishedAt)":"(2[^"]+Z)"'
)


def _newest(items: Iterable[Raw]) -> datetime | None:
    for stamp in sorted({stamp for item in items for stamp in _PAST_MOMENT.findall(item)}, reverse=True):
        with suppress(ValueError):
            return datetime.fromisoformat(stamp.decode()).replace(microsecond=0)
    return None


def moment_of_saving(recording: Recording, cluster: str, modified: float) -> datetime:
    saved = {key.resource: items.values() for key, items in recording.objects.items() if key.cluster == cluster}
    # Beside files that were saved later, a live Lease would look stale. Where pods run, their times matter more.
    if Pod.resource not in saved and (renewed := _newest(saved.get(Lease.resource, ()))):
        return renewed
    written = datetime.fromtimestamp(int(min(max(modified, 0), datetime.now(UTC).timestamp())), UTC)
    newest = _newest(item for items in saved.values() for item in items) or written
    # The newest change must not stay in flight for ever.
    latest = newest + IN_FLIGHT + timedelta(seconds=1)
    return written if newest <= written <= latest else latest
