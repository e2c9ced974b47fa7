"""What a finding or a check is about."""

from typing import Protocol

from msgspec import Struct

MAIN = "main"
"""The cluster behind `--kubeconfig`. The report renames it once the run has shown what it is."""
HOST = "host"
"""The cluster behind `--host-kubeconfig`."""
HERE = "here"
"""The vantage of the machine that runs the doctor."""


def member_cluster(name: str) -> str:
    """The cluster that a Karmada member is. A member may well be called `host`, and must not be taken for it."""
    return f"member/{name}" if name in (MAIN, HOST, HERE, "karmada") else name


class Subject(Struct, frozen=True):
    """An object in a cluster or, with no kind, the cluster itself."""

    cluster: str
    group: str = ""
    kind: str = ""
    namespace: str | None = None
    name: str = ""

    @property
    def subject(self) -> "Subject":
        return self

    @property
    def qualified_name(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.qualified_name}" if self.kind else self.cluster


class HasSubject(Protocol):
    @property
    def subject(self) -> Subject: ...
