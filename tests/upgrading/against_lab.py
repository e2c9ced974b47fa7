"""Tries `preflight upgrade` on the Helm lab: `python -m tests.upgrading.against_lab FOLDER VERSION FLAG`.

FOLDER holds the programs of the newer VERSION, which refuses FLAG of karmada-aggregated-apiserver. The preflight must
fail with the flag, and the newer program must stop. Without the flag it must pass, and the newer programs must work.
The lab keeps its CRDs, and $LAB/bin keeps the newer programs.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from fixtures.faults.shell import wait_until
from fixtures.mutate import oracle
from fixtures.mutate.kubectl import HOST, KARMADA

SERVER = "deployment/prod-aggregated-apiserver"
OTHERS = [f"deployment/prod-{name}" for name in ("controller-manager", "scheduler", "webhook", "search")]
BIN = Path(os.environ["LAB"], "bin")


def host(*arguments):
    return HOST("-n", "fleet", *arguments)


def await_rollout(name):
    wait_until(f"{name} runs", lambda: "successfully" in host("rollout", "status", name, "--watch=false"), 180)


def patch_command(index, **operation):
    path = f"/spec/template/spec/containers/0/command/{index}"
    host("patch", SERVER, "--type=json", "-p", json.dumps([{"path": path, **operation}]))
    await_rollout(SERVER)


def install(programs):
    for program in programs:
        (BIN / program.name).unlink(missing_ok=True)
        (BIN / program.name).symlink_to(program)


def preflight(version):
    targets = "--kubeconfig", KARMADA.kubeconfig, "--host-kubeconfig", HOST.kubeconfig
    doctor = sys.executable, "-m", "doctor", "preflight", "upgrade", "--to", version, *targets, "-o", "json"
    done = subprocess.run(doctor, capture_output=True, timeout=300, check=False)
    findings = json.loads(done.stdout)["findings"]
    print(f"exit {done.returncode}", *(f"  {f['severity']} {f['code']}: {f['summary']}" for f in findings), sep="\n")
    return done.returncode, [finding["code"] for finding in findings if finding["severity"] == "fail"]


def is_refused_in_log():
    pods = [name for name in host("get", "pods", "-o", "name").split() if "aggregated" in name]
    return any("invalid argument" in (log := host("logs", pod)) or "unknown flag" in log for pod in pods)


def main(folder, version, flag):
    newer = list(Path(folder).glob("karmada-*"))
    patch_command(1, op="add", value=flag)
    assert preflight(version) == (1, ["upgrade.flag-removed"])

    for program in newer:
        (BIN / program.name).rename(BIN / f"{program.name}.old")
    install(newer)
    host("rollout", "restart", SERVER)
    wait_until("the newer program refuses the flag", is_refused_in_log)
    print(f"{version} refuses {flag}")

    for program in newer:
        (BIN / f"{program.name}.old").replace(BIN / program.name)
    patch_command(1, op="remove")
    wait_until("the preflight passes", lambda: preflight(version) == (0, []))

    install(newer)
    for name in SERVER, *OTHERS:
        host("rollout", "restart", name)
        await_rollout(name)
    wait_until("the standing workloads are created", lambda: not oracle.apply_standing())
    wait_until("the fleet works", lambda: not oracle.first_broken_step(), 180)
    print(f"{version} runs, and the fleet works")


if __name__ == "__main__":
    main(*sys.argv[1:])
