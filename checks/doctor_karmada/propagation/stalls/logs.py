"""The last error that a controller logged about a workload. Many failures leave no Event and no condition."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from doctor import MAIN, Evidence, Quote, derived
from doctor.karmada.types.works import EXECUTION_SPACE
from doctor.kube import Component, refusals
from doctor.kube.health import LogLine, log_lines, serving_pods
from doctor_karmada.model.workload import Workload

_ERROR = re.compile(r'E\d{4} |\{.*"(?:err|error)":')
# A lost race is tried again at once. The others only follow from a deletion.
_PASSING = re.compile(r'has been modified|is being deleted|(?<!namespaces) "[^"]+" not found')
_FIELD = re.compile(r'(?: err=|"err(?:or)?":)"((?:[^"\\]|\\.)+)"')
_WORD = re.compile(r"\w(?:[\w.-]*\w)?")
_LONGEST_PAUSE = timedelta(minutes=17)
"""Between two tries of a controller."""
_MOST_PODS = 3


@derived
async def _errors(see: Evidence, program: Component) -> list[tuple[LogLine, set[str]]]:
    """Newest first, each with its words."""
    pods = (await serving_pods(see, program))[:_MOST_PODS]
    lines = [line for pod in pods for line in await log_lines(see, pod, program.container.name)]
    errors = (line for line in lines if line.time and _ERROR.match(line.text))
    lasting = (line for line in errors if not _PASSING.search(line.text.replace('\\"', '"')))
    newest = sorted(lasting, key=lambda line: str(line.time), reverse=True)
    return [(line, set(_WORD.findall(line.text.replace(EXECUTION_SPACE, "")))) for line in newest]


def _quote(line: LogLine) -> Quote:
    found = _FIELD.search(line.text)
    return Quote(line.source, line.cluster, found[1].replace('\\"', '"')) if found else line.quote()


def _is_about(workload: Workload, members: Sequence[str], words: set[str]) -> bool:
    if members and words.isdisjoint(members) and not words.isdisjoint(workload.scope.clusters):
        return False
    # A Work's name holds a hash of the namespace and the kind.
    if any(work.name in words for work in workload.works.values()):
        return True
    is_named = (workload.binding and workload.binding.name in words) or {workload.name, workload.kind.kind} <= words
    return bool(is_named) and (not workload.namespace or workload.namespace in words)


async def last_error(
    workload: Workload, programs: Sequence[Component], members: Sequence[str], since: datetime | None
) -> dict[str, Quote]:
    """As `Fault.errors`. With no `since`, only a refusal counts whose cause is still in Karmada."""
    see, oldest = workload.see, since or workload.scope.now - _LONGEST_PAUSE
    for program in programs:
        for line, words in await see.optional(_errors(see, program)) or ():
            if line.time and line.time >= oldest and _is_about(workload, members, words):
                quote = _quote(line)
                blocker = await refusals.trace(see, MAIN, quote.text, namespace=workload.namespace)
                if blocker and blocker.item:
                    return {"": quote}
                if since:
                    return {next((name for name in members if name in words), ""): quote}
    return {}
