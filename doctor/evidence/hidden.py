"""Values that redaction has hidden, as checks meet them."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, force_setattr

from doctor.evidence.failure import Failure, FailureKind
from doctor.evidence.gaps import note_gap

REDACTED = "<redacted>"
DIGEST = re.compile(rf"{REDACTED}#[0-9a-f]{{12}}")
"""A value that is hidden whole. In one run or bundle, equal digests mean equal values."""

_PLACEHOLDER = re.compile(rf"{REDACTED}(?:#[0-9a-f]{{12}})?")
_MARK = REDACTED.encode()
_encode = msgspec.json.Encoder().encode
# Checks search every command line for the programs that they know. A hidden one is none of those.
_SEARCHED = frozenset({"command", "args", "env"})


def is_hidden(value: object) -> bool:
    """Whether redaction has hidden the value, or a part of it."""
    return isinstance(value, str) and str.__contains__(value, REDACTED)


def is_digest(value: object) -> bool:
    """Whether the value is hidden, and can still be compared with another digest."""
    return isinstance(value, str) and DIGEST.fullmatch(value) is not None


def is_placeholder(text: str) -> bool:
    """Whether nothing is left of the value."""
    return _PLACEHOLDER.fullmatch(text) is not None


def _examining(method: Callable[..., Any]) -> Callable[..., Any]:
    def examine(self: "Hidden", *arguments: Any, **options: Any) -> Any:
        if arguments != (REDACTED,):
            self.note_use()
        return method(self, *arguments, **options)

    return examine


class Hidden(str):
    """A hidden field. A check that asks what it says gets no true answer, and so can no longer pass."""

    place = "a value"

    def note_use(self) -> None:
        note_gap(Failure(FailureKind.REDACTED, f"{self.place} is redacted, so the check cannot compare it"))

    def __eq__(self, other: object) -> bool:
        # An empty value is never hidden.
        if isinstance(other, str) and other and not (is_hidden(other) and is_digest(self) == is_digest(other)):
            self.note_use()
        return str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other if isinstance(other, str) else NotImplemented

    __hash__ = _examining(str.__hash__)
    __contains__ = _examining(str.__contains__)
    split, isdecimal = _examining(str.split), _examining(str.isdecimal)
    startswith, endswith = _examining(str.startswith), _examining(str.endswith)
    lower, upper, casefold = _examining(str.lower), _examining(str.upper), _examining(str.casefold)


def as_plain_text(value: object) -> str:
    """An `enc_hook` for msgspec, which encodes no subclass of str."""
    if not isinstance(value, Hidden):
        raise TypeError(f"Encoding objects of type {type(value).__name__} is unsupported")
    return str(value)


def watched(text: str, place: str) -> str:
    """The text, as a `Hidden` when nothing is left of it."""
    if not is_placeholder(text):
        return text
    hidden = Hidden(text)
    hidden.place = place
    return hidden


def count_marks(encoded: bytes) -> int:
    # The search for one byte is many times faster, and most objects end there.
    return encoded.count(_MARK, start) if (start := encoded.find(b"<")) >= 0 else 0


def watch_fields(item: Struct, owner: str) -> None:
    """Makes each hidden field of a decoded object a `Hidden`."""
    if count := _encode(item).count(_MARK):
        _watch_below(item, count, "", owner)


def watch_annotations(annotations: dict[str, str], owner: str, count: int) -> bool:
    """Whether they hold all the `count` hidden values of their object. Most objects have none elsewhere."""
    hidden = [name for name, text in annotations.items() if text.startswith(REDACTED)]
    if len(hidden) != count:
        return False
    for name in hidden:
        annotations[name] = watched(annotations[name], f"metadata.annotations.{name} of {owner}")
    return True


def _watch_below(parent: Any, left: int, path: str, owner: str) -> None:
    """Encoding is far cheaper than walking, so it shows the way to the `left` hidden values."""
    if is_struct := isinstance(parent, Struct):
        parts: Iterable[tuple[Any, Any]] = enumerate(astuple(parent))
    else:
        parts = parent.items() if type(parent) is dict else enumerate(parent) if type(parent) is list else ()
    for key, item in parts:
        kind = type(item)
        if not item or not (found := item.count(REDACTED) if kind is str else _encode(item).count(_MARK)):
            continue
        step = parent.__struct_encode_fields__[key] if is_struct else key
        place = f"{path}.{step}" if type(step) is str else f"{path}[{step}]"
        if is_struct and parent.__struct_fields__[key] in _SEARCHED:
            pass
        elif kind is not str:
            _watch_below(item, found, place, owner)
        elif is_struct:
            force_setattr(parent, parent.__struct_fields__[key], watched(item, f"{place[1:]} of {owner}"))
        else:
            parent[key] = watched(item, f"{place[1:]} of {owner}")
        if (left := left - found) <= 0:
            return
