"""`doctor tui`, which is also what `doctor` alone does on a terminal."""

from collections.abc import Sequence
from typing import Annotated

import typer

from doctor.cli.flags.durations import duration_option
from doctor.cli.flags.gate import BaselineGate
from doctor.cli.flags.groups import with_groups
from doctor.cli.flags.namespace import Workloads
from doctor.cli.flags.shared import Limits, Targets
from doctor.cli.screen import has_terminal, open_app
from doctor.model.errors import BadInput

_VERDICT_FLAGS = {"--fail-on", "--allow-unknown", "--no-allow-unknown", "--baseline"}
_REPORT = ["check", "--as-recorded"]


@with_groups
def tui(
    targets: Targets,
    limits: Limits,
    gate: BaselineGate,
    workloads: Workloads,
    watch: Annotated[bool, typer.Option("--watch", help="Keep running, and mark what is new and fixed.")] = False,
    interval: Annotated[float, duration_option(help="The longest pause between runs while watching.")] = 10,
) -> None:
    """Explore the causes, the fleet and the checks on a terminal, and watch them change."""
    if watch and targets.bundle:
        raise BadInput("--watch needs live clusters: what --from replays never changes")
    open_app(limits.applied_to(workloads.applied_to(targets.request())), gate, watch=watch, interval=interval)


def default_command(app: typer.Typer, arguments: Sequence[str]) -> list[str]:
    """The TUI on a terminal, unless a flag asks for a report or an exit status."""
    given = {word.partition("=")[0] for word in arguments if word.startswith("-")}
    if "--watch" in given:
        return ["tui"]
    if not has_terminal():
        return _REPORT
    command = getattr(typer.main.get_command(app), "commands")["tui"]  # noqa: B009
    known = {flag for parameter in command.params for flag in parameter.opts}
    return ["tui"] if given <= known - _VERDICT_FLAGS else _REPORT
