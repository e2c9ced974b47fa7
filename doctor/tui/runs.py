"""Starts runs, and keeps what the screen shows of them."""

import time
from dataclasses import replace

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Static

from doctor.model.finding import Finding, Severity
from doctor.model.report import Report, Status
from doctor.model.subject import HOST
from doctor.model.view import WORKLOADS_VIEW
from doctor.report.compare import compare
from doctor.session import Request, Session
from doctor.text import clean, count, shorten, timestamp
from doctor.tui import requests
from doctor.tui.bars import StatusBar
from doctor.tui.browser import Browser
from doctor.tui.diagnosis import Diagnosis, Failed, Finished, Progressed, error_text
from doctor.tui.history import History
from doctor.tui.pages import TIMELINE
from doctor.tui.pages.board import Board
from doctor.tui.pages.details import marked
from doctor.tui.pages.page import plain
from doctor.tui.setup import Setup, pause_after


def _contexts(report: Report) -> str:
    names = [shorten(target.context, 24) for target in report.targets[:2]]
    if (pairing := report.pairing) and pairing.label:
        main = [shorten(it.context, 24) for it in report.targets if it.cluster != HOST and pairing.how != "via-host"]
        names = [*main[:1], shorten(pairing.label, 44)]
    return clean(" + ".join(names))


