"""When each certificate of the `certificates` view expires."""

from contextlib import suppress
from datetime import UTC, datetime

from doctor.model.report import Report
from doctor.model.view import Row


def expiries(report: Report) -> list[tuple[datetime, Row]]:
    """Soonest first. A date without a time counts from the start of that day."""
    dated = []
    for row in (row for view in report.views if view.name == "certificates" for row in view.rows):
        with suppress(KeyError, ValueError):
            moment = datetime.fromisoformat(row.cells["Expires"].text)
            dated.append((moment.replace(tzinfo=moment.tzinfo or UTC), row))
    return sorted(dated, key=lambda pair: pair[0])
