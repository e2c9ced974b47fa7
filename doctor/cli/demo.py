"""`doctor demo`"""

from pathlib import Path
from typing import TYPE_CHECKING

from doctor.cli.options import Output, with_groups
from doctor.cli.running import print_report, run_with_progress

if TYPE_CHECKING:
    from doctor.session import Request

RECORDING = Path(__file__).parents[1] / "demo" / "etcd-not-running.tar.gz"


def demo_request() -> "Request":
    from doctor.session import Request

    return Request(bundle=RECORDING)


@with_groups
def demo(output: Output) -> None:
    """Diagnose the recording of a broken fleet that ships with the doctor. Needs no cluster."""
    print_report(run_with_progress(demo_request(), output), output)
