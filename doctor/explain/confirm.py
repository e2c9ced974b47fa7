"""Fills in the values of an error: into the fix, and into the command that would confirm a problem."""

import re
from collections.abc import Mapping

from doctor import shell

_NAME = re.compile(r"\{(\w+)\}")
_HARMLESS = re.compile(r"[\w/@][\w./:@=+,-]*", re.ASCII)
_PLAIN_WORDS = re.compile(r"[\w./:@=+,*<>\[\] -]{1,200}", re.ASCII)
_SET_BY_SHELLS = ("USER", "HOST", "NAME", "GROUP", "PATH", "HOME")


def _variable(name: str) -> shell.Shell:
    return shell.variable(f"KUBE_{name}" if name in _SET_BY_SHELLS else name)


def confirming_command(template: str, values: Mapping[str, str]) -> str:
    # A value that starts with a dash would be read as a flag.
    usable = {name: value for name, value in values.items() if not value.startswith("-")}

    def if_known(optional: re.Match[str]) -> str:
        return optional[1] if all(name in usable for name in _NAME.findall(optional[1])) else ""

    def fill(word: str) -> str:
        parts = [
            usable.get(part) or _variable(part.upper()) if number % 2 else part
            for number, part in enumerate(_NAME.split(word))
        ]
        if any(isinstance(part, shell.Shell) for part in parts):
            return shell.concat(*filter(None, parts))
        return "".join(parts)

    return str(shell.command("doctor", *map(fill, re.sub(r"\[([^]]*)\]", if_known, template).split())))


def worded_fix(template: str, values: Mapping[str, str]) -> str:
    """A command in a fix stands between backticks. There, a value that a shell would act on stays in capitals."""

    def fill(name: re.Match[str]) -> str:
        allowed = _HARMLESS if template.count("`", 0, name.start()) % 2 else _PLAIN_WORDS
        return value if allowed.fullmatch(value := values.get(name[1], "")) else name[1].upper()

    return _NAME.sub(fill, template)
