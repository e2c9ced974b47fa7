"""What the diagnosing commands share: progress, printing and the exit status."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import typer

from doctor.cli.options import Format, Gate, Output
from doctor.model.finding import Severity
from doctor.model.report import Report

if TYPE_CHECKING:
    from doctor.engine.run import Run
    from doctor.session import Request


@contextmanager
def progress() -> Iterator["Callable[[Run], None] | None"]:
    """An observer that keeps one line on a terminal's stderr up to date."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:

        def show(run: "Run") -> None:
            waiting = [outcome.name for outcome in run.outcomes if not outcome.finished]
            done = f"{len(run.outcomes) - len(waiting)} of {len(run.outcomes)} checks done"
            status.update(Text(f"{done}; waiting for {waiting[0]}" if waiting else done))

        yield show


def run_with_progress(request: "Request", output: Output) -> Report:
    from doctor.live.loop import run_loop
    from doctor.session import Session

    with progress() as observer:
        session = Session(request, observer)
        if output.record:
            session.prepare_to_save(output.record)
        report = run_loop(session.diagnose(collect=bool(output.record)))
    if output.record:
        session.save(output.record)
    return report


def print_report(report: Report, output: Output, every_check: bool = False) -> None:
    if output.output is Format.JSON:
        from doctor.report.as_json import render_json

        sys.stdout.write(render_json(report))
        return
    from rich.console import Console

    from doctor.report.terminal import TerminalReport

    TerminalReport(Console(), report, output.verbose).print(every_check)


def exit_with(report: Report, gate: Gate) -> NoReturn:
    raise typer.Exit(report.exit_status(Severity(gate.fail_on), gate.allow_unknown))
