"""A table that a check yields beside its findings, so that every front end can draw what it saw."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from doctor.model.status import Status


class Cell(Struct, frozen=True, omit_defaults=True):
    text: str
    status: Status | None = None
    finding: str | None = None
    """The id of the finding that says more."""


class Row(Struct, frozen=True):
    key: str
    """Shown in the first column, and unique in its view."""
    cells: dict[str, Cell]
    """By the name of each further column. One may be left out."""


class View(Struct, frozen=True):
    name: str
    title: str
    columns: list[str]
    rows: list[Row]
    is_answer: bool = False
    """It is what the command was asked for, so a plain report prints it too."""


def merge_views(views: Iterable[View]) -> list[View]:
    """Views of one name add up, and so do rows of one key: each check may give just its own rows or cells."""
    first: dict[str, View] = {}
    columns: dict[str, dict[str, None]] = {}
    rows: dict[str, dict[str, dict[str, Cell]]] = {}
    for view in views:
        first.setdefault(view.name, view)
        columns.setdefault(view.name, {}).update(dict.fromkeys(view.columns))
        for row in view.rows:
            rows.setdefault(view.name, {}).setdefault(row.key, {}).update(row.cells)
    return [
        replace(view, columns=list(columns[name]), rows=[Row(*row) for row in rows.get(name, {}).items()])
        for name, view in first.items()
    ]
