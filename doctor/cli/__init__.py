"""The command line: it parses, wires and exits. Heavy imports wait for their command."""

import gc
import sys


def main() -> None:
    # Imports and decoded answers make many objects and few cycles, so the usual sweeps only cost time.
    gc.set_threshold(50_000)
    # httpx loads its own command line, with click and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        from doctor.cli.entry import run_app
        from doctor.cli.standard_streams import guard_standard_streams

        guard_standard_streams()
        status = run_app()
        # Otherwise the interpreter takes a large run apart, object by object, before it exits.
        gc.freeze()
        sys.exit(status)
    except KeyboardInterrupt:
        sys.exit(130)
