"""`doctor endpoint`"""

from typing import Annotated

import typer

from doctor.cli.options import Gate, Limits, Output, with_groups
from doctor.cli.printing import exit_with, print_report
from doctor.cli.running import run_with_progress


@with_groups
def endpoint(
    url: Annotated[str, typer.Argument(metavar="URL", help="https://HOST[:PORT][/PATH], or just HOST[:PORT].")],
    limits: Limits,
    output: Output,
    gate: Gate,
    ca_file: Annotated[
        str | None, typer.Option(metavar="FILE", help="The CA to trust, in place of the system's roots.")
    ] = None,
) -> None:
    """Test DNS, TCP, TLS and HTTP for one address. Needs no kubeconfig, and sends no credential."""
    limits.only = limits.only or ["kubernetes.endpoint-*"]
    report = run_with_progress(limits.request(url=url, ca_file=ca_file), output)
    print_report(report, output, with_steps=True)
    exit_with(report, gate)
