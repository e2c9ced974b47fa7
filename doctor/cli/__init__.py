"""The command line: one module per command, which parses, wires and exits. Heavy imports wait for their command."""

import sys


def main() -> None:
    try:
        from doctor.cli.app import run_app

        sys.exit(run_app())
    except KeyboardInterrupt:
        sys.exit(130)
