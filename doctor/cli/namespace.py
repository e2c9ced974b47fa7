"""The -n flag of the commands that look at workloads."""

import re
from dataclasses import dataclass
from typing import Annotated

import typer

from doctor.cli.settings import Configured
from doctor.model.errors import BadInput

Namespace = Annotated[str | None, typer.Option("-n", "--namespace", metavar="NAME", help="The workloads' namespace.")]


def namespace_argument(typed: str | None) -> dict[str, str]:
    if typed is None:
        return {}
    if not re.fullmatch(r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?", name := typed.strip().lower()):
        raise BadInput(f"-n {typed[:80]!r} is not the name of a namespace")
    return {"namespace": name}


@dataclass
class Workloads(Configured):
    """-n where it narrows a run over the whole fleet."""

    namespace: Annotated[
        str | None, typer.Option("-n", "--namespace", metavar="NAME", help="Look only at this namespace's workloads.")
    ] = None

    @property
    def arguments(self) -> dict[str, str]:
        return namespace_argument(self.namespace)
