"""`--watch` on an idle simulated fleet: python -m benchmarks.watch"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.large_fleet import Trial, trial
from benchmarks.measuring import attempt, print_row, shortcomings
from doctor.live.following import READ_AGAIN_AFTER, WATCH_SECONDS
from doctor.live.pace import SLOTS
from doctor.tui.setup import Setup, pause_after

INTERVAL = Setup.interval
SETTLED_RUN = 5


class Round(NamedTuple):
    requests: int
    sent: int
    seconds: float
    processor: float
    megabytes: float = 0


def watched(idle: Trial, runs: int, end: float) -> list[Round]:
    """The runs follow each other with no pause. None but the first two starts after `end`."""
    line = [sys.executable, "-m", "benchmarks.fleet.watcher", idle.fleet.write_kubeconfig(idle.folder / "config")]
    rounds = []
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as watcher:
        while len(rounds) < (runs if time.monotonic() < end else 2):
            idle.fleet.asked = idle.asked = []
            print(file=watcher.stdin)
            figures = json.loads(watcher.stdout.readline())
            if found := shortcomings(figures.pop("report"), idle.planted):
                sys.exit(f"Run {len(rounds) + 1} does not count: {found[:12]}")
            # The least that the run would take with watches of the usual length, and whatever else the machine does.
            watches = sum("watch=1" in request.target for request in idle.asked)
            seconds = max(figures["processor"], watches * WATCH_SECONDS / SLOTS)
            rounds.append(Round(len(idle.asked), idle.sent, seconds, **figures))
    return rounds


def a_minute(rounds: Sequence[Round], pauses: float, each_listing: int = 0) -> tuple[float, str]:
    """With so many seconds of pauses, and the lists that are read again in time."""
    minutes = (sum(each.seconds for each in rounds) + pauses) / 60
    requests, sent, _, processor, _ = (sum(column) / minutes for column in zip(*rounds, strict=True))
    sent += each_listing * 60 / READ_AGAIN_AFTER
    return sent, f"{sent / 1e6:.2f} MB, {requests:,.0f} requests and {processor:.1f} s of CPU a minute"


def print_rows(idle: Trial, wanted: int, end: float, release: str | None) -> None:
    name, whole = "a first run", None
    if release:
        with attempt("`check` of 90d03c3"):
            idle.release(release)
            cost = idle.release(release)
            name, whole = "90d03c3", Round(len(idle.asked), idle.sent, cost.seconds, cost.processor)
    runs = len(rounds := watched(idle, wanted, end))
    # The pace slows over the first runs.
    steady = rounds[runs * 2 // 5 :]
    ours, told = a_minute(steady, sum(pause_after(each.seconds, INTERVAL) for each in steady), rounds[0].sent)
    theirs, against = a_minute([whole or rounds[0]], INTERVAL)
    work = f"`--watch`, {idle.size}, runs {runs - len(steady) + 1} to {runs}"
    result = f"1/{theirs / ours:.1f} of the bytes; target 1/20"
    print_row(work, told, f"{name}, again and again: {against}", result, theirs >= 20 * ours)
    early = min(SETTLED_RUN, runs)
    last, settled = rounds[-1].megabytes, rounds[early - 1].megabytes
    work, growth = f"`--watch`, memory after {runs} runs", last / settled - 1
    work += f", as there was no time for {wanted}" * (runs < wanted)
    holds = growth <= 0.1 and runs == wanted
    print_row(work, f"{last:.0f} MB", f"after {early}: {settled:.0f} MB", f"{growth:+.0%}; target 10%", holds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=100, help="at least 10")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=3600, help="after which no more runs start")
    parser.add_argument("--release", metavar="PROGRAM", help="an installed `doctor` of commit 90d03c3")
    options = parser.parse_args()
    if options.members < 10 or options.runs < 2:
        parser.error("the planted faults need 10 members, and a watch needs 2 runs")
    end = time.monotonic() + options.seconds
    with attempt("`--watch` on an idle fleet"), trial(options.members) as idle:
        print_rows(idle, options.runs, end, options.release)


if __name__ == "__main__":
    main()
