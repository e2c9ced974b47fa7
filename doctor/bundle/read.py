"""Turns a bundle's files back into the recording. What was changed since it was written never reads as healthy."""

import codecs
import math
import time
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec

from doctor.bundle import layout
from doctor.bundle.files import STANDARD_INPUT, naming, read_files
from doctor.bundle.migrate import options_of_format_1
from doctor.bundle.omissions import CUT_SHORT, was_cut_short
from doctor.bundle.redact_again import redact_again
from doctor.bundle.writer import writer_of
from doctor.evidence.failure import Failure, FailureKind
from doctor.evidence.questions import GetObject, ListObjects
from doctor.evidence.recording import Collection, Entry, Recording
from doctor.model.errors import BadInput
from doctor.model.problem import Problem
from doctor.text import listing

T = TypeVar("T")
Contents = Mapping[str, bytes]

_OBJECT_QUESTIONS: dict[str, type[GetObject | ListObjects]] = {"GetObject": GetObject, "ListObjects": ListObjects}
_MARK = f'"{layout.FORMAT}"'.encode()
_YEARS = range(2000, 3000)


def _decode(files: Contents, name: str, shape: type[T]) -> T:
    if name not in files:
        raise BadInput(f"not a whole fleet-doctor bundle: it has no {name}")
    try:
        return msgspec.json.decode(files[name].removeprefix(codecs.BOM_UTF8), type=shape)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} in it is damaged: {error}") from None


def _manifest(files: Contents) -> layout.Manifest:
    if layout.MANIFEST in files and _MARK not in files[layout.MANIFEST]:
        raise BadInput(f"not a fleet-doctor bundle: its {layout.MANIFEST} is of another format, or not in UTF-8")
    header = _decode(files, layout.MANIFEST, layout.Header)
    if header.format != layout.FORMAT or header.version < 1:
        raise BadInput("not a fleet-doctor bundle")
    if header.version > layout.VERSION:
        raise BadInput(f"bundle format {header.version} is newer than this release reads; upgrade fleet-doctor")
    manifest = _decode(files, layout.MANIFEST, layout.Manifest)
    if manifest.observed_at.year not in _YEARS:
        raise BadInput(f"{layout.MANIFEST} in it is damaged: observed_at is in the year {manifest.observed_at.year}")
    try:
        if manifest.version == 1:
            manifest.options = options_of_format_1(manifest.options, bool(manifest.targets))
    except (ValueError, TypeError, RecursionError):
        raise BadInput(f"{layout.MANIFEST} in it is damaged: its command's arguments cannot be read") from None
    return manifest


def _unlike_their_sums(files: Contents, manifest: layout.Manifest, names: set[str]) -> set[str]:
    if not (manifest.has_checksums or layout.CHECKSUMS in files):
        return names - files.keys()
    sums = set(files.get(layout.CHECKSUMS, b"").decode(errors="replace").splitlines())
    return {name for name in names if name not in files or f"{sha256(files[name]).hexdigest()}  {name}" not in sums}


def _changed_files(files: Contents, manifest: layout.Manifest, entries: list[Entry]) -> set[str]:
    """Those that a replay reads, and that are gone or no longer as they were written."""
    used = {layout.MANIFEST, layout.ANSWERS, *(stored.file for stored in manifest.collections)}
    used |= {entry.file for entry in entries if entry.file}
    changed = _unlike_their_sums(files, manifest, used)
    if any(name.startswith("objects/") for name in files.keys() - used):
        changed.add(layout.MANIFEST)
    if not manifest.has_checksums and _lacks_questions(manifest, entries):
        changed.add(layout.ANSWERS)
    return changed


def _lacks_questions(manifest: layout.Manifest, entries: list[Entry]) -> bool:
    """Objects are stored only as the answer to a question."""
    asked = [entry.fields.get("resource") for entry in entries]
    return any(msgspec.to_builtins(stored.collection.resource) not in asked for stored in manifest.collections)


def _check_targets(manifest: layout.Manifest, entries: list[Entry]) -> None:
    """With a target taken out, its checks would be skipped, and the rest would pass."""
    read = {stored.collection.cluster for stored in manifest.collections if stored.collection.route == "direct"}
    if lost := read - {target.cluster for target in manifest.targets}:
        raise BadInput(f"{layout.MANIFEST} in it is damaged: it has no target for {listing(sorted(lost))}")
    if not manifest.targets and not entries:
        raise BadInput("it holds no target and no answer")


