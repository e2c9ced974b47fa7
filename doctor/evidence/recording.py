"""The answers of a run. A live run fills one, a bundle stores one, and checks read from nothing else."""

import re
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct

from doctor.evidence.dry_runs import Body
from doctor.evidence.failure import Failure, FailureKind
from doctor.evidence.hidden import REDACTED, as_plain_text
from doctor.evidence.object_store import Name, ObjectStore, select, stored_by_name
from doctor.evidence.questions import Census, GetObject, ListObjects, Names, Objects, Question, Resource
from doctor.evidence.scrub import Scrubber
from doctor.evidence.target import Options, Target
from doctor.evidence.writer import Writer

_JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')


class Entry(Struct, omit_defaults=True):
    """One question and what came of it. For lists and gets it notes only that they were answered."""

    question: str
    fields: dict[str, Any]
    answer: Any = None
    failure: Failure | None = None
    gap: Failure | None = None
    file: str | None = None
    """Where a bundle keeps a long text answer."""


class Collection(Struct, frozen=True):
    cluster: str
    route: str
    resource: Resource
    metadata_only: bool = False
    keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, question: ListObjects | GetObject) -> "Collection":
        whole = cls(question.route.cluster, question.route.name, question.resource)
        if isinstance(question, GetObject):
            return whole
        return msgspec.structs.replace(whole, metadata_only=question.metadata_only, keys=question.keys)


def _as_recorded(value: object) -> str:
    return REDACTED if isinstance(value, Body) else as_plain_text(value)


def _key(question: str, fields: object) -> bytes:
    return msgspec.json.encode([question, fields], order="sorted", enc_hook=_as_recorded)


def _field(item: Raw, path: str) -> object:
    found = msgspec.json.decode(item)
    for key in path.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _matching(known: Mapping[Name, Raw], question: ListObjects) -> list[Name]:
    """Sorted. The field selector comes last, since it reads each object."""
    namespace, only = question.namespace, dict(question.fields).get("metadata.name")
    found: Iterable[Name] = known
    if namespace and only:
        found = [(namespace, only)] if (namespace, only) in known else []
    for label in question.labels:
        labelled = _as_store(known).labelled(*label)
        found = labelled if found is known else set(found).intersection(labelled)
    names = sorted(name for name in found if namespace in (None, name[0]) and only in (None, name[1]))
    for path, value in question.fields:
        names = [name for name in names if _field(known[name], path) == value]
    return names


def _as_store(known: Mapping[Name, Raw]) -> ObjectStore:
    return known if isinstance(known, ObjectStore) else ObjectStore(known.items())


