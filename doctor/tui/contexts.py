"""The dialog that picks the Karmada and host contexts."""

from collections.abc import Callable
from dataclasses import replace

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, OptionList, Static

from doctor.evidence.describe import Describer
from doctor.evidence.scrub import Scrubber
from doctor.live.kubeconfig import load_login
from doctor.model.errors import BadInput
from doctor.model.subject import MAIN
from doctor.session import Request
from doctor.tui.dialogs import Choices, Dialog, Field
from doctor.tui.pages.page import plain


class _Side(Vertical):
    """One kubeconfig and its contexts. Listing them dials nothing and runs no plugin."""

    def __init__(
        self, heading: str, file: str | None, context: str | None, is_optional: bool = False, is_given: bool = True
    ) -> None:
        super().__init__()
        self.file, self.choices = file, Choices()
        self._heading, self._given, self._is_optional = heading, context, is_optional
        self._is_given = is_given
        self.fallback: Callable[[], str | None] = lambda: None
        """The file when none is typed."""
        self._names: list[str | None] = []
        self._error = Static(classes="error")

    @property
    def context(self) -> str | None:
        return None if self.choices.highlighted is None else self._names[self.choices.highlighted]

    def compose(self) -> ComposeResult:
        yield Static(Text(self._heading, "bold"))
        yield Field(self.file or "", placeholder="Kubeconfig file; empty for the usual")
        yield self._error
        yield self.choices

    def on_mount(self) -> None:
        self._list(preselect=self._is_given)

    @on(Input.Submitted)
    def _file_named(self, typed: Input.Submitted) -> None:
        self.file = typed.value.strip() or self.fallback()
        self._list(preselect=True)
        if any(self._names):
            self.choices.focus()

    def follow_fallback(self) -> None:
        if not self.file and self.fallback():
            self.file = self.query_one(Field).value = self.fallback() or ""
            self._list(preselect=False)

    def _list(self, preselect: bool) -> None:
        options: dict[str | None, Text] = {None: Text("(none)")} if self._is_optional else {}
        current, problem, scrub = None, "", Scrubber()
        try:
            target = load_login(MAIN, self.file, None, scrub, Describer(scrub)).target
        except BadInput as error:
            problem = str(error) if preselect else ""
        else:
            current = target.context
            for known in target.contexts:
                options[known.name] = Text.assemble(plain(known.name), "\n  ", plain(known.server, "dim"))
        self._error.update(plain(problem))
        self._error.display = bool(problem)
        self._names = list(options)
        self.choices.clear_options().add_options(options.values())
        wanted = [name for name in (self._given, current) if preselect and name and name in options]
        if options:
            self.choices.highlighted = self._names.index(wanted[0]) if wanted else 0


class Contexts(Dialog[Request]):
    HINT = "Enter picks · Tab moves on · Esc closes"

    def __init__(self, request: Request, reason: str = "") -> None:
        super().__init__("Pick the contexts")
        self._request, self._reason = request, reason
        self._karmada = _Side("Karmada API", request.kubeconfig, request.context)
        self._host = _Side(
            "Host, which runs Karmada's pods",
            request.host_kubeconfig or request.kubeconfig,
            request.host_context,
            is_optional=True,
            is_given=bool(request.host_kubeconfig or request.host_context),
        )
        # As on the command line, a host context with no file of its own is in Karmada's kubeconfig.
        self._host.fallback = lambda: self._karmada.file

    def body(self) -> ComposeResult:
        if self._reason:
            yield Static(plain(self._reason), classes="error")
        yield Horizontal(self._karmada, self._host)

    def on_mount(self) -> None:
        self.call_after_refresh(lambda: self._karmada.context and self._karmada.choices.focus())

    @on(OptionList.OptionSelected)
    def _picked(self, picked: OptionList.OptionSelected) -> None:
        karmada, host = self._karmada, self._host
        if picked.option_list is karmada.choices:
            host.follow_fallback()
            host.choices.focus()
        elif karmada.context:
            self.dismiss(
                replace(
                    self._request,
                    kubeconfig=karmada.file,
                    context=karmada.context,
                    host_kubeconfig=host.file if host.context else None,
                    host_context=host.context,
                    via_host=self._request.via_host and not host.context,
                )
            )
