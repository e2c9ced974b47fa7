"""Removes credentials from free text: logs, flags, URLs and error messages. It takes time linear in the text."""

import json
import re
import secrets
from base64 import b64encode
from functools import lru_cache
from urllib.parse import quote, quote_plus

from doctor.evidence.echoes import BEFORE_MYSQL_PASSWORD, Echoes
from doctor.evidence.hidden import REDACTED
from doctor.evidence.secret_names import is_harmless, is_secret_name

_SHORTEST_SECRET = 8
_SHORT_TEXT = 200
_LONG_TEXT = 2000
_MOST_UNCHANGED, _LONGEST_UNCHANGED = 50_000, 1000

_VENDOR_PREFIX = r"(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AKIA|ASIA|AIza|sha256~|k8s-aws-v1\.|ya29\.|hvs\.)"
# Names, uids and times differ in every object, so no cache helps with them. No shape or assignment fits in one.
_SHAPELESS = re.compile(rf"(?!{_VENDOR_PREFIX})[a-z0-9-]+|[0-9-]{{10}}T[0-9:.]+Z")
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
    r"|(?<![\w-])(?:"
    r"(?:LS0tLS1CRUdJTi|ZXlK|YXBpVmVyc2lvbj)[\w+/=]{20,}"  # PEM, a JSON Web Token or a manifest, in base64
    r"|eyJ[\w+/=-]{8,}+(?:\.[\w-]*+){0,4}"  # JSON in base64, as in a JSON Web Token
    rf"|{_VENDOR_PREFIX}[\w.-]{{16,}}"
    r"|(?<![./])(?=[a-z.]{0,22}\d)[a-z0-9]{6}\.[a-z0-9]{16}(?![\w-]|\.\w)"  # bootstrap token
    r"|(?<![+/:.])(?=[a-z0-9+/]{0,63}[A-Z])[A-Za-z0-9+/]{64}(?=\r?\n|\\n|\Z)"  # a line of a key whose start is cut off
    r"|(?:(?<=[Bb]earer )|(?<=Basic ))(?![a-z]{1,14}\b)[\w.~+/=:-]{8,}"
    r"|(?<=Invalid value: )[\w.&*\[\]]{0,80}\{.*\}\]?"  # a refused update quotes whole pod specs, variables and all
    r"|(?<=://)(?:[^\s/\"']{1,512}|[\w.-]{1,64}:(?!\d+/)[^\s\"']{1,256})(?=@)"  # user and password in a URL
    r"|(?<=:)[^\s:]{1,128}(?=@(?:tcp|unix)\()"  # password in a MySQL address
    r"|(?:(?<= -u )|(?<= --user )|(?<=--user=))[\"']?[\w.@-]{1,64}:\S+"  # curl's login
    r")"
    r"|\[(?:\d{1,3} ){12,}+\d*\]?"  # bytes, as Go prints them
    r"|(?:(?<=[\"yg][dD]ata\":)|(?<=[\"yg][dD]ata\\\":)) ?\{[^}\n]*+\}?"  # a Secret
)
_ASSIGNMENT = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-]++)"
    # A variable as JSON or Go prints it, an XML element, or an assignment.
    r"""(?P<sign>\\*+", ?\\*+"value\\*+": ?|\\*+"?, ?Value:(?!,)|>(?=[^<\n]{1,256}</)"""
    r"""|\\*+["']?[ \t]*+(?:=>|[=:])[ \t]*+)"""
    r"|(?<![\w.-])(?P<flag>-[\w.-]++)[ \t]++(?!-)"
    # In prose, only quotes or a digit tell a password from the next word.
    r"|\b(?P<word>(?i:passw(?:or)?d|passphrase|pwd|api[ _-]?key|identified by))"
    r"(?: is| was)?[ \t]++(?=\\*+[\"']|[^\s\d]{0,64}+\d)"
)
_VALUE = re.compile(
    r"""\\++"(?:[^"\\\n]|\\++[^"\\\n])*+(?:\\++")?|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|\[[^\]\n]*+\]?"""
    r"""|(?:(?:Bearer|Basic|Token|Negotiate|ApiKey) )?(?:[^\s"'&,;]|[&,;](?![\s"']|[\w.-]{1,40}=|\Z))++"""
)
# No name stands before these: mysql's -pVALUE, and a variable whose value is printed first.
_UNNAMED = re.compile(
    rf"(?P<client>{BEFORE_MYSQL_PASSWORD})"
    r"""(?:"[^"\n]{1,256}"|'[^'\n]{1,256}'|[^\s"']{1,256})"""
    r"""|(?P<key>value\\*+": ?\\*+")[^"\n]{1,256}?(?=\\*+", ?\\*+"name\\*+": ?\\*+"(?P<name>[\w.-]++))"""
)
_COOKIES = re.compile(r"""[^\s"'=]{1,128}=[^\n"']*+""")
_PROSE = re.compile(r"[A-Za-z][a-z]{0,15}[.:]?|x509:|HTTP|(?:Bearer|Basic) <redacted>")
_OBJECT_NAME = re.compile(r"[a-z0-9-]++/[a-z0-9.-]++:?")
_PORT = re.compile(r"\d{1,5}(?:[:/].*)?")
_ORDINARY_NAME = re.compile(r"[a-z]++\d?|(?:https?://)?[a-z0-9]++(?:[.:/_-][a-z0-9]++)++/?")
_MAY_NAME_SOMETHING = re.compile(r"(?:secrets?|url|endpoint|host|service|audience|issuer)$", re.IGNORECASE)


