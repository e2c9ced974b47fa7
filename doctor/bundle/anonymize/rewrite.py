"""Rewrites every string of a recording, questions and answers alike, so that each question still finds its answer."""

import hmac
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
from msgspec import Raw

from doctor.bundle.anonymize.addresses import Addresses
from doctor.bundle.anonymize.discovery import DIGEST, Discovery
from doctor.bundle.anonymize.pseudonyms import Pseudonyms, is_telling, misspellings, stems
from doctor.evidence.dry_runs import CANARY
from doctor.evidence.hidden import REDACTED, is_digest
from doctor.evidence.object_store import ObjectStore
from doctor.evidence.recording import Collection, Entry, Recording
from doctor.evidence.sharing import without_echoes
from doctor.evidence.target import Options, Target
from doctor.model.errors import BadInput

_PEM = re.compile(r"-----BEGIN [A-Z0-9 ]+-----(?s:.*?)(?:-----END [A-Z0-9 ]+-----|\Z)")
_STAMP = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ|\d{1,20}")
_MOST_REMEMBERED = 50_000
_OBJECTS_AT_ONCE = 100
_CONSTANT = re.compile(r"[A-Za-z_]+")
_CONSTANT_FIELDS = {
    *("question", "kind", "plural", "type", "reason", "status", "phase", "operator", "effect", "syncMode"),
    *("verb", "verbs", "resources", "signature"),
}
_USER_KEYED = {
    *("labels", "matchLabels", "annotations", "selector", "nodeSelector", "data", "described"),
    *("answer", "folders", "entries"),
}


class _Document(msgspec.Struct):
    """All of a recording that holds text, but for the objects themselves, which are taken a few at a time."""

    targets: list[Target]
    options: Options
    remarks: tuple[str, list[str], list[str]]
    entries: list[Entry]
    objects: list[Collection]


@dataclass(frozen=True)
class Anonymized:
    recording: Recording
    names: int
    addresses: int
    kept: list[str]
    """Names that were found, and are too generic to replace."""


class _Rewriter:
    def __init__(self, key: bytes, pseudonyms: Pseudonyms) -> None:
        self._key, self._pseudonyms, self.addresses = key, pseudonyms, Addresses(key)
        self._changed: dict[str, str] = {}
        self._same: set[str] = set()
        self._key_of = lru_cache(maxsize=4096)(self._new_key)

    def objects(self, items: Sequence[Raw]) -> list[Raw]:
        """As text where that gives the same, which is several times faster than a walk."""
        if (text := self._as_text(b"\0".join(items).decode())) is not None:
            return list(map(Raw, text.encode().split(b"\0")))
        if len(items) > 1:
            return [rewritten for item in items for rewritten in self.objects([item])]
        return [Raw(msgspec.json.encode(self.value(msgspec.json.decode(items[0]), "objects")))]

    def _as_text(self, text: str) -> str | None:
        """None when an escape hides where a string ends, or when a string's field decides what becomes of it."""
        if "\\" in text:
            return None
        parts = text.split('"')
        unjudged = set(strings := parts[1::2]) - self._same
        # Most strings are one object's own, and of these only a name can be a part.
        stamps = list(filter(_STAMP.fullmatch, unjudged))
        if self._pseudonyms.replace_in(together := " ".join(stamps)) == together:
            unjudged.difference_update(stamps)
        changed = {string: new for string in unjudged if (new := self._text(string)) != string}
        if any(map(_CONSTANT.fullmatch, changed)):
            return None
        parts[1::2] = map(changed.get, strings, strings)
        return '"'.join(parts)

    def value(self, value: Any, field: str = "") -> Any:
        """A member may be called `failed`, which must change neither a field's name nor a phase."""
        if isinstance(value, str):
            return value if field in _CONSTANT_FIELDS and _CONSTANT.fullmatch(value) else self._text(value)
        if isinstance(value, list | tuple):
            items = [self.value(item, field) for item in value]
            # A question holds its selector as sorted pairs.
            return sorted(items) if field == "labels" and all(isinstance(item, list) for item in items) else items
        if isinstance(value, dict):
            return self._fields(value, field)
        return value

    def _fields(self, value: dict[str, Any], field: str) -> dict[str, Any]:
        return {self._key_of(key, field): self.value(item, key) for key, item in value.items()}

    def _new_key(self, key: str, field: str) -> str:
        is_field = _CONSTANT.fullmatch(key) and (field not in _USER_KEYED or "_" in key)
        return key if is_field else self._text(key)

    def _text(self, text: str) -> str:
        if text in self._same or is_digest(text) or text == CANARY:
            return text
        if (new := self._changed.get(text)) is not None:
            return new
        plain = DIGEST.sub(self._digest, _PEM.sub(REDACTED, text))
        if (new := self.addresses.replace_in(self._pseudonyms.replace_in(plain))) != text:
            self._changed[text] = new
        else:
            if len(self._same) > _MOST_REMEMBERED:
                self._same.clear()
            self._same.add(text)
        return new

    def _digest(self, match: re.Match[str]) -> str:
        """A certificate's fingerprint can be looked up in public logs, which give its names."""
        return hmac.digest(self._key, match[0].lower().encode(), "sha256").hex()


def _as_document(recording: Recording) -> Any:
    remarks = recording.note, recording.flaws, recording.stored_credentials_used
    targets, entries = list(recording.targets.values()), list(recording.entries.values())
    return msgspec.to_builtins(_Document(targets, recording.options, remarks, entries, list(recording.objects)))


def _as_recording(document: _Document, original: Recording, rewriter: _Rewriter) -> Recording:
    note, flaws, used = document.remarks
    recording = Recording(
        original.observed_at,
        {target.cluster: target for target in document.targets},
        document.options,
        writer=original.writer,
        stored_credentials_used=used,
        note=note,
        flaws=flaws,
        anonymized=True,
    )
    for entry in document.entries:
        recording.add_entry(entry)
    for collection, items in zip(document.objects, original.objects.values(), strict=True):
        store, waiting = ObjectStore(), iter(items.values())
        while batch := list(islice(waiting, _OBJECTS_AT_ONCE)):
            store.add_new(rewriter.objects(batch))
        recording.add_objects(collection, store.packed())
    return recording


def anonymize(recording: Recording, hide: Iterable[str] = (), key: bytes | None = None) -> Anonymized:
    """`hide` adds names of the user's own. The key is thrown away, so nobody can map a pseudonym back."""
    key = key or secrets.token_bytes(32)
    try:
        recording = without_echoes(recording)
        document, discovery = _as_document(recording), Discovery()
        discovery.visit(document)
        for items in recording.objects.values():
            for item in items.values():
                discovery.visit(msgspec.json.decode(item), "objects")
        found = discovery.names() | {word.strip().lower() for word in hide}
        names = set(filter(is_telling, found))
        names |= stems(names, discovery.texts)
        names |= misspellings(names, discovery.whole_values())
        rewriter = _Rewriter(key, Pseudonyms(key, names, discovery.texts))
        del discovery
        rewritten = _as_recording(msgspec.convert(rewriter.value(document), _Document), recording, rewriter)
    except RecursionError:
        raise BadInput("an object is nested too deeply to be anonymized") from None
    return Anonymized(rewritten, len(names), len(rewriter.addresses.replaced), sorted(filter(None, found - names)))
