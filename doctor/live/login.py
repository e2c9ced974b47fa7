"""A target together with its credentials, which stay inside the live source."""

import os
import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from doctor.evidence.descriptions import is_ip
from doctor.evidence.failure import Unavailable
from doctor.evidence.kubeconfig_format import ExecEntry
from doctor.evidence.target import Address, Target
from doctor.model.errors import BadInput


class Issued(msgspec.Struct, rename="camel"):
    """What a credential plugin printed."""

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def __repr__(self) -> str:
        return "Issued(...)"


@dataclass(repr=False)
class Login:
    target: Target
    server: str = ""
    authority: bytes = b""
    certificate: bytes = b""
    key: bytes = b""
    token: str = ""
    basic_auth: tuple[str, str] | None = None
    impersonation: list[tuple[str, str]] = field(default_factory=list)
    plugin: ExecEntry | None = None
    plugin_config: object = None
    """What the cluster entry holds for the plugin."""
    issued: Issued | Unavailable | None = None
    """What came of the plugin, when it was run ahead of the checks."""
    bootstrap_token: str = ""
    """Never sent on this connection, which is not verified."""
    proxy_url: str = ""
    """The kubeconfig's own. Without one, the environment decides for each address."""
    ignores_proxy_settings: bool = False
    """The proxy was chosen by the server's name, and `server` now holds its address."""
    unix_socket: str | None = None
    """A port-forward, which is dialled in place of `server` and of any proxy."""
    headers: list[tuple[str, str]] = field(default_factory=list)
    is_one_of_many: bool = False
    """It gets one connection, which is closed when idle: a thousand open ones would use up the process's files."""


def read_small_file(path: str, limit: int) -> bytes:
    with Path(path).open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise BadInput(f"{path}: larger than the limit of {limit >> 20} MiB")
    return data


def runs_in_a_pod() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))


def is_host(name: str) -> bool:
    return is_ip(name) or bool(re.fullmatch(r"(?:[\w-]{1,63}(?:\.|\Z))++", name))


def with_scheme(server: str, default: str = "https") -> str | None:
    """The URL of a server as users type it; None when it is no http or https URL."""
    scheme, separator, rest = server.strip().partition("://")
    url = f"{scheme.lower()}://{rest}" if separator else f"{default}://{scheme}"
    address = Address.parse(url) if url.startswith(("http://", "https://")) and url.isprintable() else None
    return url if address and is_host(address.host) else None