def _distrust(entry: Entry, recording: Recording, doubts: Mapping[Collection | None, Failure]) -> None:
    """An object that is absent from a changed file may have been taken out, so the cluster need not lack it."""
    try:
        question = msgspec.convert(entry.fields, _OBJECT_QUESTIONS[entry.question])
    except msgspec.ValidationError as error:
        raise BadInput(f"{layout.ANSWERS} in it is damaged: {error}") from None
    collection = Collection.of(question)
    if not (doubt := doubts.get(collection if collection in recording.objects else None)):
        return
    known = recording.objects.get(collection, {})
    if isinstance(question, ListObjects) and known:
        entry.gap = doubt
    elif isinstance(question, ListObjects) or (question.namespace or "", question.name) not in known:
        entry.failure = doubt


def _doubt(file: str) -> Failure:
    return Failure(FailureKind.NOT_COLLECTED, f"not collected: {file} was changed or removed after collection")


def recording_in(files: Contents, label: str) -> Recording:
    manifest, entries = _manifest(files), _decode(files, layout.ANSWERS, list[Entry])
    _check_targets(manifest, entries)
    changed = _changed_files(files, manifest, entries)
    recording = Recording(
        manifest.observed_at,
        {target.cluster: target for target in manifest.targets},
        manifest.options,
        stored_credentials_used=manifest.stored_credentials_used,
        note=manifest.note,
        anonymized=manifest.anonymized,
        flaws=manifest.flaws,
        writer=None if _unlike_their_sums(files, manifest, {layout.REPORT}) else writer_of(files[layout.REPORT]),
    )
    doubts: dict[Collection | None, Failure] = {None: _doubt(layout.MANIFEST)} if layout.MANIFEST in changed else {}
    for stored in manifest.collections:
        items = _decode(files, stored.file, layout.ObjectList).items if stored.file in files else []
        try:
            recording.add_objects(stored.collection, items)
        except (ValueError, RecursionError):
            raise BadInput(f"{stored.file} in it is damaged: an object has no name, or a label is no text") from None
        # An empty collection is never written.
        if stored.file in changed or not items:
            changed.add(stored.file)
            doubts[stored.collection] = _doubt(stored.file)
    for entry in entries:
        if entry.file and entry.file in files:
            entry.answer = files[entry.file].decode(errors="replace")
        elif entry.file:
            entry.failure = _doubt(entry.file)
        elif entry.question in _OBJECT_QUESTIONS and not entry.failure:
            _distrust(entry, recording, doubts)
        entry.file = None
        recording.add_entry(entry)
    if was_cut_short(recording):
        recording.flaws.append(CUT_SHORT)
    if changed:
        recording.flaws.append(f"the bundle was changed after it was written: {listing(sorted(changed), 3)}")
    recording.flaws = list(dict.fromkeys(recording.flaws))
    marks = {"partial": CUT_SHORT in recording.flaws, "anonymized": manifest.anonymized, "edited": bool(changed)}
    remarks = "; ".join(filter(None, [manifest.note, *(mark for mark, applies in marks.items() if applies)]))
    recording.label = f"{label} ({remarks})" if remarks else label
    return recording


def read_bundle(path: Path, label: str | None = None) -> Recording:
    """Raises BadInput with the file's name and the cause."""
    with naming(path):
        return recording_in(read_files(path).contents, label or path.name)


def stored_report(path: Path) -> bytes:
    """The JSON report of the run that wrote the bundle."""
    with naming(path):
        files = read_files(path).contents
        if _unlike_their_sums(files, _manifest(files), {layout.REPORT}):
            raise BadInput(f"its {layout.REPORT} was changed or removed; `doctor check --from` makes a new report")
        return files[layout.REPORT]


def read_evidence(
    path: Path, safe_paths: Mapping[str, list[str]], problems: Mapping[str, Problem] = {}, timeout: float = math.inf
) -> Recording:
    """A bundle, or else saved kubectl output. Either is redacted as a live answer would be."""
    deadline = time.monotonic() + timeout
    with naming(path):
        files, label = read_files(path), "standard input" if path == STANDARD_INPUT else path.resolve().name
        if layout.ANSWERS in files.contents or _MARK in files.contents.get(layout.MANIFEST, b""):
            recording = recording_in(files.contents, label)
            # A flaw may be an edit.
            if recording.flaws or _manifest(files.contents).redaction < layout.REDACTION:
                redact_again(recording, safe_paths)
            return recording
        from doctor.bundle.saved.importer import import_saved

        return import_saved(files, label, safe_paths, problems, deadline)