def _secret_value(text: str, assignment: re.Match[str]) -> re.Match[str] | None:
    name, sign = assignment["name"] or assignment["flag"] or "password", assignment["sign"]
    before = text[assignment.start() - 1 : assignment.start()] or " "
    # Controllers log the `key` of their queue; images and RBAC names have colons of their own.
    if not is_secret_name(name) or (name == "key" and before not in "?&") or (sign == ":" and before in "/:"):
        return None
    name = name.lower()
    value = (name.endswith("cookie") and _COOKIES.match(text, assignment.end())) or _VALUE.match(text, assignment.end())
    if not value or len(value[0]) > 256:
        return value
    bare = value[0].strip("\\\"'")
    is_wording = "pass" not in name and (
        (sign == ": " and _PROSE.fullmatch(value[0]))
        or (sign == ":" and _PORT.fullmatch(bare))
        or (name == "secret" and _OBJECT_NAME.fullmatch(bare))
    )
    return None if is_wording or is_harmless(bare) else value


def _hide_unnamed(found: re.Match[str]) -> str:
    is_secret = found["name"] is None or is_secret_name(found["name"])
    return f"{found['client'] or found['key']}{REDACTED}" if is_secret else found[0]


def _hide_by_shape(text: str) -> str:
    text, kept = _UNNAMED.sub(_hide_unnamed, _SHAPES.sub(REDACTED, text)), []
    done = position = 0
    while assignment := _ASSIGNMENT.search(text, position):
        position = assignment.end()
        if value := _secret_value(text, assignment):
            kept += [text[done:position], REDACTED]
            done = position = value.end()
    return "".join([*kept, text[done:]])


# Objects repeat the same short strings thousands of times.
_hide_in_short_text = lru_cache(maxsize=8192)(_hide_by_shape)
# And some longer ones, such as Karmada's list of the annotations that it manages.
_hide_in_longer_text = lru_cache(maxsize=256)(_hide_by_shape)


