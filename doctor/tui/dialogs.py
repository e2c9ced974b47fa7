"""The small screens that open over the report."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from rich.text import Text
from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from doctor.engine.plugins import load_catalog
from doctor.explain import Explanation, explain_text
from doctor.explain.display import COMMANDS, match_lines, unknown_lines
from doctor.model.problem import Problem
from doctor.text import clean, count
from doctor.tui.details import Details
from doctor.tui.diagnosis import error_text
from doctor.tui.pages.page import GAP, Line, plain

T = TypeVar("T")
_MOST_MATCHES = 6


class Choices(OptionList):
    BINDINGS = [Binding("j", "cursor_down", show=False), Binding("k", "cursor_up", show=False)]


class Field(Input):
    """A one-line input in which pasted escape sequences stay text."""

    def _on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        self.take_paste(event.text)

    def take_paste(self, text: str) -> None:
        self.replace(clean(text.strip()), *self.selection)


class Dialog(ModalScreen[T]):
    BINDINGS = [Binding("escape,q", "dismiss", show=False)]
    HINT = "Enter accepts · Esc closes"

    def __init__(self, heading: str) -> None:
        super().__init__()
        self._heading = heading

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title, box.border_subtitle = self._heading, self.HINT
            yield from self.body()

    def body(self) -> ComposeResult:
        raise NotImplementedError


class Help(Dialog[None]):
    BINDINGS = [Binding("question_mark", "dismiss", show=False)]
    HINT = "Arrows scroll · Esc closes"

    def __init__(self, lines: Sequence[Line]) -> None:
        super().__init__("Keys")
        self._lines = lines

    def body(self) -> ComposeResult:
        yield Details(self._lines)


class Choose(Dialog[int]):
    def __init__(self, heading: str, options: Sequence[Text]) -> None:
        super().__init__(heading)
        self._options = options

    def body(self) -> ComposeResult:
        yield Choices(*self._options)

    @on(OptionList.OptionSelected)
    def _chosen(self, chosen: OptionList.OptionSelected) -> None:
        self.dismiss(chosen.option_index)


class Ask(Dialog[T]):
    """Asks for one line, and stays open with the error until `accept` takes it. `accept` runs on a thread."""

    BINDINGS = [Binding("tab", "complete", show=False)]

    def __init__(
        self, heading: str, advice: str, value: str, accept: Callable[[str], T], names: Sequence[str] = ()
    ) -> None:
        """Tab completes what is typed to one of `names`."""
        super().__init__(heading)
        self._names, self._matches, self._matching = names, list[str](), Static(id="matching")
        self._advice, self._field, self._accept = advice, Field(clean(value)), accept
        self._error, self._is_busy = Static(classes="error"), False

    def body(self) -> ComposeResult:
        yield Static(plain(self._advice))
        yield self._field
        if self._names:
            yield self._matching
        yield self._error

    @on(Input.Changed)
    def _match(self) -> None:
        typed = self._field.value.lower()
        if self._field.value not in self._matches:
            words = typed.replace("/", " ").split()
            found = [name for name in self._names if all(word in name.lower() for word in words)]
            self._matches = sorted(found, key=lambda name: not name.lower().startswith(typed))
        start = self._matches.index(self._field.value) if self._field.value in self._matches else 0
        shown = [plain(name, "dim") for name in self._matches[start : start + _MOST_MATCHES]]
        self._matching.update(Text("\n").join([*shown, Text(f"Tab completes: {count(len(self._matches), 'name')}")]))

    def action_complete(self) -> None:
        if names := self._matches:
            self._field.value = names[
                (names.index(self._field.value) + 1) % len(names) if self._field.value in names else 0
            ]
            self._field.action_end()

    @on(Input.Submitted)
    def _submitted(self) -> None:
        if not self._is_busy:
            self._is_busy = True
            self._submit()

    @work
    async def _submit(self) -> None:
        try:
            result = await asyncio.to_thread(self._accept, self._field.value.strip())
        except Exception as error:
            self._is_busy = False
            self._error.update(plain(f"✗ {error_text(error)}"))
        else:
            if self.is_active:
                self.dismiss(result)


class _ErrorField(Field):
    def take_paste(self, text: str) -> None:
        # A pasted log may hold a token, so it is never echoed.
        assert isinstance(self.screen, Explain)
        self.screen.explain(text, pasted=True)


class Explain(Dialog[None]):
    BINDINGS = [Binding("down", "app.focus_next", show=False)]
    HINT = "Enter explains · Tab, then arrows, scroll · Esc closes"

    def __init__(self, plugins: Sequence[Path], pasted: str = "") -> None:
        super().__init__("Explain an error")
        self._plugins, self._pasted = plugins, pasted
        self.details = Details([("", Text("The likely causes appear here. Nothing leaves this machine.", "dim"))])

    @cached_property
    def _problems(self) -> Mapping[str, Problem]:
        return load_catalog(self._plugins).problems

    def body(self) -> ComposeResult:
        yield _ErrorField(placeholder="Paste an error or a log, or type a problem code")
        yield self.details

    def on_mount(self) -> None:
        if self._pasted:
            self.explain(self._pasted, pasted=True)

    @on(Input.Submitted)
    def _submitted(self, typed: Input.Submitted) -> None:
        if typed.value.strip():
            self.explain(typed.value)

    @work(exclusive=True)
    async def explain(self, text: str, pasted: bool = False) -> None:
        try:
            explanation = await asyncio.to_thread(lambda: explain_text(text, self._problems))
        except Exception as error:
            explanation = Explanation([], error_text(error))
        size = [("Pasted", Text(count(len(text.splitlines()), "line"))), GAP] if pasted else []
        self.details.show([*size, *_explanation_lines(explanation)])


def _explanation_lines(explanation: Explanation) -> Iterator[Line]:
    if explanation.note:
        yield "", plain(explanation.note)
        yield from _labelled(unknown_lines(explanation))
    for number, match in enumerate(explanation.matches, start=1):
        yield f"{number}.", plain(match.code, "bold")
        yield from _labelled(match_lines(match))


def _labelled(lines: list[tuple[str, str]]) -> Iterator[Line]:
    yield from ((label, plain(text, "green" if label in COMMANDS else "")) for label, text in lines)
    yield GAP
