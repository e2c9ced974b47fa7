"""`doctor node` on a cache of 50,000 objects, against a plain read-and-decode loop: python -m benchmarks.node_cache"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

OBJECTS, PODS, NAMESPACES, ROUNDS = 50_000, 110, 50, 3
MOST_TIMES_SLOWER, MOST_MEGABYTES = 3, 150
PLAIN_LOOP = """
import json, os, sys
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        with open(os.path.join(folder, name), "rb") as file:
            json.loads(file.read())
"""
SHARED = "multiplexer-proxy-node1"
# What makes a cache large: the whole cluster's Services and endpoints, or one client's custom resources.
SHAPES = {
    "Services and EndpointSlices": [
        f"{SHARED}/services.v1.core/default/web",
        f"{SHARED}/endpointslices.v1.discovery.k8s.io/default/web-vc9fs",
    ],
    "small custom objects": ["edge-app/widgets.v1.example.com/default/alpha"],
}


def multiply(cache: Path, model: str, copies: int, elsewhere: bool) -> None:
    text = (cache / model).read_text()
    item = json.loads(text.replace('"node1"', '"node2"') if elsewhere else text)
    for number in range(copies):
        namespace = f"team-{number % NAMESPACES}" if elsewhere and number % NAMESPACES else "default"
        item["metadata"] |= {"name": f"copy-{number}", "namespace": namespace}
        file = (cache / model).parents[1] / namespace / f"copy-{number}"
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(item, separators=(",", ":")))


def build(folder: Path, models: list[str]) -> Path:
    with tarfile.open(Path(__file__).parents[1] / "fixtures/yurthub/v1.7.0-cache.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    multiply(folder / "cache", "kubelet/pods.v1.core/default/web", PODS, elsewhere=False)
    for model in models:
        multiply(folder / "cache", model, (OBJECTS - PODS) // len(models), elsewhere=True)
    return folder / "cache"


def measure(*arguments: str) -> tuple[float, float, int]:
    """Seconds, processor seconds and peak megabytes of one process, its start included."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def main() -> int:
    is_within = True
    for name, models in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            cache = str(build(Path(folder), models))
            commands = ("-c", PLAIN_LOOP, cache), ("-m", "doctor", "node", "--cache-dir", cache)
            rounds = [[measure(*command) for command in commands] for _ in range(ROUNDS)]
        plain, ours = (min(runs) for runs in zip(*rounds, strict=True))
        peak = max(run[1][2] for run in rounds)
        print(
            f"node, {OBJECTS} {name}: {ours[0]:.2f} s against {plain[0]:.2f} s, {ours[0] / plain[0]:.1f} times "
            f"({ours[1] / plain[1]:.1f} in CPU time), peak {peak} MB; best of {ROUNDS}",
            flush=True,
        )
        is_within &= ours[0] <= MOST_TIMES_SLOWER * plain[0] and peak < MOST_MEGABYTES
    return 0 if is_within else 1


if __name__ == "__main__":
    sys.exit(main())
