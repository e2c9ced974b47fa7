"""Runs a diagnosis for a command, with progress, `--wait` and `--record`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from doctor.cli.options import Output
from doctor.cli.screen import open_app
from doctor.model.errors import BadInput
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

    status = Console(stderr=True).status("")

    def show(run: "Run") -> None:
        waiting = run.unfinished.values()
        done = f"{len(run.outcomes) - len(waiting)} of {len(run.outcomes)} checks done"
        status.update(Text(f"{done}; waiting for {next(iter(waiting)).name}" if waiting else done))
        # Not earlier, since it would draw over a credential plugin's prompt.
        status.start()

    try:
        yield show
    finally:
        status.stop()


def run_with_progress(
    request: "Request",
    output: Output,
    steer: "Callable[[Callable[[Request], Run], Request], Report] | None" = None,
    as_recorded: bool = False,
) -> Report:
    """The report as the command's gate judges it, after as many runs as `--wait` allows.

    `steer` makes one report from the runs of its choice. With `as_recorded`, a bundle gives the answer of the
    command that recorded it.
    """
    from doctor.cli.recorded_command import answer_of, session_as_recorded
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
            latest = (session_as_recorded if as_recorded else Session)(wanted, observer=observer, catalog=catalog)
            run_loop(latest.diagnose(collect=bool(output.record), prompts=True))
        if output.verbose and latest.live:
            print(latest.live.traffic, file=sys.stderr)
        return latest.run

    def diagnose() -> Report:
        if steer:
            return gate.judge(steer(run, request))
        run(request)
        return gate.judge(answer_of(latest))

    report = wait_for_health(diagnose, gate.wait) if gate.wait else diagnose()
    if output.record:
        latest.save(output.record)
    return report


def _usual_kubeconfigs() -> list[str]:
    return [*os.environ.get("KUBECONFIG", "").split(os.pathsep), "~/.kube/config"]