class Runs(Vertical):
    class Ended(Message):
        """The first run on these targets is over."""

        def __init__(self, outcome: Report | Exception) -> None:
            super().__init__()
            self.outcome = outcome

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.request, self.is_watching = setup.request, setup.watch
        self.diagnosis: Diagnosis | None = None
        self.browser, self.status, self.error = Browser(), StatusBar(), Static(id="error")
        self._setup, self._history = setup, History()
        self._is_fresh = self._is_first = True
        self._rechecked: Finding | None = None
        self._progress, self._started_at = "", 0.0
        self._is_asked = self.has_finished_once = False
        self._next_run: Timer | None = None
        self._listing: Diagnosis | None = None
        self._are_changes_stale = True

    def compose(self) -> ComposeResult:
        yield self.status
        yield self.error
        yield self.browser

    def on_mount(self) -> None:
        self.error.display = False
        self._show_status()

    def on_resize(self) -> None:
        self._show_status()

    def on_unmount(self) -> None:
        self._stop_listing()
        self._stop(wait=2)

    @property
    def session(self) -> Session | None:
        return self.browser.session

    @property
    def report(self) -> Report | None:
        """That of the last whole run."""
        board = self.browser.board
        return board.report if board and board.is_final else None

    def open(self, request: Request) -> None:
        """Turns to other targets. The last results stay up until the first of theirs arrive."""
        self._start(request, fresh=True)

    def run_again(self, request: Request | None = None) -> None:
        """A report that is being replaced stays up, since half of the next would show symptoms as causes."""
        self._start(request or self.request, fresh=not self.report)

    def ask(self, request: Request) -> None:
        """Runs again with another question, and turns to its answer."""
        self.run_again(request)
        self._is_asked = True

    def recheck(self, finding: Finding) -> None:
        checks = self.report.checks if self.report else []
        if not (names := sorted({check.name for check in checks if finding.id in check.findings})):
            self.run_again()
            return
        self._start(replace(self.request, selection=replace(self.request.selection, only=names)), rechecked=finding)

    def toggle_watch(self) -> None:
        self.is_watching = not self.is_watching
        if self.is_watching and not self.diagnosis:
            self.run_again()
        self._show_status()

    def clear_marks(self) -> None:
        self._history.clear_marks()
        if self.browser.board:
            self.browser.show(self.browser.board)
        self._show_status()

    def _stop(self, wait: float = 0) -> None:
        if self._next_run:
            self._next_run.stop()
        if self.diagnosis:
            self.diagnosis.stop(wait)
        self.diagnosis = None

    def _start(
        self, request: Request, fresh: bool = False, rechecked: Finding | None = None, is_routine: bool = False
    ) -> None:
        request = request.followed() if self.is_watching else request
        self._stop()
        self._started_at = time.monotonic()
        self._is_fresh = self._is_first = fresh
        self._rechecked, self._progress, self._is_asked = rechecked, "", False
        request = replace(request, views=() if rechecked else (WORKLOADS_VIEW,), is_routine=is_routine)
        self.diagnosis = Diagnosis(
            request, self._setup.start, self.post_message, streams=fresh, judge=self._setup.judge
        )
        self._show_status()

    def _adopt(self, diagnosis: Diagnosis) -> None:
        self.request, self.error.display = diagnosis.request, False
        if self._is_fresh:
            self._is_fresh, self._history, self.browser.session = False, History(), None
            self._stop_listing()
            self.browser.show(None)

    @on(Progressed)
    def _progressed(self, news: Progressed) -> None:
        if news.diagnosis is self.diagnosis:
            self._progress = f"{news.done}/{news.total}"
            if news.report:
                self._adopt(news.diagnosis)
                self.browser.show(Board(news.report, is_final=False))
            self._show_status()

    @on(Finished)
    def _finished(self, news: Finished) -> None:
        if news.diagnosis is self._listing:
            self._show_changes(news.board.report)
        if news.diagnosis is not self.diagnosis:
            return
        board, report = news.board, news.board.report
        self._rest()
        if self._rechecked:
            self._tell_of_recheck(self._rechecked, report)
        else:
            self._adopt(news.diagnosis)
            self.browser.session, self.has_finished_once = news.session, True
            # A bundle may have brought its own command.
            self.request = replace(self.request, selection=news.session.request.selection)
            self._history.add(report)
            board.history, board.changes = self._history, self.browser.board.changes if self.browser.board else None
            self._are_changes_stale = True
            self.browser.show(board)
            self._list_changes()
            is_question = news.session.recording.options.arguments or self.request.url
            if self._is_asked or (self._is_first and is_question and self.browser.is_untouched):
                self.browser.show_answer()
            if self._is_first:
                self.post_message(self.Ended(report))
        self._show_status()

    @on(Failed)
    def _failed(self, news: Failed) -> None:
        if news.diagnosis is self._listing:
            self._show_changes(shorten(error_text(news.error), 200))
        if news.diagnosis is not self.diagnosis:
            return
        self._rest()
        kept = "\nThe results below are from before." if self.report else ""
        self.error.update(plain(f"✗ The run failed: {shorten(error_text(news.error), 200)}") + Text(kept))
        self.error.display = True
        if self._is_first:
            self.post_message(self.Ended(news.error))
        self._show_status()

    @on(Browser.Turned)
    def _list_changes(self) -> None:
        """They take requests of their own, so they are read only while the timeline is in sight."""
        if not (self.session and self.browser.title == TIMELINE and self._are_changes_stale) or self._listing:
            return
        self._are_changes_stale = False
        if command := self.session.catalog.commands.get("changes"):
            request = requests.asking(self.request, command)
            self._listing = Diagnosis(request, self._setup.start, self.post_message, streams=False, is_question=True)
        else:
            self._show_changes("no pack has the command `changes`")

    def _stop_listing(self) -> None:
        if self._listing:
            self._listing.stop()
        self._listing = None

    def _show_changes(self, changes: Report | str) -> None:
        self._listing = None
        if board := self.browser.board:
            board.changes = changes
            self.browser.show(board)

    def _rest(self) -> None:
        self.diagnosis, pause = None, pause_after(time.monotonic() - self._started_at, self._setup.interval)
        self._next_run = self.set_timer(pause, self._run_if_watching)

    def _run_if_watching(self) -> None:
        if self.is_watching:
            self._start(self.request, fresh=not self.report, is_routine=True)

    def _tell_of_recheck(self, finding: Finding, report: Report) -> None:
        """A few checks cannot place a finding among the causes, so only a whole run changes the screen."""
        if still := next((found for found in report.findings if found.id == finding.id), None):
            self.notify(clean(shorten(still.summary)), title="Still there", severity="warning", markup=False)
        elif self.report and finding in compare(self.report, report).fixed:
            self.notify("Running all checks again.", title="Fixed")
            self.run_again()
        else:
            self.notify("Its check could not finish. Running all checks again.", title="Unknown", severity="warning")
            self.run_again()

    def _show_status(self) -> None:
        report, board = self.report, self.browser.board
        if self.error.display and not self.diagnosis:
            left = marked(Status.UNKNOWN, "No current results.", "bold")
        elif board and report:
            left = marked(*board.verdict, "bold") + Text(self._changes(report))
        elif self.diagnosis:
            left = Text("Checking: causes may still change.", "bold")
        else:
            left = Text("fleet-doctor", "bold")
        state = ["watching"] * self.is_watching
        if board and board.report.recording:
            left = Text.assemble((" RECORDING ", "bold reverse"), " ", left)
            state.append(clean(shorten(board.report.recording.removesuffix(".tar.gz"), 34)))
        elif board:
            state.insert(0, _contexts(board.report))
        if (session := self.browser.session) and session.run.carrying and (age := session.run.carrying.age):
            state.append(f"members probed {age:.0f} s earlier")
        if self.diagnosis:
            state.append(f"checking {self._progress}".strip())
        elif report and not report.recording:
            state.append(timestamp(report.observed_at).partition(" ")[2])
        least = 0 if report and report.recording and not self.diagnosis else 1
        while len(state) > least and left.cell_len + len(" · ".join(state)) >= self.app.size.width:
            state.pop(0)
        self.status.show(left, Text(" · ".join(filter(None, state))))

    def _changes(self, report: Report) -> str:
        faults = (finding for finding in report.findings if finding.severity is not Severity.INFO)
        new = sum(finding.id in self._history.new for finding in faults)
        fixed = sum(bool(gone.fixed_at) for gone in self._history.gone.values())
        unfinished = [check for check in report.checks if check.status is Status.UNKNOWN]
        blocked = sum(bool(check.blocked_by) for check in unfinished)
        unknown = len(unfinished) - blocked
        parts = [
            new and f"{new} new",
            fixed and f"{fixed} fixed",
            blocked and f"{count(blocked, 'check')} blocked",
            unknown and f"{count(unknown, 'check')} unknown",
        ]
        return f" {', '.join(part for part in parts if part)}"