@dataclass
class Recording:
    observed_at: datetime
    targets: dict[str, Target]
    options: Options = field(default_factory=Options)
    label: str | None = None
    """Says what this is a recording of, when it is replayed."""
    stored_credentials_used: list[str] = field(default_factory=list)
    note: str = ""
    anonymized: bool = False
    flaws: list[str] = field(default_factory=list)
    """Why no replay of it can be complete: it was cut short, edited or imported."""
    writer: Writer | None = None
    """Known for a bundle that still has its report."""
    scrub: Scrubber | None = field(default=None, compare=False)
    """Knows the values that this process has hidden in it. None when it was taken from a bundle as it was."""
    entries: dict[bytes, Entry] = field(default_factory=dict)
    objects: dict[Collection, MutableMapping[Name, Raw]] = field(default_factory=dict)

    def scrub_for_output(self) -> Scrubber | None:
        """What the user named is no secret, though a hidden value may hold it too, as a stored kubeconfig does."""
        if self.scrub:
            named = _JSON_STRING.findall(msgspec.json.encode([self.targets, self.options]))
            self.scrub.echoes.shown.update(map(msgspec.json.decode, named))
        return self.scrub

    def add_entry(self, entry: Entry) -> None:
        self.entries[_key(entry.question, entry.fields)] = entry

    def add_objects(self, collection: Collection, items: Sequence[Raw]) -> None:
        """The first version of an object stands, so that every check and every replay sees the same one."""
        if not (known := self.objects.get(collection)):
            self.objects[collection] = stored_by_name(items)
            return
        store = self.objects[collection] = _as_store(known)
        store.add_new(items)

    def forget_clusters(self) -> None:
        """Keeps only the user's manifests, which may have come from a pipe."""
        self.entries = {key: entry for key, entry in self.entries.items() if entry.question == "ReadManifests"}
        self.objects.clear()

    def remember(self, question: Question[Any], outcome: object) -> None:
        entry = Entry(type(question).__name__, msgspec.to_builtins(question, enc_hook=_as_recorded))
        if isinstance(outcome, Failure):
            entry.failure = outcome
        elif isinstance(question, ListObjects | GetObject) and isinstance(outcome, Objects):
            self.add_objects(Collection.of(question), outcome.items)
            entry.gap = outcome.gap
        else:
            # A census is long and frozen, so the checks get this very one and no copy.
            entry.answer = outcome if isinstance(outcome, Names) else msgspec.to_builtins(outcome)
        self.add_entry(entry)

    def recall(self, question: Question[Any]) -> Any:
        """The answer, the Failure, or None when nothing recorded settles the question."""
        entry = self._entry(question)
        if not entry and isinstance(question, Census):
            entry = self._entry(msgspec.structs.replace(question, size=0))
        if not entry and isinstance(question, ListObjects) and question.keys:
            return self.recall(msgspec.structs.replace(question, keys=()))
        if entry and entry.failure:
            return entry.failure
        if isinstance(question, ListObjects):
            return self._list(question, entry)
        if isinstance(question, GetObject):
            return self._get(question, entry)
        try:
            return entry and msgspec.convert(entry.answer, question.answer_type)
        except msgspec.ValidationError as error:
            return Failure(FailureKind.GARBLED, f"the recorded {type(question).__name__} is damaged: {error}")

    def _entry(self, question: Question[Any]) -> Entry | None:
        return self.entries.get(_key(type(question).__name__, question))

    def _complete_list(self, question: ListObjects) -> ListObjects | None:
        """A list that was read to its end and holds all that `question` asks for."""
        for metadata_only in dict.fromkeys([question.metadata_only, False]):
            for namespace in dict.fromkeys([question.namespace, None]):
                wider = ListObjects(question.route, question.resource, namespace, metadata_only=metadata_only)
                if (entry := self._entry(wider)) and not entry.failure and not entry.gap:
                    return wider
        return None

    def _is_ruled_out(self, question: ListObjects) -> bool:
        """Whether a whole list of metadata shows that the selector has nothing to find."""
        by_metadata = msgspec.structs.replace(question, metadata_only=True)
        is_told = all(path.startswith("metadata.") for path, _ in question.fields) and self._complete_list(by_metadata)
        return bool(is_told) and self._list(by_metadata, None) == Objects([])

    def _list(self, question: ListObjects, entry: Entry | None) -> Objects | None:
        answered = question if entry else self._complete_list(question)
        if not answered and self._is_ruled_out(question):
            return Objects([])
        if not answered:
            # Saved output is all there is, so it also answers for a selector or for metadata.
            entry = self._entry(answered := ListObjects(question.route, question.resource, question.namespace))
            if not (entry and entry.gap and entry.gap.kind is FailureKind.NOT_COLLECTED):
                return None
        known = self.objects.get(Collection.of(answered), {})
        names = _matching(known, question)
        return Objects(select(known, names), entry.gap if entry else None)

    def _get(self, question: GetObject, entry: Entry | None) -> Objects | None:
        known = self.objects.get(Collection.of(question), {})
        if (item := known.get((question.namespace or "", question.name))) is not None:
            return Objects([item])
        is_absent = entry or self._complete_list(ListObjects(question.route, question.resource, question.namespace))
        return Objects([]) if is_absent else None
