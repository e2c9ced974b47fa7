"""`doctor why`"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from doctor.cli.namespace import Namespace, namespace_argument
from doctor.cli.options import Gate, Limits, Output, Targets, with_groups
from doctor.cli.printing import exit_with, print_report
from doctor.cli.running import run_with_progress
from doctor.engine.focus import focus, may_have_outside_causes
from doctor.model.errors import BadInput
from doctor.model.report import Report

if TYPE_CHECKING:
    from doctor.engine.run import Run
    from doctor.engine.selection import Selection
    from doctor.session import Request

CHECK = "karmada.why"
_ABOUT_OTHER_WORKLOADS = "karmada.workloads-propagate"
_LONGEST_NAME = 253


@with_groups
def why(
    workload: Annotated[
        list[str], typer.Argument(metavar="KIND/NAME", help="As in kubectl: deploy/web, or deploy web.")
    ],
    targets: Targets,
    limits: Limits,
    output: Output,
    gate: Gate,
    namespace: Namespace = None,
) -> None:
    """Follow one workload from its template to its members, and name the first broken step.

    With --cluster, it says why the workload is, or is not, on that member.
    """
    kind, _, name = "/".join(word.strip() for word in workload).partition("/")
    is_name = name not in ("", ".", "..") and "/" not in name and name.isprintable()
    if not (kind and is_name) or max(len(kind), len(name)) > _LONGEST_NAME:
        raise BadInput("name one object as KIND/NAME, such as deployment/web, and its namespace with -n")
    request = targets.request(limits, kind=kind, name=name, **namespace_argument(namespace))
    request = replace(request, selection=why_selection(request.selection))
    report = run_with_progress(request, output, _in_full if output.record else _as_far_as_needed)
    print_report(report, output)
    exit_with(report, gate)


def why_selection(chosen: "Selection") -> "Selection":
    return replace(chosen, command="why", skip=[*chosen.skip, _ABOUT_OTHER_WORKLOADS], require=[*chosen.require, CHECK])


def _in_full(run: "Callable[[Request], Run]", request: "Request") -> Report:
    return focus(run(request).report(), CHECK)


def _as_far_as_needed(run: "Callable[[Request], Run]", request: "Request") -> Report:
    """The control plane and the members are examined only when the workload's own path points to them."""
    started = time.monotonic()
    alone = run(replace(request, selection=replace(request.selection, only=[CHECK])))
    if not any(map(may_have_outside_causes, alone.outcomes)):
        return alone.report()
    left = max(request.timeout - (time.monotonic() - started), request.probe_timeout)
    return _in_full(run, replace(request, timeout=left))
