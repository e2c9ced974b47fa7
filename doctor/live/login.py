"""A target together with its credentials, which stay inside the live source."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from doctor.evidence.descriptions import is_ip
from doctor.evidence.kubeconfig_format import ExecEntry
from doctor.evidence.target import Address, Target
from doctor.model.errors import BadInput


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
    bootstrap_token: str = ""
    """Never sent on this connection, which is not verified."""
    proxy_url: str = ""
    """The kubeconfig's own. Without one, the environment decides for each address."""
    ignores_proxy_settings: bool = False
    """The proxy was chosen by the server's name, and `server` now holds its address."""
    headers: list[tuple[str, str]] = field(default_factory=list)


def read_small_file(path: str, limit: int) -> bytes:
    with Path(path).open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise BadInput(f"{path}: larger than the limit of {limit >> 20} MiB")
    return data


def is_host(name: str) -> bool:
    return is_ip(name) or bool(re.fullmatch(r"(?:[\w-]{1,63}(?:\.|\Z))++", name))


def with_scheme(server: str, default: str = "https") -> str | None:
    """The URL of a server as users type it; None when it is no http or https URL."""
    scheme, separator, rest = server.strip().partition("://")
    url = f"{scheme.lower()}://{rest}" if separator else f"{default}://{scheme}"
    address = Address.parse(url) if url.startswith(("http://", "https://")) and url.isprintable() else None
    return url if address and is_host(address.host) else None
