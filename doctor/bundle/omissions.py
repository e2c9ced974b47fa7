"""What a bundle does not hold: the questions that got no answer, and the values that were redacted."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from doctor.evidence.failure import FailureKind
from doctor.evidence.recording import Entry, Recording
from doctor.evidence.scrub import REDACTED

CUT_SHORT = "the run was interrupted or ran out of time, so some evidence was not collected"

_ALWAYS_LEFT_OUT = [
    "the values of Secrets and ConfigMaps; `described` gives their sizes, certificates and token claims",
    "private keys, tokens and passwords of the kubeconfigs that were used",
    "managedFields, and the schemas of CustomResourceDefinitions",
    "all but the end of each log",
    "every object that no question in answers.json asked for",
]


class Unanswered(Struct):
    question: str
    fields: dict[str, Any]
    kind: FailureKind
    detail: str
    in_part: bool
    """Some of the list was read."""


class Omissions(Struct):
    always_left_out: list[str]
    not_collected: list[Unanswered]
    redacted: dict[str, dict[str, int]]
    """Per file, how many values were hidden at each dotted path."""


def unanswered(recording: Recording) -> list[Unanswered]:
    return [
        Unanswered(entry.question, entry.fields, failure.kind, failure.detail, in_part=not entry.failure)
        for _, entry in sorted(recording.entries.items())
        if (failure := entry.failure or entry.gap)
    ]


def was_cut_short(recording: Recording) -> bool:
    return any(entry.failure and entry.failure.kind is FailureKind.DEADLINE for entry in recording.entries.values())


def _asked_of(entry: Entry) -> str | None:
    route = entry.fields.get("route")
    return route.get("cluster") if isinstance(route, dict) and "name" not in route else None


def reasons_for_partial(recording: Recording) -> list[str]:
    reasons = [CUT_SHORT] if was_cut_short(recording) or CUT_SHORT in recording.flaws else []
    for cluster in recording.targets:
        asked = [entry for _, entry in sorted(recording.entries.items()) if _asked_of(entry) == cluster]
        failures = [entry.failure for entry in asked if entry.failure and entry.failure.kind != FailureKind.DEADLINE]
        if failures and all(entry.failure for entry in asked if entry.question != "HttpGet"):
            reasons.append(f"no object could be read from {cluster}: {failures[0].detail}")
    return reasons


def _hidden_paths(value: object, path: str) -> Iterator[str]:
    if isinstance(value, str):
        yield from [path] * value.count(REDACTED)
    elif isinstance(value, list):
        for item in value:
            yield from _hidden_paths(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _hidden_paths(item, f"{path}.{key}" if path else key)


def list_omissions(recording: Recording, files: Mapping[str, bytes]) -> Omissions:
    redacted = {}
    for name, data in files.items():
        if REDACTED.encode() in data:
            content = msgspec.json.decode(data) if name.endswith(".json") else {"text": data.decode()}
            redacted[name] = dict(Counter(_hidden_paths(content, "")))
    return Omissions(_ALWAYS_LEFT_OUT, unanswered(recording), redacted)
