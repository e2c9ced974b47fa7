"""The member and search checks on a large fleet: python -m benchmarks.many_members

One process plays Karmada and every member over TLS on loopback, so the figures are the doctor's own cost.
"""

import asyncio
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tests.support.api_server import encoded, kubeconfig
from tests.support.pki import issue
from tests.support.servers import tls

RUNS = ((100, 0), (1000, 0), (1000, 100))
"""Members, and how many of them never answer."""
OLD = "2020-01-01T00:00:00Z"
WEB = {"name": "web", "namespace": "shop", "creationTimestamp": OLD}
DEPLOYMENTS = {"name": "deployments", "kind": "Deployment"}


def listed(items) -> dict:
    return {"metadata": {}, "items": list(items)}


class Fleet:
    def __init__(self, dead: int) -> None:
        self.ca, self.dead = issue("fleet"), {f"m{number}" for number in range(dead)}
        self.tls = tls(issue("server", self.ca, names=["127.0.0.1"]))
        self.bundle = encoded(self.ca.pem)
        self.requests: Counter[str] = Counter()
        self.urls: dict[str, str] = {}

    async def listen(self, name: str) -> asyncio.Server:
        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                while True:
                    path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().partition("?")[0]
                    member, _, inner = path.partition("/clusters/")[2].partition("/proxy")
                    self.requests["members" if member or name != "karmada" else "karmada"] += 1
                    if (member or name) in self.dead:
                        continue
                    body = self.of_karmada(path) if name == "karmada" and not member else self.of_member(inner or path)
                    data = json.dumps(body).encode()
                    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n"
                    writer.write(head.encode() + data)
            writer.close()

        server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=self.tls, backlog=1024)
        self.urls[name] = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return server

    def of_member(self, path: str) -> dict:
        return {"versions": ["v1"]} if path == "/api" else listed([{"metadata": WEB}] * path.endswith("deployments"))

    def of_karmada(self, path: str) -> dict:
        names = [name for name in self.urls if name != "karmada"]
        match path.rpartition("/")[2]:
            case "apis":
                return {"groups": [{"name": f"{name}.karmada.io"} for name in ("policy", "cluster", "search")]}
            case "v1":
                return {"resources": [DEPLOYMENTS]}
            case "clusters":
                return listed(map(self.cluster, names))
            case "secrets":
                return listed(self.secret(name + end) for name in names for end in ("", "-impersonator"))
            case "resourceregistries":
                selectors = [{"apiVersion": "apps/v1", "kind": "Deployment"}]
                return listed([{"metadata": {"name": "all"}, "spec": {"resourceSelectors": selectors}}])
            case "deployments":
                origins = ({"resource.karmada.io/cached-from-cluster": name} for name in names if name not in self.dead)
                return listed({"metadata": WEB | {"annotations": origin}} for origin in origins)
        return self.secret(path.rpartition("/")[2]) if "/secrets/" in path else listed([])

    def secret(self, name: str) -> dict:
        data = {"token": encoded(b"eyJhbGciOiJub25lIn0.eyJzdWIiOiJub2JvZHkifQ.x")}
        data |= {} if name.endswith("impersonator") else {"caBundle": self.bundle}
        return {"metadata": {"name": name, "namespace": "karmada-cluster"}, "data": data}

    def cluster(self, name: str) -> dict:
        spec: dict = {"id": name, "syncMode": "Push", "apiEndpoint": self.urls[name]}
        for field, end in ("secretRef", ""), ("impersonatorSecretRef", "-impersonator"):
            spec[field] = {"namespace": "karmada-cluster", "name": name + end}
        # About as many APIs as a stock cluster has.
        others = [{"name": f"things{number}", "kind": f"Thing{number}"} for number in range(3)]
        apis = [{"groupVersion": f"group{number}.k8s.io/v1", "resources": others} for number in range(21)]
        states = {"Ready": name not in self.dead, "CompleteAPIEnablements": True}
        status = {
            "conditions": [{"type": kind, "status": str(state)} for kind, state in states.items()],
            "apiEnablements": [*apis, {"groupVersion": "apps/v1", "resources": [DEPLOYMENTS]}],
        }
        return {"metadata": {"name": name, "creationTimestamp": OLD}, "spec": spec, "status": status}


def run_doctor(config: Path) -> tuple[dict, float, resource.struct_rusage]:
    only = [word for glob in ("member", "credentials", "search", "registry") for word in ("--only", f"*{glob}*")]
    command = [sys.executable, "-m", "doctor", "check", "--kubeconfig", config, "-o", "json", "--timeout", "5m", *only]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        report = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return report, time.perf_counter() - started, usage


async def measure(size: int, dead: int, folder: Path) -> str:
    fleet = Fleet(dead)
    servers = [await fleet.listen(name) for name in ("karmada", *(f"m{number}" for number in range(size)))]
    entry = {"server": fleet.urls["karmada"], "certificate-authority-data": encoded(fleet.ca.pem)}
    (folder / "config").write_text(json.dumps(kubeconfig(entry, {"token": "administrator"})))
    report, seconds, usage = await asyncio.to_thread(run_doctor, folder / "config")
    for server in servers:
        server.close()
    troubled = {c["subject"]["name"] for c in report["checks"] if c["status"] not in ("pass", "skipped")}
    return (
        f"{size} members, {dead} dead: {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s CPU), "
        f"peak {usage.ru_maxrss // 1024} MB, {fleet.requests['members'] / size:.1f} requests a member and "
        f"{fleet.requests['karmada']} to Karmada itself; {len(troubled - fleet.dead)} live members not passed"
    )


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with tempfile.TemporaryDirectory() as scratch:
        for members, silent in RUNS:
            print(asyncio.run(measure(members, silent, Path(scratch))), flush=True)
