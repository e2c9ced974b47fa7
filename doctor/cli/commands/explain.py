"""`doctor explain`"""

import gzip
import io
import json
import os
import re
import shutil
import sys
import textwrap
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from doctor.cli.flags import completion
from doctor.cli.flags.plugins import Plugins
from doctor.model.errors import BadInput
from doctor.text import clean

if TYPE_CHECKING:
    from doctor.explain import Explanation
    from doctor.model.problem import Problem

MOST_SHOWN = 5
_FILE_NAME = re.compile(r"[\w./~-]+\.(?:log|txt|out|json|ya?ml|gz)")


def explain(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CODE|TEXT|FILE|-",
            help="A problem code, an error in quotes, a file, or - for standard input.",
            autocompletion=completion.problem_codes,
        ),
    ] = None,
    output: Annotated[
        Literal["text", "json"], typer.Option("-o", "--output", case_sensitive=False, help="The answer's format.")
    ] = "text",
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Show every match.")] = False,
    plugin: Plugins = None,
) -> None:
    """Explain a problem code, or rank the likely causes of an error or a whole log. Needs no network."""
    import msgspec

    from doctor.explain import explain_text

    text = " ".join(words or ())
    problems = _problems(text, plugin or [])
    if text == "-" or not (words or sys.stdin.isatty()):
        explanation = _explain_file("-", problems)
    elif not text.strip():
        raise BadInput(
            "explain takes a problem code, an error in quotes, a file, or - to read a log from standard input"
        )
    elif text not in problems and (os.path.exists(text) or _FILE_NAME.fullmatch(text)):
        explanation = _explain_file(text, problems)
    else:
        explanation = explain_text(text, problems)
    if output == "json":
        print(json.dumps(msgspec.to_builtins(explanation), indent=2))
    else:
        _print(explanation, None if verbose else MOST_SHOWN)


def _explain_file(name: str, problems: "dict[str, Problem]") -> "Explanation":
    from doctor.explain import explain_log

    try:
        with open(0 if name == "-" else name, "rb", closefd=name != "-") as file:
            data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            return explain_log(io.TextIOWrapper(data, json.detect_encoding(data.peek(4)), "replace"), problems)
    except IsADirectoryError:
        raise BadInput(f"{name} is a folder: give one log, or the folder to `doctor check --from`") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadInput(f"{name}: the archive is truncated or damaged") from None
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from None


def _problems(text: str, plugins: list[Path]) -> "dict[str, Problem]":
    from doctor.cli.overview import declared_packs
    from doctor.engine.declarations import declared_problem

    if not plugins and (problem := declared_problem(text, declared_packs())):
        return {text: problem}

    from doctor.engine.plugins import load_catalog

    catalog = load_catalog(plugins)
    for name, reason in catalog.broken.items():
        typer.echo(clean(f"doctor: plugin {name} could not be loaded: {reason}"), err=True)
    return catalog.problems


def _print(explanation: "Explanation", most: int | None) -> None:
    from doctor.explain.display import match_lines, unknown_lines

    # That the cause is not known comes first, so that no match below is taken for the cause.
    if explanation.note:
        print(explanation.note)
    _print_lines(unknown_lines(explanation))
    shown = explanation.matches[:most]
    for number, match in enumerate(shown, start=1):
        gap = "\n" if number > 1 or explanation.note else ""
        typer.secho(gap + (f"{number}. " if match.quote else "") + match.code, bold=True)
        _print_lines(match_lines(match))
    if hidden := len(explanation.matches) - len(shown):
        print(f"\nand {hidden} more; -v shows all")


def _print_lines(labelled: list[tuple[str, str]]) -> None:
    from doctor.explain.display import COMMANDS

    width = max(shutil.get_terminal_size().columns - 12, 30)
    for label, text in labelled:
        # A command stays on one line, to be pasted, and so does everything off a terminal, for grep.
        is_wrapped = sys.stdout.isatty() and label not in COMMANDS
        lines = textwrap.wrap(text, width, break_on_hyphens=False) if is_wrapped else [text]
        print(f"   {label:<8} " + f"\n{'':12}".join(lines))
