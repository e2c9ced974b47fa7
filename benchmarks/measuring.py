"""Times whole processes, and prints rows for docs/performance.md."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from fixtures.faults.shell import Json

DOCTOR = str(Path(sys.executable).with_name("doctor"))

Root = tuple[str, str]
"""A problem code, and the name of its subject."""

# A process starts with the peak memory of its parent, so the parent has to be a small one.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds, processor = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
print(f"\\n{seconds} {processor} {usage.ru_maxrss / 1024} {os.waitstatus_to_exitcode(status)}", file=sys.stderr)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor: float
    megabytes: float
    output: bytes = b""

    def __str__(self) -> str:
        digits = 2 if self.seconds < 10 else 1
        return f"{self.seconds:.{digits}f} s ({self.processor:.{digits}f} s CPU), {self.megabytes:.0f} MB"


def measure(*command: str | Path, statuses: Sequence[int] = (0,)) -> Cost:
    """From its start to its exit, with its peak resident memory. With any other exit status, the run does not count."""
    # With this tree on its path, another release's program would run this tree's code.
    is_ours = command[0] in (DOCTOR, sys.executable)
    variables = {name: value for name, value in os.environ.items() if is_ours or name != "PYTHONPATH"}
    line = sys.executable, "-S", "-c", _LAUNCHER, *command
    done = subprocess.run(line, capture_output=True, check=False, env=variables)
    errors, _, figures = done.stderr.decode().rstrip().rpartition("\n")
    if done.returncode or int(figures.split()[-1]) not in statuses:
        sys.exit(f"{' '.join(map(str, command))} failed: {errors} {figures}")
    return Cost(*map(float, figures.split()[:3]), done.stdout)


def _is_about(check: Json, members: frozenset[str]) -> bool:
    """A check of the whole fleet is rightly unknown while a member is silent, if nothing else is wrong."""
    is_silence = all("timeout" in kind for kind in check.get("unknown_because", ()))
    unread = check["reason"].partition(" cannot be read")[0]
    return check["subject"]["name"] in members or (is_silence and unread in members)


def shortcomings(report: Json, planted: set[Root], dark: frozenset[str] = frozenset()) -> list[str]:
    """Why a run does not count. Each `dark` member must be reported, and nothing else may be unknown or invented."""
    roots = {(f["code"], f["subject"]["name"]) for f in report["findings"] if not f["caused_by"]}
    alarms = {(f["code"], f["subject"]["name"]) for f in report["findings"] if f["severity"] != "info"}
    troubled = [check for check in report["checks"] if check["status"] not in ("pass", "skipped")]
    unknown = [check for check in troubled if check["status"] == "unknown" and not _is_about(check, dark)]
    return [
        *(f"not found: {code} on {name}" for code, name in sorted(planted - roots)),
        *(f"invented: {code} on {name}" for code, name in sorted(roots & alarms - planted) if name not in dark),
        *(f"passed: {name}" for name in sorted(dark - {check["subject"]["name"] for check in troubled})),
        *(f"unknown: {check['name']} on {check['subject']['name']}: {check['reason']}" for check in unknown),
    ]


def diagnosis(
    *arguments: str | Path, planted: set[Root], dark: frozenset[str] = frozenset(), program: str = DOCTOR
) -> Cost:
    """One `doctor check`. A report with shortcomings does not count."""
    cost = measure(program, "check", "--no-config", "-o", "json", *arguments, statuses=(0, 1, 3))
    if found := shortcomings(json.loads(cost.output), planted, dark):
        sys.exit("\n  ".join([f"The run does not count ({cost}):", *found[:12]]))
    return cost


def typical(costs: Iterable[Cost]) -> Cost:
    """The median times, and the highest peak."""
    seconds, processor, megabytes = zip(*((c.seconds, c.processor, c.megabytes) for c in costs), strict=True)
    return Cost(median(seconds), median(processor), max(megabytes))


def one_after_another(costs: Iterable[Cost]) -> Cost:
    seconds, processor, megabytes = zip(*((c.seconds, c.processor, c.megabytes) for c in costs), strict=True)
    return Cost(sum(seconds), sum(processor), max(megabytes))


def by_sample(commands: Sequence[Callable[[], Cost]], every: int) -> Cost:
    """What running them all in turn would cost, from one in `every`."""
    costs = [run() for run in commands[min(every, len(commands)) // 2 :: every]]
    total, share = one_after_another(costs), len(commands) / len(costs)
    return Cost(total.seconds * share, total.processor * share, total.megabytes)


def side_by_side(rounds: int, *contenders: Callable[[], Cost]) -> list[Cost]:
    """In alternating rounds, so that a change in the machine's load meets them alike."""
    return list(map(typical, zip(*([run() for run in contenders] for _ in range(rounds)), strict=True)))


def print_row(work: str, ours: object, baseline: object, result: str, holds: bool | None = None) -> None:
    verdict = {True: "holds", False: "**does not hold**", None: "no target"}[holds]
    print(f"| {work} | {ours} | {baseline} | {result} | {verdict} | load {os.getloadavg()[0]:.1f} |", flush=True)


@contextmanager
def attempt(work: str) -> Iterator[None]:
    """A run that does not count is a row of its own, and the next row is still measured."""
    try:
        yield
    except (SystemExit, Exception) as error:
        reason = " ".join(str(error if isinstance(error, SystemExit) else repr(error)).split())
        print(f"| {work} | {reason[:2000]} | | | **does not count** | load {os.getloadavg()[0]:.1f} |", flush=True)


def chosen_rows(parser: argparse.ArgumentParser, rows: Sequence[str], rounds: int = 3) -> argparse.Namespace:
    """The options of `parser`, with `rounds` and the `rows` to measure."""
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(rows)}; all by default")
    parser.add_argument("--rounds", type=int, default=rounds)
    options = parser.parse_args()
    options.rows = options.rows or rows
    if set(options.rows) - set(rows) or any(isinstance(value, int) and value < 1 for value in vars(options).values()):
        parser.error(f"rows are among {', '.join(rows)}, and numbers are above 0")
    return options
