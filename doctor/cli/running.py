"""What the diagnosing commands share: progress, printing and the exit status."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

import typer

from doctor.cli.destinations import Format, write_whole
from doctor.cli.gate import Thresholds
from doctor.cli.options import Output
from doctor.cli.screen import open_app
from doctor.model.errors import BadInput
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


def run_with_progress(
    request: "Request", output: Output, steer: "Callable[[Callable[[Request], Run], Request], Report] | None" = None
) -> Report:
    """The report as the command's gate judges it, after as many runs as `--wait` allows.

    `steer` makes one report from the runs of its choice.
    """
    from doctor.cli.waiting import wait_for_health
    from doctor.engine.plugins import load_catalog
    from doctor.live.loop import run_loop
    from doctor.session import Session

    if output.tui:
        if output.formats or output.record or output.gate.wait:
            raise BadInput("--tui takes no -o, --record or --wait; it saves and watches by its own keys")
        open_app(request, output.gate)
    gate, catalog = output.gate, load_catalog(request.plugins)
    if gate.wait and request.bundle:
        raise BadInput("--wait needs live clusters: what --from replays never changes")
    members = (pair.partition("=")[2] for pair in request.members)
    kubeconfigs = [request.kubeconfig, request.host_kubeconfig, *members, *_usual_kubeconfigs()]
    output.destinations.spare([*kubeconfigs, request.bundle, output.record, *request.plugins, *gate.inputs])
    gate.prepare(catalog)
    if output.record:
        Session.prepare_to_save(output.record)
    latest: Session

    def run(wanted: "Request") -> "Run":
        nonlocal latest
        # What a plugin prints must not end up inside a JSON report.
        with progress() as observer, redirect_stdout(sys.stderr):
            latest = Session(wanted, observer, catalog=catalog)
            run_loop(latest.diagnose(collect=bool(output.record)))
        return latest.run

    def diagnose() -> Report:
        return gate.judge(steer(run, request) if steer else run(request).report())

    report = wait_for_health(diagnose, gate.wait) if gate.wait else diagnose()
    if output.record:
        latest.save(output.record)
    return report


def _usual_kubeconfigs() -> list[str]:
    return [*os.environ.get("KUBECONFIG", "").split(os.pathsep), "~/.kube/config"]


def rendered(report: Report, wanted: Format, verbose: bool = False, every_check: bool = False) -> str:
    from rich.console import Console

    from doctor.report.terminal import TerminalReport

    if wanted is not Format.TEXT:
        return str(getattr(import_module(f"doctor.report.as_{wanted}"), f"render_{wanted}")(report))
    page = io.StringIO()
    TerminalReport(Console(file=page, width=120, force_terminal=False), report, verbose).print(every_check)
    return page.getvalue()


def print_report(report: Report, output: Output, every_check: bool = False) -> None:
    """Writes every format that was asked for. A file that cannot be written costs none of the others."""
    from rich.console import Console

    from doctor.report.terminal import TerminalReport

    failures = []
    for path, wanted in output.destinations.files.items():
        try:
            write_whole(path, rendered(report, wanted, output.verbose, every_check))
        except BadInput as error:
            failures.append(str(error))
    if output.output is Format.TEXT:
        TerminalReport(Console(), report, output.verbose).print(every_check)
    else:
        sys.stdout.write(rendered(report, output.output))
    if failures:
        raise BadInput("; ".join(failures))


def exit_with(report: Report, gate: Thresholds) -> NoReturn:
    raise typer.Exit(report.exit_status(Severity(gate.fail_on), gate.allow_unknown))
