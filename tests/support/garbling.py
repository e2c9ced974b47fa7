"""Strategies that spoil a sound input, which reaches further into a parser than random input does."""

import os
import re
from copy import copy
from functools import reduce
from operator import getitem
from random import Random

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

WIDTH = int(os.environ.get("WIDE", "0"))
"""WIDE=20 tries twenty times as many examples, and new ones."""


def seeded(*parts):
    return Random(repr((WIDTH, *parts)))


class _Absent:
    def __repr__(self):
        return "ABSENT"


ABSENT = _Absent()
ODD_TIMES = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "0001-01-01T00:00:00+14:00", "1970-01-01T00:00:00Z"]
ODD_TEXTS = [
    *("", " ", "x", "-", "--", "/", "..", ":", "=", "*", "(", "[", "%", "{x}", "\\", "\n", "\0", "a.b/c", "é\u202e"),
    *("²", "0", "-1", "1e999", "nan", "9" * 5000, "https://[", "http://a:99999", "null", "[]", '{"a":1}'),
    *("[bold]<b>\x1b[2J", "2026-01-01T00:00:00", *ODD_TIMES),
]
ODD_INTEGERS = [0, -1, 1, 65536, 2**31, 2**63 - 1, -(2**63)]
ODD_SHAPES = [ABSENT, None, True, False, [], {}, [None], [[]], [{}], [""], {"": None}, {"a": {}}]
ODD_VALUES = [*ODD_SHAPES, *ODD_INTEGERS, 0.5, 1e308, *ODD_TEXTS]

_FRAGMENTS = [
    *(text.encode() for text in ODD_TEXTS),
    *(b"\xff", b"\xef\xbb\xbf", b"\r\n", b"\t", b'"', b"'", b",", b"]", b"{", b"}", b"#", b"? ", b"- ", b": "),
    *(b"&a ", b"*a ", b"<<: ", b"!!set ", b"!!binary ", b"!!bool ", b"!!int ", b"!!float ", b"!!omap ", b"!x ", b"|\n"),
    *(b"\n---\n", b".inf", b"NaN", b"0x_", b"1:2", b"\\ud800", b"\\U99999999", b"%YAML 9.9\n", b"[" * 2000),
]


def examples(number):
    wide = {"max_examples": number * WIDTH, "derandomize": False} if WIDTH else {"max_examples": number}
    return settings(**wide, suppress_health_check=list(HealthCheck))


def places(document, path=()):
    """The path to every value inside."""
    if isinstance(document, dict | list):
        for key, child in document.items() if isinstance(document, dict) else enumerate(document):
            yield (*path, key)
            yield from places(child, (*path, key))


def value_at(document, path):
    return reduce(getitem, path, document)


def with_value(document, path, value):
    changed = copy(document)
    if len(path) > 1:
        changed[path[0]] = with_value(document[path[0]], path[1:], value)
    elif value is ABSENT:
        del changed[path[0]]
    else:
        changed[path[0]] = value
    return changed


def garbled(document, random):
    for _ in range(random.randint(1, 3)):
        if paths := list(places(document)):
            document = with_value(document, random.choice(paths), random.choice(ODD_VALUES))
    return document


def garbled_document(document):
    return st.randoms(use_true_random=True).map(lambda random: garbled(document, random))


def spliced(data, random):
    """With a few pieces cut out, repeated or replaced, mostly at the start of a word."""
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(data))
        start = random.choice([start, data.find(b" ", start) + 1])
        end = random.choice([start, start + 1, start + random.randint(2, 30), max(start, data.find(b"\n", start))])
        middle = random.choice([b"", data[start:end] * 2, random.randbytes(1), *random.sample(_FRAGMENTS, 5)])
        data = data[:start] + middle + (data[end:] if random.random() > 0.05 else b"")
    return data


def garbled_bytes(data):
    return st.randoms(use_true_random=True).map(lambda random: spliced(data, random))


def garbled_text(*texts):
    return st.one_of([garbled_bytes(text.encode()) for text in texts]).map(lambda data: data.decode(errors="replace"))


def odd_but_of_its_type(value, random):
    """What typed decoding lets through, so that it reaches the checks."""
    if random.random() < 0.2:
        return ABSENT
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return random.choice(ODD_INTEGERS)
    if not isinstance(value, str):
        return type(value)()
    if re.fullmatch(r"\d{4}-.*Z", value):
        return random.choice(ODD_TIMES)
    return random.choice([random.choice(ODD_TEXTS), spliced(value.encode(), random).decode(errors="replace")])


def of_another_type(value, random):
    """Never text for a number or the reverse, since a port may be either."""
    others = ([7], {"a": [7]}) if isinstance(value, int | str) else (7, "x", [7], {"a": [7]})
    return random.choice([other for other in others if not isinstance(value, type(other))])
