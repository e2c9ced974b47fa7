"""Removes credentials from free text: logs, flags, URLs and error messages."""

import re
from base64 import b64encode

REDACTED = "<redacted>"

_SECRET_WORD = (
    r"token|passw(?:or)?d|passphrase|requirepass|pwd|secret|credential|authorization|cookie|signature|dsn"
    r"|(?:api|access|private|account|license|client|encryption|signing)[-_]?key|key[-_]?data"
)
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}|(?:^|[-_.])(?:pass|key|auth|sig)$", re.IGNORECASE)
_NAMES_A_PLACE = re.compile(
    r"(?:file|path|dir|name|namespace|ref|ttl|mode|kubeconfig|expiration|report-secrets)$", re.IGNORECASE
)
_HARMLESS_VALUE = re.compile(r"true|false|null|nil|\"\"|''|\$\(\w+\)", re.IGNORECASE)

# Most text holds none of these, and is let through after one cheap search.
_HINT = re.compile(r"[=:]|--|eyJ|LS0t|[Bb](?:earer|asic) |\.[a-z0-9]{16}\b")
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
    r"|LS0tLS1CRUdJTi[\w+/=]{40,}"  # PEM in base64
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # JSON Web Token
    r"|(?<![\w./-])(?=[a-z.]{0,22}\d)[a-z0-9]{6}\.[a-z0-9]{16}(?![\w-]|\.\w)"  # bootstrap token
    r"|(?:(?<=[Bb]earer )|(?<=Basic ))(?![a-z]{1,14}\b)[\w.~+/=-]{8,}"
    r"|(?<=://)[^\s/\"']{1,512}(?=@)"  # user and password in a URL
)
_VALUE = r"""(?P<value>\\"(?:[^"\\]|\\[^"])*\\"|"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"'&,;]+)"""
_ASSIGNMENT = re.compile(
    rf"(?<![\w.-])(?P<name>[\w.-]{{0,64}}?(?:{_SECRET_WORD}|pass|sig)[\w.-]{{0,32}})"
    rf"""(?P<sign>\\?["']?[ \t]?[=:][ \t]*|[ \t]+){_VALUE}""",
    re.IGNORECASE,
)
_PROSE = re.compile(r"[A-Za-z][a-z]{0,15}[.:]?|<redacted>")


def is_secret_name(name: str) -> bool:
    """Whether a flag, variable or field of this name holds a credential, and not merely says where one is."""
    return bool(_SECRET_NAME.search(name)) and not _NAMES_A_PLACE.search(name)


def is_harmless(value: str) -> bool:
    return not value or bool(_HARMLESS_VALUE.fullmatch(value))


def _hide_assignment(match: re.Match[str]) -> str:
    name, sign, value = match["name"], match["sign"], match["value"]
    is_prose = (sign.isspace() and not name.startswith("-")) or (
        sign == ": " and "pass" not in name.lower() and _PROSE.fullmatch(value)
    )
    if is_prose or not is_secret_name(name) or is_harmless(value):
        # What follows a harmless name may itself be an assignment.
        return name + sign + _ASSIGNMENT.sub(_hide_assignment, value[:4096]) + value[4096:]
    return name + sign + REDACTED


class Scrubber:
    """Hides whatever looks like a credential, and the exact credentials that this run has handled."""

    def __init__(self) -> None:
        self._known: set[str] = set()

    def remember(self, secret: str) -> None:
        # Tokens with the shape of a JWT are caught by shape; shorter strings would match ordinary words.
        if len(secret) >= 8 and not _SHAPES.fullmatch(secret):
            self._known |= {secret, b64encode(secret.encode(errors="replace")).decode()}

    def remember_named(self, name: str, value: str) -> None:
        if is_secret_name(name) and len(value) < 256:
            self.remember(value.strip())

    def __call__(self, text: str) -> str:
        if len(text) < 8:
            return text
        for secret in self._known:
            text = text.replace(secret, REDACTED)
        if not _HINT.search(text):
            return text
        return _ASSIGNMENT.sub(_hide_assignment, _SHAPES.sub(REDACTED, text))
