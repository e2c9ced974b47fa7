"""Reads a problem's declaration from a pack's source, since importing every pack takes longer than the rest."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from doctor.engine import ENTRY_POINT_GROUP
from doctor.model.finding import Severity
from doctor.model.problem import Problem


def declared_problem(code: str) -> Problem | None:
    """Without its signatures. None unless just one declaration has the code, and spells out what is shown of it."""
    literal = f'"{code}"'.encode(errors="replace")
    with suppress(OSError, ImportError, SyntaxError, ValueError, KeyError):
        sources = (source for file in _source_files() if literal in (source := file.read_bytes()))
        [call] = (call for source in sources if b"Problem(" in source for call in _declarations(source, code))
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        if None not in given:
            severity = Severity[ast.unparse(given["severity"]).removeprefix("Severity.")]
            texts = {name: ast.literal_eval(given[name]) for name in ("why", "confirm") if name in given}
            return Problem(code, severity=severity, why=texts.pop("why"), **texts)
    return None


def _source_files() -> Iterator[Path]:
    for package in {entry.module.partition(".")[0] for entry in entry_points(group=ENTRY_POINT_GROUP)}:
        spec = find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            yield from Path(folder).rglob("*.py")


def _declarations(source: bytes, code: str) -> Iterator[ast.Call]:
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign(value=ast.Call(ast.Name("Problem"), [ast.Constant(first)]) as call) if first == code:
                yield call
