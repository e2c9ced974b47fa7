"""Recordings of real faults in the lab, which ship with the doctor."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from doctor.session import Request


@dataclass(frozen=True)
class Case:
    name: str
    symptom: str
    recording: str
    """The name of the lab's scenario."""
    command: str | None = None
    only: tuple[str, ...] = ()

    def request(self) -> "Request":
        from doctor.engine.selection import Selection
        from doctor.session import Request

        bundle = Path(__file__).with_name(f"{self.recording}.tar.gz")
        return Request(bundle=bundle, selection=Selection(self.only, command=self.command))


CASES = [
    Case("etcd", "Karmada's pods crash-loop", "etcd-not-running"),
    Case("certificate", "x509: certificate is valid for other addresses", "certificate-name-missing"),
    Case("kubeconfig", 'kubectl has no resource type "clusters"', "karmada-host-kubeconfig-given"),
]
