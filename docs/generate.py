"""Writes the pages that come from the code. Run it with `make docs`."""

import inspect
import json
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from types import ModuleType

import msgspec

from doctor import Pack, Problem, Report
from doctor.engine.pack import ENTRY_POINT_GROUP
from doctor.model.report import REPORT_SCHEMA
from doctor.report.as_markdown import code, inline, table

DOCS = Path(__file__).parent
PUBLIC = (
    "doctor",
    "doctor.karmada",
    "doctor.kube",
    "doctor.commands",
    "doctor.shell",
    "doctor.files",
    "doctor.testing",
)
_MEANINGS = {
    "__version__": "The doctor's release.",
    "HERE": "The machine that runs the doctor, as the vantage of a Quote.",
    "HOST": "The cluster behind --host-kubeconfig.",
    "MAIN": "The cluster behind --kubeconfig.",
    "Time": "The type of a timestamp field.",
    "IN_FLIGHT": "A change that is younger than this is not yet a fault.",
    "types": "The module with Kubernetes' own kinds, such as Deployment, Pod and Service.",
    "Argument": "Typer's, for a positional argument.",
    "Option": "Typer's, for a flag.",
}
"""Of the names that have no docstring of ours."""


def _problem(problem: Problem) -> Iterator[str]:
    yield f"### {problem.code}"
    yield f"Usually **{problem.severity}**. {inline(problem.why.replace('`', ''))}"
    if errors := [*problem.signatures, *problem.hints, *problem.symptoms]:
        beside = f", that count only beside {code(problem.context)}" if problem.context else ""
        yield f"Error messages, as regular expressions{beside}:"
        yield "\n".join(f"- {code(signature)}" for signature in errors)


def _reference(packs: list[Pack]) -> Iterator[str]:
    yield "# Problems"
    yield (
        "Every problem code and check of the built-in packs. `doctor explain CODE` prints the same, and "
        "`doctor explain 'TEXT'` finds the codes behind an error message. A code never changes once it is released."
    )
    yield "This page is generated from the declarations by `make docs`."
    for pack in packs:
        yield f"## The {pack.name} pack"
        rows = [
            [name, check.title.replace("`", ""), check.command or "check"]
            for name, check in sorted(pack.checks.items())
        ]
        yield table(["Check", "Holds when", "Command"], rows)
        for _, problem in sorted(pack.problems.items()):
            yield from _problem(problem)


def problem_reference() -> str:
    entries = distribution("fleet-doctor").entry_points.select(group=ENTRY_POINT_GROUP)
    return "\n\n".join(_reference(sorted((entry.load() for entry in entries), key=lambda pack: pack.name))) + "\n"


def report_schema() -> str:
    schema = msgspec.json.schema(Report)
    report = schema["$defs"]["Report"]
    report["description"] = "What `doctor -o json` writes. Later releases may add fields."
    report["properties"]["schema"] = {"const": REPORT_SCHEMA}
    report["required"] = ["schema", *report["required"]]
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "fleet-doctor report"}
    return json.dumps(head | schema, indent=2, sort_keys=True) + "\n"


def _names(module: ModuleType) -> Iterator[str]:
    yield f"## {module.__name__}"
    rows = []
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        own = value.__doc__ if inspect.isclass(value) or inspect.isfunction(value) else None
        assert name in _MEANINGS or (own and not own.startswith(f"{name}(")), f"{name} has no docstring"
        rows.append([name, " ".join(_MEANINGS.get(name, own or "").partition("\n\n")[0].replace("`", "").split())])
    yield table(["Name", "Meaning"], rows)


def api_reference() -> str:
    head = (
        "These names are public: a release changes one only with an upgrade step in the changelog. All others are "
        "private. [Writing your own checks](plugins.md) shows them in use. `make docs` generates this page."
    )
    parts = (part for name in PUBLIC for part in _names(import_module(name)))
    return "\n\n".join(["# The public API", head, *parts]) + "\n"


PAGES = {"api.md": api_reference, "problems.md": problem_reference, "report.schema.json": report_schema}

if __name__ == "__main__":
    for name, generate in PAGES.items():
        (DOCS / name).write_text(generate(), encoding="utf-8")
