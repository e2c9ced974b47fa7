"""The `-o json` form."""

import json

import msgspec

from doctor.model.report import Report


def render_json(report: Report) -> str:
    # ASCII, so that control characters from a cluster stay escaped when this is printed to a terminal.
    return json.dumps(msgspec.to_builtins(report), indent=2) + "\n"
