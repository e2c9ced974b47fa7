"""Draws a View in a terminal."""

from rich.table import Table
from rich.text import Text

from doctor.model.status import Status
from doctor.model.view import Cell, View
from doctor.text import clean, shorten

STYLES = {"fail": "bold red", "warn": "bold yellow", "info": "cyan", "pass": "green", "unknown": "magenta"}
MARKS = {Status.PASS: "✓", Status.WARN: "!", Status.FAIL: "✗", Status.UNKNOWN: "?", Status.SKIPPED: "-"}
MOST_ROWS = 200


def cell_text(cell: Cell | None) -> Text:
    """The status is a mark as well as a colour."""
    if not cell:
        return Text()
    mark = Text(f"{MARKS[cell.status]} ", STYLES.get(cell.status, "dim")) if cell.status else Text()
    return Text.assemble(mark, clean(shorten(cell.text)))


def view_table(view: View) -> Table:
    hidden = len(view.rows) - MOST_ROWS
    table = Table(
        title=Text(clean(view.title), "bold"),
        title_justify="left",
        caption=Text(f"and {hidden} more rows; -o json has them all") if hidden > 0 else None,
        caption_justify="left",
        min_width=len(view.title),
        box=None,
        pad_edge=False,
        header_style="dim",
    )
    for column in view.columns:
        table.add_column(Text(clean(column)), overflow="fold")
    for row in view.rows[:MOST_ROWS]:
        table.add_row(Text(clean(row.key)), *(cell_text(row.cells.get(column)) for column in view.columns[1:]))
    return table
