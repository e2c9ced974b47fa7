"""An explanation as labelled lines, for the terminal and the TUI."""

from doctor.explain.causes import Match
from doctor.text import clean


def match_lines(match: Match) -> list[tuple[str, str]]:
    lines = [
        ("Seen", match.quote and f"{match.quote} (last at line {match.line})"),
        *(("" if n else "Values", f"{name}: {value}") for n, (name, value) in enumerate(match.values.items())),
        ("Why", match.why),
        ("Note", match.note),
        ("Confirm", match.confirm),
    ]
    return [(label, clean(text)) for label, text in lines if text]
