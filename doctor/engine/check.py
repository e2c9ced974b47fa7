"""How checks and packs are declared."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, TypeVar, overload

from doctor.evidence.evidence import Evidence
from doctor.model.finding import Finding
from doctor.model.problem import Problem
from doctor.model.subject import HasSubject
from doctor.model.view import View

ItemT = TypeVar("ItemT", bound=HasSubject)
Items = Callable[[Evidence], Awaitable[Iterable[ItemT]]]
Results = AsyncIterator[Finding | View]


class Skip(Exception):
    """Raised by a check that does not apply, or that needs a target which was not given. Say which."""


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    """The healthy condition, from the first paragraph of the docstring."""
    run: Callable[..., Results]
    for_each: Items[Any] | None = None
    command: str | None = None
    """Only the command of this name runs it. Its arguments are in `see.options.arguments`."""


@overload
def check(run: Callable[[Evidence], Results], /) -> Check: ...
@overload
def check(*, command: str) -> Callable[[Callable[[Evidence], Results]], Check]: ...
@overload
def check(
    *, for_each: Items[ItemT], command: str | None = None
) -> Callable[[Callable[[ItemT, Evidence], Results]], Check]: ...
def check(run: Any = None, /, *, for_each: Any = None, command: str | None = None) -> Any:
    """Declares an async generator of findings as a check, run once or for each item that `for_each` returns."""

    def declare(function: Callable[..., Results]) -> Check:
        title = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
        return Check(function.__name__.replace("_", "-"), title, function, for_each, command)

    return declare(run) if run else declare


@dataclass(frozen=True, kw_only=True)
class Pack:
    """What a `doctor.checks` entry point names. Its checks and problems are those declared in `modules`."""

    name: str
    modules: Sequence[ModuleType]
    applies: Callable[[Evidence], Awaitable[object]] | None = None
    """Raises Skip when the pack does not apply, and Unavailable when that cannot be told."""
    safe_paths: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Per `plural.group`, the dotted paths whose strings hold no secret. Other strings of custom kinds are hidden."""
    identify: Callable[[Evidence], Awaitable[str | None]] | None = None
    """What the report should call the cluster behind `--kubeconfig`, when this pack can tell."""
    collect: Callable[[Evidence], Awaitable[object]] | None = None
    """Asks for what a bundle should hold beyond the evidence of today's checks."""

    def _declared(self) -> list[object]:
        return [value for module in self.modules for value in vars(module).values()]

    @property
    def checks(self) -> dict[str, Check]:
        """By full name, `pack.check`."""
        return {f"{self.name}.{value.name}": value for value in self._declared() if isinstance(value, Check)}

    @property
    def problems(self) -> dict[str, Problem]:
        return {value.code: value for value in self._declared() if isinstance(value, Problem)}
