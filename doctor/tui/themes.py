"""The colours of the light and the dark theme."""

from dataclasses import replace

from rich.terminal_theme import TerminalTheme
from textual.theme import BUILTIN_THEMES

_GREY = (160, 160, 160)
# Textual's own palettes draw `fail` and `unknown` in one red.
_DARK_MARKS = TerminalTheme(
    (18, 18, 18),
    (224, 224, 224),
    [(0, 0, 0), (255, 95, 95), (95, 215, 135), (255, 200, 80), (95, 175, 255), (195, 155, 255), (95, 215, 215), _GREY],
)
_LIGHT_MARKS = TerminalTheme(
    (252, 252, 252),
    (30, 30, 30),
    [(0, 0, 0), (190, 20, 20), (0, 105, 45), (145, 90, 0), (0, 80, 190), (115, 50, 190), (0, 110, 125), _GREY],
)
LIGHT = replace(BUILTIN_THEMES["textual-light"], background="#fcfcfc", surface="#eef0f3", panel="#dfe3e8")
"""Textual's own is grey on grey."""


def marks(colourless: bool) -> tuple[TerminalTheme, TerminalTheme]:
    """Dark, then light. Turned to grey, red would make a failure the faintest thing on the screen."""
    return (_in_ink(_DARK_MARKS), _in_ink(_LIGHT_MARKS)) if colourless else (_DARK_MARKS, _LIGHT_MARKS)


def _in_ink(theme: TerminalTheme) -> TerminalTheme:
    return TerminalTheme(theme.background_color, theme.foreground_color, [theme.foreground_color] * 8)
