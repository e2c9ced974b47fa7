"""The command that recorded a bundle, so that opening the bundle shows that command's answer."""

from collections.abc import Callable
from dataclasses import replace

from doctor.cli.access import CONNECTION_CHECKS, KARMADA_CONNECTION_CHECKS
from doctor.cli.why import CHECK as WHY_CHECK
from doctor.cli.why import why_selection
from doctor.engine.focus import focus
from doctor.engine.plugins import Catalog
from doctor.engine.run import Run
from doctor.engine.selection import Selection
from doctor.model.report import Report
from doctor.session import Request, Session


def session_as_recorded(request: Request, catalog: Catalog, observer: Callable[[Run], None] | None = None) -> Session:
    session = Session(request, observer, catalog=catalog)
    selection = _selection(request.selection, set(session.recording.options.arguments))
    if not request.bundle or selection == request.selection:
        return session
    return Session(replace(request, selection=selection), observer, catalog=catalog, recording=session.recording)


def answer_of(session: Session) -> Report:
    """`why` runs the fleet's checks too, and tells only what lies above its own findings."""
    report = session.run.report()
    return focus(report, WHY_CHECK) if session.request.selection.command == "why" else report


def _selection(selection: Selection, arguments: set[str]) -> Selection:
    """Each command leaves its own arguments in the bundle. What the user chose to run stands."""
    if selection.command or selection.only:
        return selection
    if arguments >= {"kind", "name"}:
        return why_selection(selection)
    if arguments >= {"member", "verb"}:
        return replace(selection, command="access", only=KARMADA_CONNECTION_CHECKS)
    if arguments >= {"flags", "endpoint"}:
        return replace(selection, command="preflight register", only=CONNECTION_CHECKS)
    if arguments >= {"flags", "name"}:
        return replace(selection, command="preflight join", only=KARMADA_CONNECTION_CHECKS)
    return selection
