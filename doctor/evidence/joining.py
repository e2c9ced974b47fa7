"""What `karmadactl join` or `register` would be given, besides Karmada's own kubeconfig."""

from dataclasses import dataclass, field

JOINER = "member"
"""The target that is about to join."""
BOOTSTRAP = "bootstrap"
"""The target that is the address given to `register`."""


@dataclass(frozen=True, kw_only=True)
class Joining:
    kubeconfig: str | None = None
    context: str | None = None
    endpoint: str | None = None
    token: str = field(default="", repr=False)
    ca_hashes: tuple[str, ...] = ()
