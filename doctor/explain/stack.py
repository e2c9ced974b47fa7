"""Where a Go program crashed, from the stack below its panic."""

import re
from collections.abc import Iterable

_PANIC = re.compile(r"panic|SIGSEGV|fatal error: ", re.IGNORECASE)
_FRAME = re.compile(r"(?<![\w./-])(?P<module>[\w.-]+(?:/[\w.@-]+)*)/(?P<function>[\w-]+\.(?:\(\*\w+\)\.)?[\w.]+)\(")
# A library crashes on what its caller gave it, so the caller is the place to look.
_OWN = ("github.com/karmada-io/", "github.com/openyurtio/")
_HANDLERS = ("runtime.", "debug.")


def crashed_function(line: str, following: Iterable[str]) -> str:
    """The innermost function of Karmada or OpenYurt, or else of any package. Empty when the line is no panic."""
    if not (panic := _PANIC.search(line)):
        return ""
    stack = "\n".join([line[panic.start() :], *following])
    frames = [frame for frame in _FRAME.finditer(stack) if not frame["function"].startswith(_HANDLERS)]
    frames.sort(key=lambda frame: not frame["module"].startswith(_OWN))
    return re.sub(r"[(*)]", "", frames[0]["function"]) if frames else ""
