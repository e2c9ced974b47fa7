"""Finds and merges kubeconfigs as kubectl does."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from doctor.evidence.kubeconfig_format import (
    MAX_KUBECONFIG_BYTES,
    ClusterEntry,
    ContextEntry,
    UserEntry,
    parse_kubeconfig,
)
from doctor.evidence.target import Address
from doctor.live.login import read_small_file
from doctor.model.errors import BadInput, NoKubeconfig, NoSuchContext, nearest
from doctor.text import listing

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

T = TypeVar("T")


@dataclass
class Defined(Generic[T]):
    entry: T
    file: str


@dataclass
class Merged:
    files: list[str] = field(default_factory=list)
    missing_files: list[str] = field(default_factory=list)
    current_context: str = ""
    clusters: dict[str, Defined[ClusterEntry]] = field(default_factory=dict)
    users: dict[str, Defined[UserEntry]] = field(default_factory=dict)
    contexts: dict[str, Defined[ContextEntry]] = field(default_factory=dict)

    def add(self, path: str) -> None:
        """The first file to define a name wins."""
        try:
            data = read_small_file(path, MAX_KUBECONFIG_BYTES)
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}") from None
        try:
            config = parse_kubeconfig(data)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        self.files.append(path)
        self.current_context = self.current_context or config.current_context
        for cluster in config.clusters:
            self.clusters.setdefault(cluster.name, Defined(cluster.cluster, path))
        for user in config.users:
            self.users.setdefault(user.name, Defined(user.user, path))
        for context in config.contexts:
            self.contexts.setdefault(context.name, Defined(context.context, path))


def _merge(path: str | None) -> Merged:
    merged = Merged()
    if path:
        merged.add(os.path.abspath(os.path.expanduser(path)))
        return merged
    listed = [os.path.abspath(entry) for entry in os.environ.get("KUBECONFIG", "").split(os.pathsep) if entry]
    for entry in dict.fromkeys(listed or [os.path.expanduser("~/.kube/config")]):
        if os.path.exists(entry):
            merged.add(entry)
        elif listed:
            merged.missing_files.append(entry)
    return merged


def _add_in_cluster_login(merged: Merged) -> None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "")
    token = str(SERVICE_ACCOUNT / "token")
    if host and port.isdecimal() and os.path.exists(token):
        name = merged.current_context = "in-cluster"
        cluster = ClusterEntry(f"https://{Address(host, int(port))}", certificate_authority="ca.crt")
        merged.clusters[name] = Defined(cluster, token)
        merged.users[name] = Defined(UserEntry(token_file=token), token)
        namespace = SERVICE_ACCOUNT / "namespace"
        context = ContextEntry(name, name, namespace.read_text().strip() if namespace.exists() else "")
        merged.contexts[name] = Defined(context, token)


def find_kubeconfig(path: str | None, context: str | None) -> Merged:
    """Raises BadInput when a file cannot be read or parsed, or when the named context does not exist."""
    merged = _merge(path)
    if not (path or merged.contexts or merged.clusters):
        _add_in_cluster_login(merged)
    if not (merged.contexts or merged.clusters):
        if path:
            raise BadInput(f"{path}: not a kubeconfig: it defines no cluster and no context")
        places = listing(merged.files + merged.missing_files or ["~/.kube/config"])
        raise NoKubeconfig(f"no kubeconfig in {places}: give --kubeconfig FILE, or try `doctor demo`")
    if context and context not in merged.contexts:
        known = nearest(context, merged.contexts) or merged.contexts
        raise NoSuchContext(f"{listing(merged.files)}: no context {context!r}; it has {listing(known)}")
    return merged
