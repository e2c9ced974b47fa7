"""An explanation as labelled lines, for the terminal and the TUI."""

from doctor.explain.causes import Explanation, Match
from doctor.text import clean

COMMANDS = ("Confirm", "Next")


def match_lines(match: Match) -> list[tuple[str, str]]:
    lines = [
        ("Seen", match.quote and f"{match.quote} (last at line {match.line})"),
        ("From", match.speaker),
        ("Error", "" if match.error in match.quote else match.error),
        *_value_lines(match),
        ("Why", match.why),
        ("Fix", match.fix),
        ("Note", match.note),
        ("Confirm", match.confirm),
    ]
    return [(label, clean(text)) for label, text in lines if text]


def unknown_lines(explanation: Explanation) -> list[tuple[str, str]]:
    """What is known of an error without its cause."""
    effect = explanation.effect
    lines = [
        ("From", explanation.speaker),
        ("Error", explanation.error),
        *([*_value_lines(effect), ("Means", effect.why), ("Look", effect.fix)] if effect else []),
        ("Next", explanation.next_step),
    ]
    return [(label, clean(text)) for label, text in lines if text]


def _value_lines(match: Match) -> list[tuple[str, str]]:
    return [("" if n else "Values", f"{name}: {value}") for n, (name, value) in enumerate(match.values.items())]