def _spellings(secret: str) -> set[str]:
    """The secret as it is, escaped for a URL or JSON, in hex, and at each of its three offsets in longer base64."""
    data = secret.encode(errors="replace")
    forms = {secret, quote(data, safe=""), quote_plus(data), json.dumps(secret)[1:-1], data.hex()}
    forms.add(b64encode(data).decode())
    for skipped in range(3):
        whole_groups = data[skipped:][: (len(data) - skipped) // 3 * 3]
        forms.add(b64encode(whole_groups).decode())
    return {form for form in forms if len(form) >= _SHORTEST_SECRET}


class Scrubber:
    """Hides whatever looks like a credential, and the exact credentials that this run has handled."""

    def __init__(self) -> None:
        self.echoes = Echoes()
        """All other hidden values. Checks read messages with them; reports and bundles do not."""
        self.digest_key = secrets.token_bytes(32)
        self._known: set[str] = set()
        self._ordinary: set[str] = set()
        # By their first characters, so that the cost does not grow with the number of secrets.
        self._by_start: dict[str, list[str]] = {}
        # Most secrets are tokens, which are too long to be in most texts.
        self._short_by_start: dict[str, list[str]] = {}
        self.unchanged: set[str] = set()
        """Texts that `field` has lately returned as they were, and still would."""

    def heir(self) -> "Scrubber":
        """One that knows what this one knows, for a run that takes over redacted objects. Threads share neither."""
        heir = Scrubber()
        heir.echoes, heir.digest_key = self.echoes.heir(), self.digest_key
        for secret in self._known.copy():
            heir.remember(secret)
        return heir

    def remember(self, secret: str) -> None:
        # Shorter strings would match ordinary words.
        if len(secret) < _SHORTEST_SECRET or secret in self._known or is_harmless(secret):
            return
        self._known.add(secret)
        self.unchanged.clear()
        if _ORDINARY_NAME.fullmatch(secret):
            self._ordinary.add(secret)
        for form in _spellings(secret):
            self._by_start.setdefault(form[:_SHORTEST_SECRET], []).append(form)
            if len(form) < _SHORT_TEXT:
                self._short_by_start.setdefault(form[:_SHORTEST_SECRET], []).append(form)

    def remember_named(self, name: str, value: str) -> bool:
        """Remembers a variable, flag or Secret key, unless it is like `CERT_SECRET=webhook-cert`."""
        is_reference = _MAY_NAME_SOMETHING.search(name) and _ORDINARY_NAME.fullmatch(value)
        is_credential = is_secret_name(name) and len(value) < 256 and not is_reference and REDACTED not in value
        if is_credential:
            self.remember(value.strip())
        return is_credential

    def __call__(self, text: str) -> str:
        return self._scrub(text, set())

    def field(self, text: str) -> str:
        """For the fields of objects, where a password such as `postgres` is also the name of something."""
        if len(text) < _SHORT_TEXT and not self._short_by_start and _SHAPELESS.fullmatch(text):
            scrubbed = text
        else:
            scrubbed = self._scrub(text, self._ordinary)
        if scrubbed == text and len(text) < _LONGEST_UNCHANGED:
            if len(self.unchanged) > _MOST_UNCHANGED:
                self.unchanged.clear()
            self.unchanged.add(text)
        return scrubbed

    def without_credentials(self, text: str) -> str:
        """For a report, whose own wording has names and shapes that the patterns would take for credentials."""
        return self._without_known(text, self._ordinary)

    def _scrub(self, text: str, spared: set[str]) -> str:
        if len(text) < _SHORTEST_SECRET or _SHAPELESS.fullmatch(text := self._without_known(text, spared)):
            return text
        if len(text) < _SHORT_TEXT:
            return _hide_in_short_text(text)
        return _hide_in_longer_text(text) if len(text) < _LONG_TEXT else _hide_by_shape(text)

    def _without_known(self, text: str, spared: set[str]) -> str:
        starts = self._short_by_start if len(text) < _SHORT_TEXT else self._by_start
        if len(starts) < min(len(text) * 3, 200):
            present = [start for start in starts if start in text]
        else:
            windows = (text[at : at + _SHORTEST_SECRET] for at in range(len(text)))
            present = list({window for window in windows if window in starts})
        if present:
            for form in sorted((form for s in present for form in starts[s]), key=lambda form: (-len(form), form)):
                if form not in spared:
                    text = text.replace(form, REDACTED)
        return text
