"""`doctor check` on the healthy lab, against its own requests made one by one with kubectl. Runs inside the lab."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from doctor import HOST, MAIN
from doctor.live.loop import run_loop
from doctor.session import Request, Session

ROUNDS = 7
TARGET_SPEEDUP, TARGET_MEGABYTES = 3, 150
KUBECONFIGS = {MAIN: f"{os.environ['LAB']}/karmada.config", HOST: f"{os.environ['LAB']}/host.config"}


def kubectl_lines() -> list[list[str]]:
    """The API reads of one run. Handshakes and etcd's status have no kubectl form, which favours kubectl."""
    session = Session(Request(kubeconfig=KUBECONFIGS[MAIN], host_kubeconfig=KUBECONFIGS[HOST]))
    run_loop(session.diagnose())
    assert session.live
    return [
        ["kubectl", "--kubeconfig", KUBECONFIGS[cluster], "get", "--raw", path]
        for cluster, method, path in session.live.traffic.requests
        if method == "GET" and cluster in KUBECONFIGS
    ]


def run_kubectl(lines: list[list[str]]) -> float:
    start = time.perf_counter()
    for line in lines:
        subprocess.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
    return time.perf_counter() - start


def run_doctor() -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    targets = ["--kubeconfig", KUBECONFIGS[MAIN], "--host-kubeconfig", KUBECONFIGS[HOST]]
    start = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("doctor"), "check", *targets, "-o", "json"], stdout=subprocess.PIPE
    )
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status or not json.loads(output)["complete"]:
        sys.exit("The lab is not healthy, so the run does not count.")
    return seconds, usage.ru_maxrss / 1024


def main() -> int:
    lines = kubectl_lines()
    rounds = [(*run_doctor(), run_kubectl(lines)) for _ in range(ROUNDS)]
    doctor, megabytes, kubectl = zip(*rounds, strict=True)
    speedup = median(kubectl) / median(doctor)
    print(f"doctor check: {median(doctor):.2f} s, {max(megabytes):.0f} MB (target: under {TARGET_MEGABYTES})")
    print(f"{len(lines)} requests with kubectl: {median(kubectl):.2f} s")
    print(f"{speedup:.1f} times as fast (target: {TARGET_SPEEDUP}); medians of {ROUNDS} alternating rounds")
    return int(speedup < TARGET_SPEEDUP or max(megabytes) >= TARGET_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
