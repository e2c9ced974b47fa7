"""Hands the terminal to the TUI."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from doctor.cli.destinations import Format, write_whole
from doctor.cli.gate import BaselineGate, Thresholds
from doctor.model.errors import BadInput
from doctor.model.report import Report

if TYPE_CHECKING:
    from doctor.engine.plugins import Catalog
    from doctor.session import Request

_ENDINGS = {
    ".html": Format.HTML,
    ".md": Format.MARKDOWN,
    ".json": Format.JSON,
    ".txt": Format.TEXT,
    ".xml": Format.JUNIT,
    ".prom": Format.PROMETHEUS,
}


def has_terminal() -> bool:
    return os.isatty(0) and sys.stdout.isatty() and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def save_report(report: Report, path: Path) -> None:
    from doctor.cli.running import rendered

    if not (wanted := _ENDINGS.get(path.suffix.lower())):
        raise BadInput(f"{path.name} does not end in .tar.gz or one of {', '.join(_ENDINGS)}")
    write_whole(path, rendered(report, wanted, verbose=True))


def open_app(request: "Request", gate: Thresholds, **choices: Any) -> NoReturn:
    """`choices` are further fields of its Setup."""
    if not has_terminal():
        raise BadInput("the TUI needs a terminal; `doctor check` prints a report")
    from doctor.engine.plugins import load_catalog
    from doctor.live.loop import run_loop
    from doctor.session import Session
    from doctor.tui.app import DoctorApp
    from doctor.tui.setup import Setup

    @cache
    def catalog() -> "Catalog":
        """Loaded by the first run, after the first frame."""
        loaded = load_catalog(request.plugins)
        if isinstance(gate, BaselineGate):
            gate.prepare(loaded)
        return loaded

    def start(wanted: "Request") -> Session:
        return Session(wanted, catalog=catalog())

    app = DoctorApp(Setup(request=request, start=start, judge=gate.judge, save_report=save_report, **choices))
    if error := run_loop(app.run_async()):
        raise error
    # 1 would say that a fault was found.
    raise typer.Exit(3 if app.return_code else 0)
