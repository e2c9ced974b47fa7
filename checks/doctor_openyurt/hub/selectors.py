"""Label and field selectors, as a URL spells them. A malformed one raises ValueError."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_KEY = r"(?:[a-z0-9.-]+/)?[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?"
_VALUE = r"(?:[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)?"
_LABEL_TERM = re.compile(
    rf"(?P<absent>!)?\s*(?P<key>{_KEY})"
    rf"(?:\s*(?P<sign>==|=|!=|<|>)\s*(?P<value>{_VALUE})|\s+(?P<word>in|notin)\s*\((?P<values>[\w\s.,-]*)\))?"
)
_FIELD_TERM = re.compile(r"(?P<key>.*?)(?P<sign>!=|==|=)(?P<value>[^=]*)")


class Term(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, fields: Mapping[str, str]) -> bool:
        value = fields.get(self.key)
        if self.operator in ("<", ">"):
            if value is None or not value.isdecimal():
                return False
            return int(value) < int(self.values[0]) if self.operator == "<" else int(value) > int(self.values[0])
        is_met = value in self.values if self.operator in ("in", "notin") else value is not None
        return is_met == (self.operator in ("in", "exists"))


_OPERATORS = {"=": "in", "==": "in", "!=": "notin", "<": "<", ">": ">"}


def label_terms(selector: str) -> tuple[Term, ...]:
    terms = []
    for text in re.split(r",(?![^(]*\))", selector) if selector.strip() else ():
        match = _LABEL_TERM.fullmatch(text.strip())
        is_bad_bound = match and match["sign"] in ("<", ">") and not match["value"].isdecimal()
        if not match or is_bad_bound or (match["absent"] and (match["sign"] or match["word"])):
            raise ValueError(f"labelSelector term {text!r} is malformed")
        if match["sign"]:
            terms.append(Term(match["key"], _OPERATORS[match["sign"]], (match["value"],)))
        elif match["word"]:
            terms.append(Term(match["key"], match["word"], tuple(sorted(map(str.strip, match["values"].split(","))))))
        else:
            terms.append(Term(match["key"], "absent" if match["absent"] else "exists"))
    return tuple(terms)


def field_terms(selector: str) -> tuple[Term, ...]:
    terms = []
    for text in filter(None, selector.split(",")):
        if not (match := _FIELD_TERM.fullmatch(text)):
            raise ValueError(f"fieldSelector term {text!r} is malformed")
        terms.append(Term(match["key"], _OPERATORS[match["sign"]], (match["value"],)))
    return tuple(terms)


def required_value(terms: tuple[Term, ...], key: str) -> str:
    return next((term.values[0] for term in terms if (term.key, term.operator) == (key, "in")), "")
