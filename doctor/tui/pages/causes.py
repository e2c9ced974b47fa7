"""Root causes with their consequences beneath, then what has gone since the first run."""

import math
from collections.abc import Iterator
from functools import cache, partial

from rich.text import Text

from doctor.model.finding import Finding
from doctor.model.report import Status
from doctor.model.view import Cell
from doctor.report.entries import Entry, root_entries
from doctor.report.verdict import context, tally, unchecked
from doctor.text import timestamp
from doctor.tui.history import Gone
from doctor.tui.pages.board import Board
from doctor.tui.pages.details import cause_lines, finding_cell, finding_lines, listed, marked, summaries
from doctor.tui.pages.fleet import drawn_map
from doctor.tui.pages.page import GAP, Item, Line, Page, plain

_DEEPEST = 20


def causes_page(board: Board) -> Page:
    items = [_root(board, entry) for entry in root_entries(board.report)]
    items += _gone_items(board)
    if board.is_final:
        items.append(_overview(board))
    glance = cache(partial(drawn_map, board)) if board.has_fleet and board.is_final else None
    return Page(["Cause"], items, empty="Nothing found so far.", glance=glance, is_tree=True)


def _keywords(finding: Finding) -> str:
    return f"{finding.code} {finding.subject} {finding.subject.cluster}"


def _item(board: Board, finding: Finding, key: str, depth: int = 0) -> Item:
    cell = finding_cell(finding, "NEW " if finding.id in board.history.new else "")
    return Item(key, [cell], partial(_details, board, finding), finding, _keywords(finding), depth=depth)


def _details(board: Board, finding: Finding) -> Iterator[Line]:
    if since := board.history.new.get(finding.id):
        yield "NEW", Text(f"First seen {timestamp(since)}")
    yield from cause_lines(board, finding)


def _root(board: Board, entry: Entry) -> Item:
    first, alike = entry.first, entry.findings
    root = _item(board, first, first.id)
    if len(alike) > 1:
        news = "NEW " if any(finding.id in board.history.new for finding in alike) else ""
        root = Item(
            f"{first.code} {first.severity}",
            [finding_cell(first, f"{news}{len(alike)} alike: ")],
            lambda: [*cause_lines(board, first), GAP, *summaries("Alike", alike[1:])],
            first,
            children=[_item(board, finding, finding.id, 1) for finding in alike],
        )
    root.children += [
        _item(board, finding, f"{root.key}/{finding.id}", depth + 1 + (len(alike) > 1))
        for depth, below in entry.descendants()
        for finding in below.findings
    ]
    return root


def _gone_items(board: Board) -> list[Item]:
    """Those that may still be there, then the latest fixed. What went with its cause is folded beneath it."""
    gone = board.history.gone
    order = sorted(gone.values(), key=lambda one: -one.fixed_at.timestamp() if one.fixed_at else -math.inf)
    items, tops = {one.finding.id: _gone(board, one) for one in order}, []
    for one in order:
        top = one
        # Causes from different runs could form a loop.
        for _ in range(_DEEPEST):
            alike = (gone[name] for name in top.finding.caused_by if name in gone)
            if not (cause := next((it for it in alike if bool(it.fixed_at) == bool(one.fixed_at)), None)):
                break
            top = cause
        else:
            top = one
        if top is one:
            tops.append(items[one.finding.id])
        else:
            items[one.finding.id].depth = 1
            items[top.finding.id].children.append(items[one.finding.id])
    return tops


def _gone(board: Board, gone: Gone) -> Item:
    finding = gone.finding
    if gone.fixed_at:
        label, status, said = "FIXED", Status.PASS, f"Gone since {timestamp(gone.fixed_at)}. It was:"
    else:
        label, status, said = "UNSEEN", Status.UNKNOWN, "Its check cannot finish now, so it may still be there. It was:"
    return Item(
        finding.id,
        [Cell(f"{label} {finding.summary}", status)],
        lambda: [(label, Text(said)), *finding_lines(board, finding)],
        finding,
        _keywords(finding),
    )


def _overview(board: Board) -> Item:
    """The last line, so that what was not checked is never out of sight."""
    report = board.report
    status, headline = board.verdict

    def details() -> Iterator[Line]:
        yield "Verdict", marked(status, headline, "bold")
        yield "", Text(tally(report))
        yield from listed("Unchecked", (marked(*line) for line in unchecked(report)))
        yield GAP
        yield from ((label, plain(text)) for label, text in context(report))

    mark = Status.UNKNOWN if not report.complete else None if status in (Status.WARN, Status.FAIL) else status
    return Item("overview", [Cell(tally(report), mark or Status.SKIPPED)], details)
