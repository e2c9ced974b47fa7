"""Runs as the TUI's --watch does, once for each line of input: python -m benchmarks.fleet.watcher KUBECONFIG

For each run it prints one line of JSON: the report, the processor time, and the resident memory afterwards.
"""

import gc
import json
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from doctor.engine.plugins import load_catalog
from doctor.live import following
from doctor.live.loop import run_loop
from doctor.model.view import WORKLOADS_VIEW
from doctor.report.as_json import render_json
from doctor.session import Request, Session


def main() -> None:
    gc.set_threshold(50_000)
    # Otherwise 100 runs would wait for ten minutes, to count the same bytes.
    following.WATCH_SECONDS = 0.01
    request = Request(kubeconfig=sys.argv[1], views=(WORKLOADS_VIEW,), is_routine=True).followed()
    catalog = load_catalog(())
    for _ in sys.stdin:
        started = time.process_time()
        with ThreadPoolExecutor() as thread:
            report = thread.submit(lambda: run_loop(Session(request, catalog=catalog).diagnose())).result()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        figures = {"processor": time.process_time() - started, "megabytes": pages * resource.getpagesize() / 2**20}
        print(json.dumps(figures | {"report": json.loads(render_json(report))}), flush=True)


if __name__ == "__main__":
    main()
