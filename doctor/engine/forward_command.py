"""After --via-host the user has no kubeconfig of Karmada's, so a fix that needs one first makes it."""

from msgspec.structs import replace

from doctor.evidence.evidence import Evidence
from doctor.evidence.recording import Recording
from doctor.model.finding import Finding, Fix
from doctor.model.subject import HOST, MAIN
from doctor.shell import Shell, all_of, command, pipeline, variable

_FILE = variable("KARMADA_KUBECONFIG")
_NOTE = (
    "The `export` line copies Karmada's admin kubeconfig into a private file and starts a port-forward: run the lines "
    'in one shell, and afterwards `kill $!; rm "$KARMADA_KUBECONFIG"`.'
)


def _forward_command(see: Evidence) -> Shell | None:
    target = see.targets[MAIN]
    if not ((via := target.via) and via.secret and via.address):
        return None
    entry = "jsonpath={.data." + via.key.replace(".", r"\.") + "}"
    fetch = see.kubectl(HOST, "-n", via.namespace, "get", f"secret/{via.secret}", "-o", entry)
    forward = see.kubectl(
        HOST, "-n", via.namespace, "port-forward", via.workload, f"{via.port_here}:{via.address.port}"
    )
    point = see.kubectl(MAIN, "config", "set-cluster", target.cluster_name, *target.server_flags())
    answers = see.kubectl(MAIN, "get", "--raw", "/version")
    return all_of(
        Shell('export KARMADA_KUBECONFIG="$(mktemp)"'),
        pipeline(fetch, command("openssl", "base64", "-d", "-A", "-out", _FILE)),
        point,
        Shell(f"{{ {forward} >/dev/null & }}"),
        Shell(f"for _ in $(seq 20); do {answers} >/dev/null 2>&1 && break; sleep 1; done"),
    )


def with_forward_command(finding: Finding, recording: Recording) -> Finding:
    if not (finding.fix and MAIN in recording.targets and recording.targets[MAIN].via):
        return finding
    lines = list(finding.fix.commands)
    first = next((index for index, line in enumerate(lines) if _FILE in line), None)
    if first is None or not (forward := _forward_command(Evidence(recording))):
        return finding
    return replace(
        finding, fix=Fix(f"{finding.fix.text.rstrip(':.')}. {_NOTE}", [*lines[:first], forward, *lines[first:]])
    )
