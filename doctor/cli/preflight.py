"""`doctor preflight join` and `register`. They take karmadactl's own arguments, with karmadactl's meaning."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from doctor.cli.access import CONNECTION_CHECKS, KARMADA_CONNECTION_CHECKS, impersonation
from doctor.cli.go_flags import GoFlagsCommand
from doctor.cli.options import Gate, Limits, Output, with_groups
from doctor.cli.printing import exit_with, print_report
from doctor.cli.running import run_with_progress
from doctor.model.errors import BadInput

if TYPE_CHECKING:
    from doctor.evidence.joining import Joining

_TOKEN = re.compile(r"[a-z0-9]{6}\.[a-z0-9]{16}")


def _text(help: str, *names: str, metavar: str = "NAME", **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, **more)


_COPIED = "Copied to the printed command."


class _Command(GoFlagsCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A token in the wrong place would be quoted in an error, or kept in the report as a name."""
        for before, word in zip(["", *args], args, strict=False):
            is_in_place = before == "--token" or word.startswith("--token=")
            if not is_in_place and any(map(_TOKEN.fullmatch, re.split(r"[=,\s]", word))):
                raise BadInput("an argument looks like a bootstrap token; only `register` takes one, after --token")
        return super().parse_args(ctx, args)


@dataclass
class Member:
    cluster_namespace: Annotated[str | None, _text("Where the member's Secrets are kept (karmada-cluster).")] = None
    cluster_provider: Annotated[str | None, _text(_COPIED)] = None
    cluster_region: Annotated[str | None, _text(_COPIED)] = None
    cluster_zones: Annotated[list[str] | None, _text(_COPIED)] = None
    dry_run: Annotated[bool, Option("--dry-run", help=_COPIED)] = False


@dataclass
class Push:
    karmada_as: Annotated[str | None, _text("The user to act as in Karmada.", metavar="USER")] = None
    karmada_as_group: Annotated[list[str] | None, _text("A group of that user. Repeatable.", metavar="GROUP")] = None
    karmada_as_uid: Annotated[str | None, _text(_COPIED, metavar="UID")] = None


@dataclass
class Pull:
    namespace: Annotated[str | None, _text("The agent's, in the member (karmada-system).", "-n", "--namespace")] = None
    discovery_token_unsafe_skip_ca_verification: Annotated[
        bool, Option("--discovery-token-unsafe-skip-ca-verification", help="Do without a CA hash.")
    ] = False
    proxy_server_address: Annotated[str | None, _text("Through which Karmada dials the member.", metavar="URL")] = None
    discovery_timeout: Annotated[str | None, _text(_COPIED, metavar="DURATION")] = None
    enable_cert_rotation: Annotated[bool, Option("--enable-cert-rotation", help=_COPIED)] = False
    cert_expiration_seconds: Annotated[int | None, _text(_COPIED, metavar="N")] = None
    karmada_agent_image: Annotated[str | None, _text(_COPIED, metavar="IMAGE")] = None
    karmada_agent_replicas: Annotated[int | None, _text(_COPIED, metavar="N")] = None


@dataclass
class Sources:
    host_kubeconfig: Annotated[
        str | None, _text("Not karmadactl's: the cluster that runs Karmada's pods.", metavar="FILE")
    ] = None
    host_context: Annotated[str | None, _text("Not karmadactl's: the host's context.")] = None
    via_host: Annotated[bool, Option("--via-host", help="Not karmadactl's: reach Karmada through the host.")] = False
    instance: Annotated[str | None, _text("Not karmadactl's: one of several.", metavar="NAMESPACE[/NAME]")] = None
    bundle: Annotated[Path | None, _text("Replay what --record saved.", "--from", metavar="BUNDLE")] = None


def _flags(*groups: Any) -> str:
    """The flags that were given, as JSON pairs. A proxy's URL may hold a password."""
    from doctor.evidence.scrub import Scrubber

    scrub, pairs = Scrubber(), []
    for name, given in (item for group in groups for item in asdict(group).items()):
        values = given if isinstance(given, list) else [] if given is None or given is False else [given]
        if name.endswith("namespace") and values and not re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", given):
            raise BadInput(f"--{name.replace('_', '-')} {scrub(given)!r}: not the name of a namespace")
        pairs += [(name.replace("_", "-"), "true" if value is True else scrub(str(value))) for value in values]
    return json.dumps(pairs)


