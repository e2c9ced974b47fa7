"""Parses one saved file. No message quotes the text, which may hold a Secret."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from doctor.model.errors import BadInput, pasting_hint

MAX_DEPTH = 100
MAX_YAML_CHARACTERS = 64 << 20

_LOG_START = re.compile(r"^==== START logs for container (\S+) of pod ([^\s/]+)/(\S+) ====\n", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_TOO_DEEP = f"nested more than {MAX_DEPTH} deep"


@dataclass(frozen=True)
class Log:
    container: str
    namespace: str
    pod: str
    text: str | None
    """None when the dump breaks off inside it."""


class _Loader(yaml.CSafeLoader):
    """Keeps timestamps as the text that the API sent."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)


def decode_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), errors="replace").replace("\r\n", "\n")


def split_logs(text: str) -> tuple[str, list[Log]]:
    """The text without the log sections of a cluster-info dump, and those sections."""
    rest, logs, position = [], [], 0
    while start := _LOG_START.search(text, position):
        rest.append(text[position : start.start()])
        # The end marker follows an unterminated last line with no line break.
        marker = start[0].replace("START", "END", 1).rstrip()
        end = text.find(marker, start.end())
        logs.append(Log(start[1], start[2], start[3], text[start.end() : end] if end >= 0 else None))
        position = end + len(marker) if end >= 0 else len(text)
    return "".join([*rest, text[position:]]), logs


def _json_documents(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        document, position = decoder.raw_decode(text, space.end())
        yield document


def _check_yaml(text: str) -> None:
    """libyaml builds a document by recursion in C, and an alias can multiply it."""
    if len(text) > MAX_YAML_CHARACTERS:
        raise BadInput(f"past the limit of {MAX_YAML_CHARACTERS >> 20} MiB of YAML; save it with -o json")
    depth, has_version = 0, False
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        is_version = depth == 1 and isinstance(event, yaml.ScalarEvent) and event.value == "apiVersion"
        line = event.start_mark.line + 1 if event.start_mark else 1
        if depth > MAX_DEPTH:
            raise BadInput(_TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            raise BadInput(f"line {line} has a YAML alias, which kubectl never writes")
        if is_version and has_version:
            raise BadInput(f"a second output starts at line {line}; put a line --- above it")
        has_version = depth > 0 and (has_version or is_version)


def parse_documents(text: str) -> list[Any]:
    """Each JSON or YAML document, however many were appended to one file."""
    try:
        if text.lstrip().startswith(("{", "[")):
            return list(_json_documents(text))
        _check_yaml(text)
        return [document for document in yaml.load_all(text, _Loader) if document is not None]
    except json.JSONDecodeError as error:
        is_at_the_end = error.lineno > text.rstrip().count("\n") and not text.rstrip().endswith("\n}")
        hint = pasting_hint(text, error.lineno) or ("is it cut off?" if is_at_the_end else "was it edited there?")
        raise BadInput(f"not valid JSON at line {error.lineno}, column {error.colno}; {hint}") from None
    except yaml.MarkedYAMLError as error:
        if "nesting" in (error.problem or ""):
            raise BadInput(_TOO_DEEP) from None
        line = error.problem_mark.line if error.problem_mark else 0
        hint = (
            "YAML allows no tab there"
            if "\t" in "".join(text.split("\n")[line : line + 1])
            else pasting_hint(text, line + 1) or "is other text mixed in?"
        )
        raise BadInput(f"not valid YAML at line {line + 1}; {hint}") from None
    except (yaml.YAMLError, ValueError, KeyError, IndexError):
        raise BadInput("neither a bundle nor JSON or YAML text") from None
    except RecursionError:
        raise BadInput(_TOO_DEEP) from None
