"""`doctor bundle`"""

import gc
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doctor.cli.flags.groups import with_groups
from doctor.cli.flags.namespace import Workloads
from doctor.cli.flags.node import NodeFlags
from doctor.cli.flags.shared import Limits, Targets
from doctor.cli.running import progress
from doctor.model.errors import BadInput
from doctor.model.finding import Severity
from doctor.model.report import Report, Status
from doctor.text import clean, count, listing

if TYPE_CHECKING:
    from doctor.evidence.recording import Recording
    from doctor.session import Request, Session

MOST_REASONS = 10


@with_groups
def bundle(
    file: Annotated[Path, typer.Option("-f", "--file", metavar="FILE", help="The .tar.gz to write.")],
    targets: Targets,
    node: NodeFlags,
    limits: Limits,
    workloads: Workloads,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    anonymize: Annotated[
        bool, typer.Option("--anonymize", help="Replace addresses and host, cluster and user names.")
    ] = False,
    hide: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --anonymize, replace this name too. Repeatable.")
    ] = None,
) -> None:
    """Collect a redacted support bundle, which `doctor check --from FILE` replays.

    With --from, it makes one of another bundle or of saved kubectl output.
    """
    from doctor.bundle.omissions import reasons_for_partial, unanswered
    from doctor.bundle.readme import ANONYMIZED, NOT_ANONYMIZED
    from doctor.session import Session

    _check_hidden(hide or [], anonymize)
    Session.prepare_to_save(file, force)
    session, remarks = (
        _collected(node.applied_to(limits.applied_to(workloads.applied_to(targets.request())))),
        list[str](),
    )
    paired = session.run.pairing.lines if session.run.pairing else []
    if anonymize:
        live = session.request, session.recording, session.run.report()
        # What the checks worked out weighs as much as the evidence, and is one cycle of references.
        del session
        gc.collect()
        session, remarks = _anonymized(*live, hide or [])
    session.save(file, force)
    recording = session.recording
    missed = count(len(unanswered(recording)), "unanswered question")
    print(f"Wrote {clean(str(file))}: {_tally(session.run.report())}, {missed}.")
    remarks = [f"Note: {recording.note}.", *remarks] if recording.note else remarks
    partial = [f"It is partial: {reason}." for reason in reasons_for_partial(recording)]
    if unlisted := partial[MOST_REASONS:]:
        partial[MOST_REASONS:] = [f"Its README.txt has {count(len(unlisted), 'more reason')}."]
    for line in *paired, *partial, *remarks:
        print(clean(line))
    print(ANONYMIZED if recording.anonymized else NOT_ANONYMIZED)


def _check_hidden(hide: list[str], anonymize: bool) -> None:
    from doctor.bundle.anonymize.pseudonyms import is_telling

    if hide and not anonymize:
        raise BadInput("--hide needs --anonymize")
    for name in hide:
        if not is_telling(name.strip().lower()):
            raise BadInput(f"--hide {name!r}: too short or too common to be told from ordinary text")


def _tally(report: Report) -> str:
    unknown = sum(check.status is Status.UNKNOWN for check in report.checks)
    faults = sum(finding.severity is not Severity.INFO for finding in report.root_causes)
    return f"{count(faults, 'root cause')}, {count(unknown, 'incomplete check')}"


def _collected(request: "Request") -> "Session":
    from doctor.bundle.omissions import CUT_SHORT
    from doctor.live.loop import run_loop
    from doctor.session import Session

    with progress() as observer:
        session = Session.as_recorded(request, observer)
        try:
            run_loop(session.diagnose(collect=True, prompts=True), stops_like_ctrl_c=True)
        except KeyboardInterrupt:
            session.recording.flaws.append(CUT_SHORT)
            # After SIGHUP there may be no terminal to tell.
            with suppress(OSError):
                print("Interrupted: writing what was collected so far. Ctrl-C again writes nothing.", file=sys.stderr)
    return session


def _replayed(request: "Request", recording: "Recording") -> "Session":
    from doctor.live.loop import run_loop
    from doctor.session import Session

    # --timeout was for the clusters, and may be too short for a replay.
    session = Session(replace(request, timeout=None), recording=recording)
    run_loop(session.diagnose())
    return session


def _anonymized(
    request: "Request", recording: "Recording", before: Report, hide: list[str]
) -> "tuple[Session, list[str]]":
    """The reports are made anew from the anonymized evidence, which also shows whether it still tells the same."""
    from doctor.bundle.anonymize.comparison import differences
    from doctor.bundle.anonymize.rewrite import anonymize

    result = anonymize(recording, hide)
    after = _replayed(request, result.recording)
    # A replay may differ from a run that was cut short, and anonymizing is not to blame for that.
    changes = differences(before, after.run.report()) and differences(
        _replayed(request, recording).run.report(), after.run.report()
    )
    remarks = [f"Replaced {count(result.names, 'name')} and {count(result.addresses, 'address', 'addresses')}."]
    if result.kept:
        remarks.append(f"Kept, as too generic to replace: {listing(result.kept, 40)}.")
    if changes:
        remarks.append(f"Warning: anonymizing changed the diagnosis: {listing(changes)}.")
        result.recording.flaws.append(f"anonymizing changed the diagnosis: {listing(changes)}")
    else:
        remarks.append("Its replay gives the same codes and causes.")
    return after, remarks
