"""Flags that several commands share. A command names a group of them as one parameter."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

if TYPE_CHECKING:
    from doctor.session import Request

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "": 1}
_DURATION_PART = r"(\d+(?:\.\d+)?)(ms|s|m|h|d|$)"


def parse_duration(text: str | float) -> float:
    """Seconds, from `90`, `1m30s` or `72h`."""
    spelling = str(text).lower().replace(" ", "")
    parts = re.findall(_DURATION_PART, spelling)
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if "".join(map("".join, parts)) != spelling or not 0 < seconds < 1e9:
        raise typer.BadParameter(f"{text!r} is not a duration above zero, such as 30s, 2m or 1h30m")
    return seconds


def duration_option(*names: str, help: str) -> Any:
    return Option(*names, parser=parse_duration, metavar="DURATION", help=help)


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class FailOn(StrEnum):
    WARN = "warn"
    FAIL = "fail"


@dataclass
class Targets:
    kubeconfig: Annotated[
        str | None, Option(metavar="FILE", help="As in kubectl; normally the Karmada API's kubeconfig.")
    ] = None
    context: Annotated[str | None, Option(metavar="NAME", help="The context to use in it.")] = None
    host_kubeconfig: Annotated[
        str | None, Option(metavar="FILE", help="The kubeconfig of the cluster that runs Karmada's pods.")
    ] = None
    host_context: Annotated[
        str | None, Option(metavar="NAME", help="The host's context, in --host-kubeconfig or else in --kubeconfig.")
    ] = None
    member: Annotated[
        list[str] | None, Option(metavar="NAME=KUBECONFIG", help="A way into that member. Repeatable.")
    ] = None
    member_context: Annotated[
        list[str] | None, Option(metavar="NAME=CONTEXT", help="Its context, in that file or else in --kubeconfig.")
    ] = None
    cluster: Annotated[list[str] | None, Option(metavar="NAME", help="Look only at this member. Repeatable.")] = None
    external_address: Annotated[
        str | None, Option(metavar="HOST[:PORT]", help="The address at which remote members dial Karmada.")
    ] = None
    no_stored_credentials: Annotated[
        bool, Option("--no-stored-credentials", help="Never log in with a credential found in a Secret.")
    ] = False
    bundle: Annotated[
        Path | None, Option("--from", metavar="BUNDLE", help="Replay a bundle in place of live clusters.")
    ] = None

    def request(self, limits: "Limits", command: str | None = None, **arguments: str) -> "Request":
        """`command` adds that command's own checks, which read `arguments`."""
        from doctor.evidence.target import Options

        return limits.request(
            command,
            kubeconfig=self.kubeconfig,
            context=self.context,
            host_kubeconfig=self.host_kubeconfig,
            host_context=self.host_context,
            members=self.member or (),
            member_contexts=self.member_context or (),
            bundle=self.bundle,
            options=Options(
                external_address=self.external_address,
                stored_credentials=not self.no_stored_credentials,
                clusters=tuple(name.strip().lower() for names in self.cluster or () for name in names.split(",")),
                arguments=arguments,
            ),
        )


@dataclass
class Limits:
    only: Annotated[list[str] | None, Option(metavar="GLOB", help="Run only these checks. Repeatable.")] = None
    skip: Annotated[list[str] | None, Option(metavar="GLOB", help="Leave out these checks. Repeatable.")] = None
    require: Annotated[list[str] | None, Option(metavar="GLOB", help="These checks may not be skipped.")] = None
    timeout: Annotated[float, duration_option(help="For the whole run, in seconds or as 2m.")] = 60
    probe_timeout: Annotated[float, duration_option(help="For one connection or answer.")] = 5

    def request(self, command: str | None = None, **targets: Any) -> "Request":
        from doctor.engine.selection import Selection
        from doctor.session import Request

        selection = Selection(self.only or (), self.skip or (), self.require or (), command)
        return Request(selection=selection, timeout=self.timeout, probe_timeout=self.probe_timeout, **targets)


@dataclass
class Output:
    output: Annotated[Format, Option("-o", "--output", case_sensitive=False, help="The report's format.")] = Format.TEXT
    verbose: Annotated[bool, Option("-v", "--verbose", help="Show every check and all evidence.")] = False
    record: Annotated[
        Path | None, Option(metavar="FILE", help="Also save this run as a bundle, which --from replays.")
    ] = None


@dataclass
class Gate:
    fail_on: Annotated[FailOn, Option(case_sensitive=False, help="The severity that makes the exit status 1.")] = (
        FailOn.FAIL
    )
    allow_unknown: Annotated[bool, Option("--allow-unknown", help="Exit 0 even when a check is unknown.")] = False


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of each dataclass parameter as flags, and hands the command the filled dataclass."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [field for name, p in parameters.items() for field in (fields[name].values() if name in groups else [p])]

    @wraps(command)
    def flattened(**given: Any) -> None:
        filled = {name: group(**{field: given.pop(field) for field in fields[name]}) for name, group in groups.items()}
        command(**given, **filled)

    flattened.__dict__["__signature__"] = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    flattened.__annotations__ = {p.name: p.annotation for p in flat}
    return flattened
