"""The fields of an object's metadata, which are the same for every kind. Half of their bytes need no decoding."""

from collections.abc import Sequence
from typing import Any, Required, TypedDict

from msgspec import Raw, Struct, json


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
    if keys and (labels := metadata.get("labels")):
        metadata["labels"] = _only(labels, keys)
    if keys and (annotations := metadata.get("annotations")):
        metadata["annotations"] = _only(annotations, keys)
    return metadata


def _only(every: dict[str, str], keys: Sequence[str]) -> dict[str, str]:
    return {key: every[key] for key in keys if key in every}
