"""The commands that need no cluster, against importing what any such program would: python -m benchmarks.start_up"""

import sys
from functools import partial

from benchmarks.measuring import DOCTOR, measure, print_row, side_by_side

ROUNDS = 11
BASELINE = "import typer, rich.console"
COMMANDS = ("--help",), ("explain", "search.member-has-no-credentials")


def main() -> None:
    contenders = [partial(measure, DOCTOR, *command) for command in COMMANDS]
    baseline, *costs = side_by_side(ROUNDS, partial(measure, sys.executable, "-c", BASELINE), *contenders)
    for command, ours in zip(COMMANDS, costs, strict=True):
        ratio = ours.seconds / baseline.seconds
        result = f"{ratio:.2f} times as long; target 2"
        print_row(f"`{' '.join(command)}`", ours, f'`python -c "{BASELINE}"`: {baseline}', result, ratio <= 2)


if __name__ == "__main__":
    main()
