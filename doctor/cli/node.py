"""`doctor node` and `doctor node ask`"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer
from typer import Option

from doctor.cli.options import Format, Gate, Limits, Output, Targets, duration_option, with_groups
from doctor.cli.printing import exit_with, print_report
from doctor.cli.running import run_with_progress
from doctor.model.errors import BadInput
from doctor.model.status import Status
from doctor.text import clean, count

if TYPE_CHECKING:
    from doctor.model.report import Report
    from doctor.session import Request

NODE_CHECKS = "openyurt.node-*"

app = typer.Typer(rich_markup_mode=None)


@dataclass
class NodeFlags:
    root: Annotated[
        str | None, Option(metavar="DIR", help="An edge node's files: / on the node itself, or a copy of them.")
    ] = None
    cache_dir: Annotated[
        str | None, Option(metavar="DIR", help="YurtHub's cache alone, as a folder or a tar or zip archive.")
    ] = None
    hub_version: Annotated[
        str | None, Option(metavar="VERSION", help="Apply this release's rules, and not those of the one inferred.")
    ] = None
    outage: Annotated[float | None, duration_option(help="How long the node must last offline, such as 72h.")] = None

    def applied_to(self, request: "Request", default_root: str | None = None) -> "Request":
        from msgspec import structs

        from doctor.evidence.target import NodePlace

        if self.root is not None and self.cache_dir is not None:
            raise BadInput("give --root or --cache-dir, not both")
        given = self.root if self.cache_dir is None else self.cache_dir
        if given is not None and request.bundle:
            raise BadInput("--from replays the node in the bundle, and takes no --root or --cache-dir")
        if given == "":
            raise BadInput("--root or --cache-dir was given an empty path")
        path = given or (None if request.bundle else default_root)
        node = NodePlace(str(Path(path)), self.cache_dir is not None) if path else None
        options = structs.replace(request.options, node=node, hub_version=self.hub_version, outage_seconds=self.outage)
        return replace(request, options=options)


_Bundle = Annotated[Path | None, Option("--from", metavar="BUNDLE", help="Replay a node's bundle.")]


def _diagnose(request: "Request", output: Output) -> "Report":
    report = run_with_progress(request, output)
    if any(check.reason == "no node was given" for check in report.checks):
        raise BadInput(f"{request.bundle} holds no node: collect one with `doctor bundle --root /`")
    return report


@app.callback(invoke_without_command=True)
@with_groups
def node(
    invocation: typer.Context,
    flags: NodeFlags,
    limits: Limits,
    output: Output,
    gate: Gate,
    kubeconfig: Annotated[
        str | None, Option(metavar="FILE", help="Also compare the cache with this cluster. Not the kubelet's.")
    ] = None,
    context: Annotated[str | None, Option(metavar="NAME", help="The context to use in it.")] = None,
    bundle: _Bundle = None,
) -> None:
    """Predict whether an OpenYurt edge node survives going offline. Reads files only, by default this machine's.

    Exit status: 0 nothing found, 1 a finding at or above --fail-on, 2 unusable input, 3 a check is unknown.
    """
    if invocation.invoked_subcommand:
        if any(
            (source := invocation.get_parameter_source(name)) and source.name == "COMMANDLINE"
            for name in invocation.params
        ):
            raise BadInput(f"options go after `{invocation.invoked_subcommand}`")
        return
    limits.only = limits.only or [NODE_CHECKS]
    request = Targets(kubeconfig=kubeconfig, context=context, bundle=bundle).request(limits)
    report = _diagnose(flags.applied_to(request, "/"), output)
    print_report(report, output)
    exit_with(report, gate)


def _checked_path(path: str) -> str:
    try:
        urlsplit(path := path.strip())
    except ValueError:
        path = ""
    if not path.startswith(("/", "http://", "https://")) or path.startswith("//"):
        raise BadInput("PATH must be an API path, such as /api/v1/namespaces/default/configmaps")
    return path


def _print_answer(facts: dict[str, str], as_json: bool) -> None:
    numbers = {name: int(facts[name]) if facts[name] else None for name in ("status", "items")}
    if as_json:
        typed = {**numbers, "hub_starts": facts["hub_starts"] == "true"}
        print(json.dumps({"schema": 1, **{name: text or None for name, text in facts.items()}, **typed}, indent=2))
        return
    held = [facts["kind"], "" if numbers["items"] is None else f"with {count(numbers['items'], 'item')}"]
    rows = {
        "Answer": " ".join(filter(None, [facts["status"] or "none: the hub does not start", *held])),
        "Rule": f"{facts['rule']}: {facts['reason']}",
        "Hub": f"{facts['hub_version']}, {facts['hub_version_source']}",
    }
    for label, text in rows.items():
        print(f"{label:<8}{clean(text)}")


@app.command("ask")
@with_groups
def ask(
    path: Annotated[str, typer.Argument(metavar="PATH", help="The path and query of a GET, such as /api/v1/pods.")],
    user_agent: Annotated[str, Option(metavar="UA", help="The client's User-Agent, such as kubelet/v1.34.3.")],
    flags: NodeFlags,
    accept: Annotated[str, Option(metavar="TYPE", help="Its Accept header.")] = "application/json",
    output: Annotated[Format, Option("-o", "--output", case_sensitive=False, help="text or json.")] = Format.TEXT,
    bundle: _Bundle = None,
) -> None:
    """Say what YurtHub would answer after starting offline, and by which rule. No request is sent.

    Exit status: 0 once it has answered, whatever the answer; 2 unusable input; 3 a file that it needs is unreadable.
    """
    if output not in (Format.TEXT, Format.JSON):
        raise BadInput("`node ask` writes text or json")
    asked = {"path": _checked_path(path), "user_agent": user_agent.strip(), "accept": accept}
    request = Targets(bundle=bundle).request(Limits(only=["openyurt.node-ask"]), "node ask", **asked)
    report = _diagnose(flags.applied_to(request, "/"), Output())
    if not (view := next((view for view in report.views if view.name == "answer"), None)):
        reasons = [check.reason for check in report.checks if check.status is Status.UNKNOWN]
        typer.echo(clean(f"doctor: the answer is unknown: {'; '.join(reasons)}"), err=True)
        raise typer.Exit(3)
    _print_answer({row.key: row.cells["Value"].text for row in view.rows}, output is Format.JSON)
