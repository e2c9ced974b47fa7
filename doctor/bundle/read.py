"""Reads a bundle in place. Nothing is unpacked to disk."""

import gzip
import tarfile
import zlib
from pathlib import Path
from typing import TypeVar

import msgspec

from doctor.bundle import layout
from doctor.evidence.recording import Entry, Recording
from doctor.model.errors import BadInput

T = TypeVar("T")

MAX_UNPACKED_BYTES = 1 << 30
MAX_ENTRIES = 200_000


def _members(path: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    size = 0
    with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for number, member in enumerate(archive, 1):
            size += member.size
            if size > MAX_UNPACKED_BYTES or number > MAX_ENTRIES:
                raise BadInput(f"past the limit of {MAX_UNPACKED_BYTES >> 30} GiB unpacked or {MAX_ENTRIES} entries")
            if member.isfile() and (file := archive.extractfile(member)):
                files[member.name.removeprefix("./")] = file.read()
        # Only the end of the stream proves its checksum.
        stream.read(1 << 20)
    return files


def _decode(files: dict[str, bytes], name: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(_file(files, name), type=shape)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} in it is damaged: {error}") from None


def _file(files: dict[str, bytes], name: str) -> bytes:
    if name not in files:
        raise BadInput(f"not a whole fleet-doctor bundle: it has no {name}")
    return files[name]


def _recording(files: dict[str, bytes], label: str) -> Recording:
    header = _decode(files, layout.MANIFEST, layout.Header)
    if header.format != layout.FORMAT:
        raise BadInput("not a fleet-doctor bundle")
    if header.version > layout.VERSION:
        raise BadInput(f"bundle format {header.version} is newer than this release reads; upgrade fleet-doctor")
    manifest = _decode(files, layout.MANIFEST, layout.Manifest)
    remarks = "; ".join(filter(None, [manifest.note, "partial" if manifest.partial else ""]))
    recording = Recording(
        manifest.observed_at,
        {target.cluster: target for target in manifest.targets},
        manifest.options,
        label=f"{label} ({remarks})" if remarks else label,
        stored_credentials_used=manifest.stored_credentials_used,
    )
    for stored in manifest.collections:
        try:
            recording.add_objects(stored.collection, _decode(files, stored.file, layout.ObjectList).items)
        except (ValueError, RecursionError):
            raise BadInput(f"{stored.file} in it is damaged: an object has no name") from None
    for entry in _decode(files, layout.ANSWERS, list[Entry]):
        if entry.file:
            entry.answer, entry.file = _file(files, entry.file).decode(errors="replace"), None
        recording.add_entry(entry)
    return recording


def read_bundle(path: Path, label: str | None = None) -> Recording:
    """Raises BadInput with the file's name and the cause."""
    try:
        return _recording(_members(path), label or path.name)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    except (EOFError, zlib.error):
        raise BadInput(f"{path}: the archive is truncated or damaged") from None
    except (tarfile.TarError, gzip.BadGzipFile):
        raise BadInput(f"{path}: not a fleet-doctor bundle: it is no intact .tar.gz archive") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


def stored_report(path: Path) -> bytes:
    """The JSON report of the run that wrote the bundle."""
    read_bundle(path)
    return _file(_members(path), layout.REPORT)
