"""The fields of an object's metadata, which are the same for every kind. Half of their bytes need no decoding."""

from collections.abc import Sequence
from typing import Any, Final, Required, TypedDict

from msgspec import Raw, Struct, json

_MAPS: Final = ("labels", "annotations")


class _Entry(TypedDict, total=False):
    manager: Any
    time: Any
    subresource: Any
    fieldsV1: Raw


class _ObjectMeta(TypedDict, total=False):
    name: Required[str]
    generateName: Any
    namespace: str | None
    uid: Any
    resourceVersion: Any
    generation: Any
    creationTimestamp: Any
    deletionTimestamp: Any
    deletionGracePeriodSeconds: Any
    labels: dict[str, str] | None
    annotations: Any
    ownerReferences: Any
    finalizers: Any
    managedFields: list[_Entry] | None


class _WithMetadata(Struct, gc=False):
    metadata: _ObjectMeta


_decode = json.Decoder(_WithMetadata).decode


def read_metadata(item: bytes | Raw, keys: Sequence[str]) -> _ObjectMeta:
    """Given `keys`, it has no other labels and annotations."""
    metadata = _decode(item).metadata
    for name in _MAPS if keys else ():
        if every := metadata.get(name):
            metadata[name] = {key: every[key] for key in keys if key in every}
    return metadata
