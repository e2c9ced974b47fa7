"""`doctor bundle`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from doctor.cli.options import Limits, Targets, with_groups
from doctor.cli.running import progress
from doctor.model.report import Status
from doctor.text import clean, count


@with_groups
def bundle(
    file: Annotated[Path, typer.Option("-f", "--file", metavar="FILE", help="The .tar.gz to write.")],
    targets: Targets,
    limits: Limits,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Collect a redacted support bundle, which `doctor check --from FILE` replays."""
    from doctor.live.loop import run_loop
    from doctor.session import Session

    Session.prepare_to_save(file, force)
    with progress() as observer:
        session = Session(targets.request(limits), observer)
        try:
            run_loop(session.diagnose(collect=True))
        except KeyboardInterrupt:
            print("Interrupted: the bundle holds what was collected so far.", file=sys.stderr)
    report = session.run.report()
    session.save(file, force)
    unknown = sum(check.status is Status.UNKNOWN for check in report.checks)
    print(
        f"Wrote {clean(str(file))}: {count(len(report.findings), 'finding')}, {count(unknown, 'incomplete check')}. "
        "It holds names, addresses and logs, but no key or token."
    )
