"""A table that draws only the lines in sight, so that its length costs nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.cache import LRUCache
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from doctor.report.views import cell_text
from doctor.tui.pages.page import Item, Page, plain

_BETWEEN = 2
_NARROW = 110


def fitted(wanted: list[int], room: int) -> list[int]:
    """Narrows the widest columns until all fit."""
    room -= _BETWEEN * (len(wanted) - 1)
    widest = max(wanted, default=0)
    while widest > 3 and sum(min(width, widest) for width in wanted) > room:
        widest -= 1
    return [min(width, widest) for width in wanted]


class Rows(ScrollView, can_focus=True):
    COMPONENT_CLASSES = {"rows--cursor"}
    BINDINGS = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown,ctrl+d,ctrl+f", "leap(1)", show=False),
        Binding("pageup,ctrl+u,ctrl+b", "leap(-1)", show=False),
        Binding("home,g", "move(-1000000000)", show=False),
        Binding("end,G", "move(1000000000)", show=False),
    ]

    class Moved(Message):
        pass

    @dataclass
    class Clicked(Message):
        """On the fold mark or twice on a line, or else on the heading of a column."""

        column: int | None = None

    def __init__(self) -> None:
        super().__init__()
        self.page = Page([], [])
        self.items: list[Item] = []
        self.cursor = 0
        self._headings: list[str] = []
        self._is_open: Callable[[Item], bool] = bool
        self._widths: list[int] = []
        self._drawn: LRUCache[tuple[Item, bool, int], Strip] = LRUCache(500)

    @property
    def current(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    @property
    def _heading_lines(self) -> int:
        return 0 if self.page.is_tree else 1

    def show(
        self, page: Page, headings: list[str], items: list[Item], cursor: int, is_open: Callable[[Item], bool]
    ) -> None:
        if page is not self.page:
            self._drawn.clear()
        self.page, self.items, self.cursor, self._headings, self._is_open = page, items, cursor, headings, is_open
        self.virtual_size = Size(0, max(len(items), 1) + self._heading_lines)
        self.on_resize()

    def on_resize(self) -> None:
        room = self.size.width - 3
        columns = self.page.narrow if room < _NARROW else None
        widths = [room] if self.page.is_tree else fitted(self.page.widths[:columns], room)
        if widths != self._widths:
            self._widths = widths
            self._drawn.clear()
        self._reveal_cursor()

    def action_move(self, lines: int) -> None:
        self.cursor = max(0, min(self.cursor + lines, len(self.items) - 1))
        self._reveal_cursor()
        self.post_message(self.Moved())

    def action_leap(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 2))

    def on_click(self, event: events.Click) -> None:
        if not (spot := event.get_content_offset(self)):
            return
        if spot.y < self._heading_lines:
            starts = [2 + sum(self._widths[:n]) + _BETWEEN * n for n in range(1, len(self._widths))]
            self.post_message(self.Clicked(sum(spot.x >= start for start in starts)))
        elif (index := self.scroll_offset.y + spot.y - self._heading_lines) < len(self.items):
            self.action_move(index - self.cursor)
            if spot.x < 4 or event.chain == 2:
                self.post_message(self.Clicked())

    def _reveal_cursor(self) -> None:
        room = max(1, self.size.height - self._heading_lines)
        top = min(max(self.scroll_offset.y, self.cursor - room + 1), self.cursor, max(0, len(self.items) - room))
        self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self.refresh()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._drawn.clear()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y - self._heading_lines
        if y < self._heading_lines:
            return self._strip(Text("  ") + self._columns(plain(heading, "bold") for heading in self._headings))
        if index >= len(self.items):
            return Strip.blank(self.size.width, self.rich_style)
        item, is_current = self.items[index], index == self.cursor
        if is_current:
            cursor = Style(bgcolor=self.get_component_rich_style("rows--cursor").bgcolor, bold=True)
            return self._strip(self._line(item, True), cursor)
        if (key := (item, bool(item.children) and self._is_open(item), self.size.width)) not in self._drawn:
            self._drawn[key] = self._strip(self._line(item, False))
        return self._drawn[key]

    def _strip(self, text: Text, emphasis: Style | None = None) -> Strip:
        style = self.rich_style + emphasis
        return Strip(text.render(self.app.console)).apply_style(style).crop_extend(0, self.size.width, style)

    def _line(self, item: Item, is_current: bool) -> Text:
        cells = [cell_text(cell) for cell in item.cells]
        if self.page.is_tree:
            fold = "  " if not item.children else "▾ " if self._is_open(item) else "▸ "
            branch = "  " * (min(item.depth, 6) - 1) + "└ " if item.depth else ""
            folded = Text(f" +{len(item.children)}" if fold == "▸ " else "", "bold")
            cells[0] = Text.assemble(fold, (branch, "dim"), cells[0])
            cells[0].truncate(self._widths[0] - len(folded), overflow="ellipsis")
            cells[0] += folded
        return Text("> " if is_current else "  ") + self._columns(cells)

    def _columns(self, cells: Iterable[Text]) -> Text:
        sized = list(cells)[: len(self._widths)]
        for cell, width in zip(sized, self._widths, strict=False):
            cell.truncate(max(width, 1), overflow="ellipsis", pad=True)
        return Text(" " * _BETWEEN).join(sized)