def _run(
    verb: str,
    joining: "Joining",
    karmada: tuple[str | None, str | None],
    arguments: dict[str, str],
    sources: Sources,
    limits: Limits,
    output: Output,
    gate: Gate,
) -> None:
    from doctor.evidence.target import Options

    if sources.bundle and (joining.kubeconfig or joining.context or joining.ca_hashes):
        raise BadInput("--from replays the clusters in the bundle, and takes no kubeconfig, context or CA hash")
    limits.only = limits.only or (KARMADA_CONNECTION_CHECKS if verb == "join" else CONNECTION_CHECKS)
    request = limits.request(
        f"preflight {verb}",
        kubeconfig=karmada[0],
        context=karmada[1],
        joining=joining,
        options=Options(arguments=arguments, instance=sources.instance),
        **{name: value for name, value in asdict(sources).items() if name != "instance"},
    )
    report = run_with_progress(request, output)
    print_report(report, output)
    exit_with(report, gate)


@with_groups
def join(
    name: Annotated[str, Argument(metavar="NAME", help="The name that the member is to have.")],
    member: Member,
    push: Push,
    sources: Sources,
    limits: Limits,
    output: Output,
    gate: Gate,
    kubeconfig: Annotated[str | None, _text("Karmada's kubeconfig.", metavar="FILE")] = None,
    karmada_context: Annotated[str | None, _text("Karmada's context.")] = None,
    cluster_kubeconfig: Annotated[str | None, _text("The member's kubeconfig.", metavar="FILE")] = None,
    cluster_context: Annotated[str | None, _text("The member's context.")] = None,
) -> None:
    """Test each hop of `karmadactl join`, which adds a Push member. Changes nothing."""
    from doctor.evidence.joining import Joining

    if not name:
        raise BadInput("the member's name is empty")
    impersonation("--karmada-as", push.karmada_as or "", push.karmada_as_group)
    joining = Joining(kubeconfig=cluster_kubeconfig, context=cluster_context)
    arguments = {"name": name, "flags": _flags(member, push)}
    _run("join", joining, (kubeconfig, karmada_context), arguments, sources, limits, output, gate)


def _checked_token(token: str) -> str:
    if not token:
        raise BadInput("give the bootstrap token as --token, or in KARMADA_TOKEN")
    if not _TOKEN.fullmatch(token):
        is_padded = _TOKEN.fullmatch(token.strip().strip("\ufeff"))
        cause = "has a space, a line break or a byte order mark around it" if is_padded else "is not one"
        raise BadInput(f"the token {cause}: karmadactl takes 6 and 16 lower-case letters or digits, with a dot between")
    return token


@with_groups
def register(
    endpoint: Annotated[str, Argument(metavar="HOST:PORT", help="The address of karmada-apiserver.")],
    member: Member,
    pull: Pull,
    sources: Sources,
    limits: Limits,
    output: Output,
    gate: Gate,
    token: Annotated[
        str, _text("The bootstrap token. It is never shown.", metavar="TEXT", envvar="KARMADA_TOKEN")
    ] = "",
    discovery_token_ca_cert_hash: Annotated[list[str] | None, _text("Of Karmada's CA.", metavar="sha256:HEX")] = None,
    cluster_name: Annotated[str, _text("By default, the cluster of the member's current-context.")] = "",
    kubeconfig: Annotated[str | None, _text("The member's kubeconfig.", metavar="FILE")] = None,
    context: Annotated[str | None, _text("The member's context.")] = None,
    karmada_kubeconfig: Annotated[
        str | None, _text("Not karmadactl's: Karmada's, to test the name, the ID and the controllers.", metavar="FILE")
    ] = None,
    karmada_context: Annotated[str | None, _text("Not karmadactl's: Karmada's context.")] = None,
) -> None:
    """Test each hop of `karmadactl register`, which adds a Pull member. Changes nothing."""
    from doctor.evidence.joining import Joining

    if not endpoint or re.search(r"[@?#\s]", endpoint):
        raise BadInput("the address is not HOST:PORT: it is empty, or holds a login, a query or a space")
    joining = Joining(
        kubeconfig=kubeconfig,
        context=context,
        endpoint=endpoint,
        token="" if sources.bundle else _checked_token(token),
        ca_hashes=tuple(pin for pins in discovery_token_ca_cert_hash or () for pin in pins.split(",") if pins),
    )
    arguments = {"name": cluster_name, "endpoint": endpoint, "flags": _flags(member, pull)}
    _run("register", joining, (karmada_kubeconfig, karmada_context), arguments, sources, limits, output, gate)


app = typer.Typer(
    help="Test whether a cluster will be able to join, before anything is changed.", rich_markup_mode=None
)
app.command("join", cls=_Command)(join)
app.command("register", cls=_Command)(register)
