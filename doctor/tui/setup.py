"""What the command line hands to the app."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from doctor.demo import Case
from doctor.model.report import Report
from doctor.session import Request, Session


@dataclass(frozen=True, kw_only=True)
class Setup:
    request: Request
    save_report: Callable[[Report, Path], None]
    start: Callable[[Request], Session] = Session.as_recorded
    judge: Callable[[Report], Report] = lambda report: report
    """Marks what the settings excuse."""
    watch: bool = False
    interval: float = 10
    cases: Sequence[Case] = ()
    """The recordings of the demo."""
    asks_for_case: bool = False


def pause_after(run: float, interval: float) -> float:
    """A fault that a run has just missed waits for that run, the pause, and the next run, which has more to read.

    Quick runs fit all three into the interval. Slower ones cannot, and get the whole interval as their rest.
    """
    shortest = interval / 5
    return max(interval - 2.5 * run, shortest) if 2 * run + shortest <= interval else interval
