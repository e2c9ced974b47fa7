"""The commands, and what happens to errors."""

import sys
from typing import Annotated

import typer

from doctor.cli import (
    access,
    bundle,
    check,
    demo,
    diff,
    endpoint,
    explain,
    list_checks,
    manifest,
    merge,
    node,
    preflight,
    tui,
    why,
)
from doctor.model.errors import BadInput
from doctor.text import clean
from doctor.version import __version__

app = typer.Typer(
    help="Tells what is broken in a Karmada fleet, why, and how to fix it. "
    "With no command, it runs `tui` on a terminal and `check` elsewhere.",
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,
    # Typer's own traceback shows local variables, and so credentials.
    pretty_exceptions_enable=False,
)
app.command("check")(check.check)
app.command("tui")(tui.tui)
app.command("access")(access.access)
app.add_typer(preflight.app, name="preflight")
app.command("why")(why.why)
app.command("endpoint")(endpoint.endpoint)
app.command("explain", context_settings={"ignore_unknown_options": True})(explain.explain)
app.add_typer(node.app, name="node")
app.command("bundle")(bundle.bundle)
app.command("diff")(diff.diff)
app.command("merge")(merge.merge)
app.add_typer(manifest.app, name="manifest")
app.command("list")(list_checks.list_checks)
app.command("demo")(demo.demo)

_OWN_OPTIONS = ("-h", "--help", "--version", "--install-completion", "--show-completion")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fleet-doctor {__version__}")
        raise typer.Exit


@app.callback()
def _own_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def run_app() -> int:
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in _OWN_OPTIONS):
        arguments = [tui.default_command(app, arguments), *arguments]
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")
    try:
        app(arguments)
    except BadInput as error:
        print(f"doctor: {clean(str(error))}", file=sys.stderr)
        return 2
    return 0
