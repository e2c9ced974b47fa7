"""`doctor check`"""

import sys
from typing import Annotated

import typer

from doctor.cli.demo import demo_request
from doctor.cli.namespace import Namespace, namespace_argument
from doctor.cli.options import Gate, Limits, Output, Targets, with_groups
from doctor.cli.running import exit_with, print_report, run_with_progress
from doctor.model.errors import NoKubeconfig


@with_groups
def check(
    targets: Targets,
    limits: Limits,
    output: Output,
    gate: Gate,
    namespace: Namespace = None,
    or_demo: Annotated[bool, typer.Option("--or-demo", hidden=True, help="For `make run`.")] = False,
) -> None:
    """Diagnose the given clusters once, and report the root causes first.

    Exit status: 0 nothing found, 1 a finding at or above --fail-on, 2 unusable input, 3 a check is unknown.
    """
    try:
        report = run_with_progress(targets.request(limits, **namespace_argument(namespace)), output)
    except NoKubeconfig:
        if not or_demo:
            raise
        print("There is no kubeconfig here, so this is a recording of a broken fleet.\n", file=sys.stderr)
        report = run_with_progress(demo_request(), output)
    print_report(report, output)
    exit_with(report, gate)
