"""Fills in the command that would confirm a problem."""

import re
from collections.abc import Mapping

from doctor import shell

_NAME = re.compile(r"\{(\w+)\}")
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
