"""managedFields is large and can hold values. This keeps what a diagnosis needs of it: who wrote, and when."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

Json = dict[str, Any]

_NOT_CONTENT = ("f:metadata", "f:status")
_encode, _decode_parts = msgspec.json.Encoder().encode, msgspec.json.Decoder(dict[str, Raw] | None).decode


def summarize(raw: Json) -> None:
    """Replaces the object's managedFields by `editedAt`, `writers` and, in a member's copy, `foreignFields`.

    In an object that has only metadata, each `fieldsV1` may still be `Raw`.
    """
    metadata = raw["metadata"]
    if not (entries := metadata.pop("managedFields", None)):
        return
    writers, edited_at = list[Json](), ""
    for entry in entries:
        writer: Json = {}
        writers.append(writer)
        for key in "manager", "time", "subresource":
            if value := entry.get(key):
                writer[key] = value
        if "time" in writer and writer.get("subresource") != "status" and (not edited_at or writer["time"] > edited_at):
            edited_at = writer["time"]
        owned = entry.get("fieldsV1")
        if (size := _size_of_json(bytes(owned)) if type(owned) is Raw else _size(owned)) is not None:
            writer["size"] = size
    if edited_at:
        metadata["editedAt"] = edited_at
    metadata["writers"] = writers
    if not raw.keys() <= {"apiVersion", "kind", "metadata"} and "karmada.io/managed" in (metadata.get("labels") or ()):
        metadata["foreignFields"] = [
            {"writer": index, "names": _names(entry.get("fieldsV1") or {}, {})}
            for index, entry in enumerate(entries)
            if entry.get("subresource") != "status" and not str(entry.get("manager")).startswith("karmada-")
        ]


@lru_cache(maxsize=256)
def _size_of_json(owned: bytes) -> int | None:
    """A controller owns the same fields in thousands of objects."""
    return _size(_decode_parts(owned))


def _size(parts: Json | None) -> int | None:
    if not (content := [part for key, part in (parts or {}).items() if key not in _NOT_CONTENT]):
        return None
    # Each owned field ends in an empty set. The one under "." stands for its parent.
    text = _encode(content)
    return text.count(b"{}") - text.count(b'".":')


def _names(owned: Json, tree: Json) -> Json:
    """The fields' names alone. The keys of list items hold values, so the items of a list are merged."""
    for key, below in owned.items():
        _names(below, tree.setdefault(key[2:], {}) if key.startswith("f:") else tree)
    return tree
