"""Every benchmark, for two idle cores: python -m benchmarks [--release PROGRAM]

A module that fails or runs out of time is named, and the others still run. The status is then 1.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_SECONDS_TO_STOP = 20
_SECONDS_AFTER_THE_WATCH = 30


class Runner:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds - _SECONDS_TO_STOP
        self._running: set[subprocess.Popen[bytes]] = set()
        self.has_failed = False

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def __call__(self, module: str, *arguments: str) -> None:
        started, name = time.monotonic(), " ".join([module, *arguments])
        told = self._run(module, *arguments) if self.seconds_left > 0 else "had no time"
        self.has_failed |= told != "ended"
        print(f"# {name} {told} after {time.monotonic() - started:.0f} s", flush=True)

    def _run(self, *arguments: str) -> str:
        with subprocess.Popen([sys.executable, "-m", *arguments], process_group=0, stdin=subprocess.DEVNULL) as process:
            self._running.add(process)
            try:
                status = process.wait(self.seconds_left)
            except subprocess.TimeoutExpired:
                return "ran out of time"
            finally:
                _stop(process)
                self._running.remove(process)
        return f"failed with status {status}" if status else "ended"

    def stop(self) -> None:
        for process in list(self._running):
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With what it has started. A lab takes itself down on this signal."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGTERM)


def on_lab(run: Runner) -> None:
    if (Path(os.environ.get("LAB", "")) / "bin/karmadactl").exists():
        run("fixtures.loopback", "karmada", sys.executable, "-m", "benchmarks.on_lab", "healthy", "watch")
    else:
        print("# The lab's rows are skipped: they need Karmada's programs in $LAB/bin.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", metavar="PROGRAM", help="an installed `doctor` of commit 90d03c3")
    parser.add_argument("--members", default="100", help="in the usual fleet; at least 10")
    parser.add_argument("--minutes", type=float, default=18, help="after which all has ended")
    options = parser.parse_args()
    size, release = f"--members={options.members}", ("--release", options.release) if options.release else ()
    run = Runner(options.minutes * 60)
    run("benchmarks.large_fleet", "hundred", "plan", "black-holes", "thousand", size, *release)
    run("benchmarks.hard_cases", "10-mbit", "stalled-page", "bundle", size)
    # The watch counts bytes and memory, so it can share the machine with rows that mostly wait.
    with ThreadPoolExecutor() as beside:
        seconds = f"--seconds={run.seconds_left - _SECONDS_AFTER_THE_WATCH:.0f}"
        watch = beside.submit(run, "benchmarks.watch", size, seconds, *release)
        try:
            run("benchmarks.hard_cases", "2-mbit")
            on_lab(run)
            for name in "start_up", "tui_keys", "explain_log", "saved_yaml", "node_cache":
                run(f"benchmarks.{name}")
            watch.result()
        finally:
            run.stop()
    sys.exit(run.has_failed)


if __name__ == "__main__":
    main()
