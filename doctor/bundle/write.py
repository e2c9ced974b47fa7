"""Writes a recording as a bundle."""

import io
import os
import re
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from doctor.bundle import layout
from doctor.evidence.failure import FailureKind
from doctor.evidence.recording import Recording
from doctor.model.errors import BadInput
from doctor.version import __version__


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


class _FileNames:
    """Names from a cluster become file names that are harmless and distinct wherever the archive is unpacked."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, *parts: str, suffix: str) -> str:
        stem = "/".join(re.sub(r"[^a-z0-9._-]|^\.|^$", "_", part.lower())[:120] for part in parts)
        while stem in self._taken:
            stem += "_"
        self._taken.add(stem)
        return stem + suffix


def _files(recording: Recording, note: str) -> Iterator[tuple[str, bytes]]:
    names = _FileNames()
    collections = []
    for collection, objects in recording.objects.items():
        if objects:
            suffix = ".metadata.json" if collection.metadata_only else ".json"
            file = names.new("objects", collection.cluster, collection.route, str(collection.resource), suffix=suffix)
            collections.append(layout.StoredCollection(file, collection))
    entries = [recording.entries[key] for key in sorted(recording.entries)]
    manifest = layout.Manifest(
        format=layout.FORMAT,
        version=layout.VERSION,
        written_by=__version__,
        observed_at=recording.observed_at,
        partial=any(entry.failure and entry.failure.kind is FailureKind.DEADLINE for entry in entries),
        note=note,
        targets=list(recording.targets.values()),
        options=recording.options,
        stored_credentials_used=recording.stored_credentials_used,
        collections=collections,
    )
    yield layout.MANIFEST, _json(manifest)
    for stored in collections:
        objects = recording.objects[stored.collection]
        yield stored.file, _json(layout.ObjectList(items=[objects[name] for name in sorted(objects)]))
    for index, entry in enumerate(entries):
        if entry.question == "PodLog" and isinstance(entry.answer, str):
            asked = entry.fields
            place = (asked["route"]["cluster"], asked["namespace"], asked["pod"], asked["container"])
            file = names.new("logs", *place, suffix=".previous.log" if asked.get("previous") else ".log")
            entries[index] = replace(entry, answer=None, file=file)
            yield file, entry.answer.encode()
    yield layout.ANSWERS, _json(entries)


def check_destination(path: Path, overwrite: bool) -> None:
    if not path.absolute().parent.is_dir():
        raise BadInput(f"{path}: its folder does not exist")
    if path.exists() and not path.is_file():
        raise BadInput(f"{path}: exists and is not a regular file")
    if path.exists() and not overwrite:
        raise BadInput(f"{path}: already exists; give --force to replace it")


def write_bundle(
    path: Path, recording: Recording, reports: Mapping[str, bytes], *, note: str = "", overwrite: bool = False
) -> None:
    """Writes the whole file or none of it, readable by its owner alone. `reports` are added by file name."""
    check_destination(path, overwrite)
    try:
        with tempfile.TemporaryDirectory(dir=path.absolute().parent, prefix=".doctor-") as folder:
            draft = Path(folder, "bundle")
            draft.touch(0o600)
            with tarfile.open(draft, "w:gz", compresslevel=6) as archive:
                for name, data in *_files(recording, note), *reports.items():
                    member = tarfile.TarInfo(name)
                    member.size, member.mode, member.mtime = len(data), 0o600, int(recording.observed_at.timestamp())
                    archive.addfile(member, io.BytesIO(data))
            os.replace(draft, path)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
