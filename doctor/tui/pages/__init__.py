"""A report as pages of plain data. Nothing here knows a widget."""

from collections.abc import Callable
from functools import partial

from doctor.tui.pages.board import Board
from doctor.tui.pages.causes import causes_page
from doctor.tui.pages.certificates import certificates_page
from doctor.tui.pages.checks import checks_page, endpoints_page
from doctor.tui.pages.fleet import fleet_page
from doctor.tui.pages.page import Page
from doctor.tui.pages.views import view_page

CAUSES = "Causes"


def pages_of(board: Board) -> dict[str, Callable[[], Page]]:
    """By title. A page is built only once it is looked at."""
    pages: dict[str, Callable[[Board], Page]] = {CAUSES: causes_page}
    if board.report.targets:
        pages["Fleet"] = fleet_page
    pages["Checks"] = checks_page
    if board.endpoints:
        pages["Endpoints"] = endpoints_page
    for view in board.report.views:
        if view.columns and not (view.name == "members" and "Fleet" in pages):
            title = view_title(view.name)
            draw = certificates_page if view.name == "certificates" else view_page
            pages[f"{title} table" if title in pages else title] = partial(draw, view)
    return {title: partial(build, board) for title, build in pages.items()}


def view_title(name: str) -> str:
    return name.replace("-", " ").capitalize()
