"""Writes the pages that come from the code. Run it with `make docs`."""

import json
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

import msgspec

from doctor import Pack, Problem, Report
from doctor.engine.plugins import ENTRY_POINT_GROUP
from doctor.model.report import REPORT_SCHEMA
from doctor.report.as_markdown import code, inline, table

DOCS = Path(__file__).parent


def _problem(problem: Problem) -> Iterator[str]:
    yield f"### {problem.code}"
    yield f"Usually **{problem.severity}**. {inline(problem.why.replace('`', ''))}"
    if errors := [*problem.signatures, *problem.hints, *problem.symptoms]:
        yield "Error messages, as regular expressions:"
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


PAGES = {"problems.md": problem_reference, "report.schema.json": report_schema}

if __name__ == "__main__":
    for name, generate in PAGES.items():
        (DOCS / name).write_text(generate(), encoding="utf-8")
