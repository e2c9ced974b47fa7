"""`doctor demo`"""

from importlib.resources import as_file, files

from doctor.cli.options import Output, with_groups
from doctor.cli.running import print_report
from doctor.model.report import Report


def demo_report() -> Report:
    from doctor.bundle.read import read_bundle
    from doctor.live.loop import run_loop
    from doctor.session import Request, Session

    with as_file(files("doctor") / "demo" / "etcd-not-running.tar.gz") as path:
        recording = read_bundle(path, "a real Karmada fleet whose etcd was stopped")
    return run_loop(Session(Request(), recording=recording).diagnose())


@with_groups
def demo(output: Output) -> None:
    """Diagnose the recording of a broken fleet that ships with the doctor. Needs no cluster."""
    print_report(demo_report(), output)
