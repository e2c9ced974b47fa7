"""Cached files that are not what their path says."""

from collections.abc import AsyncIterator, Iterator

from doctor import Evidence, Finding, Fix, Problem, Severity, check
from doctor.evidence.files import FileState, ObjectFile
from doctor_openyurt.hub.agents import HUB, MULTIPLEXER_PREFIX, default_agents
from doctor_openyurt.hub.answer import Rule
from doctor_openyurt.hub.disk import IGNORED, unreadable
from doctor_openyurt.hub.folders import COPY_SUFFIX, DOTTED, ResourceFolder
from doctor_openyurt.hub.scheme import guessed_plural
from doctor_openyurt.hub.storage import describe
from doctor_openyurt.node.edge import Edge, edge_node
from doctor_openyurt.node.files import file_subject, quote_file
from doctor_openyurt.node.fixes import RESTART_KUBELET

CORRUPT = Problem(
    "cache.file-corrupt",
    severity=Severity.WARN,
    why="Offline, a bad first file fails its whole list with 500, and a bad later one is silently left out. Updates "
    "cannot overwrite a corrupt file, so it stays until a full list replaces it.",
    fix="Move the corrupt file out of the cache, and restart its client while the node is online, so that the client "
    "lists again.",
    speakers=["yurthub", "kubelet"],
    signatures=[
        r"specified key has no contents",
        r"couldn't get version/kind; json parse error",
        r"could not get rv of file",
        r"no cache object for",
    ],
    confirm="node",
)

MOST_PER_FOLDER = 200
_FETCHED_BY_NAME = ("configmaps", "secrets", "leases", "csinodes", "persistentvolumeclaims", "persistentvolumes")
_CLUSTER_SCOPED = ("nodes", "csinodes", "csidrivers", "persistentvolumes", "runtimeclasses", "nodepools")


def _replace(edge: Edge, path: str) -> Fix:
    client = path.partition("/")[0] if "/" in path else "its client"
    is_hub = client == HUB or client.startswith(MULTIPLEXER_PREFIX)
    restart = [RESTART_KUBELET] if client == "kubelet" else [edge.restart_hub] if is_hub else []
    text = (
        f"Move the file away, but only while the node is online. Then restart {'the hub' if is_hub else client}, "
        "which fetches the object again."
    )
    return edge.while_online(text, edge.set_aside(path), *restart)


def _corrupt(
    edge: Edge, path: str, flaw: str, effect: str, severity: Severity = Severity.WARN, is_needed: bool = True
) -> Finding:
    return CORRUPT.found(
        file_subject(path),
        f"{path} {flaw}: {effect}",
        evidence=[quote_file(edge.disk.origin(path), flaw)],
        fix=_replace(edge, path) if is_needed else Fix("Move the file away on the node.", [edge.set_aside(path)]),
        severity=severity,
        explained_by=[link for link in edge.upstream(path) if link.code.startswith("cache.backup")],
    )


def _is_flawed(edge: Edge, cached: ResourceFolder, file: ObjectFile) -> bool:
    if file.state is not FileState.SOUND:
        return True
    if file.kind == "PartialObjectMetadata":
        return False
    # The hub takes a list's kind from its files, so one that fits its folder's name is right whatever the mapper says.
    fits = guessed_plural(file.kind, edge.version) == cached.request.resource
    expected = file.kind if fits else edge.tidy.storage.kind_of(cached.request) or file.kind
    return (file.kind, file.api_version) != (expected, cached.request.api_version)


def is_stray_copy(edge: Edge, path: str, file: ObjectFile) -> bool:
    """Such as web.bak beside web. Any other file that holds its neighbour has lost an object of its own."""
    folder, _, name = path.rpartition("/")
    held = file.detail.rpartition("/")[2]
    is_named_so = file.state is FileState.MISNAMED and name != held and COPY_SUFFIX.sub("", name) == held
    return is_named_so and edge.disk.get(f"{folder}/{held}") is not None


def _in_folder(edge: Edge, cached: ResourceFolder) -> Iterator[Finding]:
    verdicts = {file: _is_flawed(edge, cached, file) for file in set(cached.directory.every_file())}
    if not any(verdicts.values()):
        return
    files = {
        f"{at}/{name}": file for at, inner in cached.directory.walk(cached.path) for name, file in inner.files.items()
    }
    flawed = {path: file for path, file in sorted(files.items()) if verdicts[file]}
    if unread := [unreadable(path, file.detail) for path, file in flawed.items() if file.state is FileState.UNREADABLE]:
        edge.see.note_gap(unread[0])
    is_read = edge.is_in_use(cached) and cached.request.resource != "events"
    is_listed = cached.component != "kubelet" or cached.request.resource not in _FETCHED_BY_NAME
    first = min((path for path, file in files.items() if file.state not in IGNORED), default="")
    is_seen = not unread and not any(inner.unreadable for _, inner in cached.directory.walk())
    whole = edge.tidy.storage.read(cached.request) if is_seen else None
    for path, file in list(flawed.items())[:MOST_PER_FOLDER]:
        if file.state is FileState.UNREADABLE:
            continue
        effect, severity = f"offline, {cached.component} cannot get this object", Severity.WARN
        spoils = path == first and file.state in (FileState.EMPTY, FileState.NOT_JSON)
        if not is_read:
            effect = "nothing reads it offline"
        elif is_stray_copy(edge, path, file):
            effect = f"offline, {cached.component}'s list of {cached.resource} holds that object twice"
        elif is_listed and (spoils or (whole and whole.rule is Rule.CORRUPT and whole.path == path)):
            effect, severity = f"offline, {cached.component}'s list of {cached.resource} gets 500", Severity.FAIL
        elif (cached.component, cached.request.resource) == ("kubelet", "pods"):
            effect, severity = "a kubelet that restarts offline does not learn of this pod, and kills it", Severity.FAIL
        yield _corrupt(edge, path, describe(file), effect, severity, is_read and not is_stray_copy(edge, path, file))


def _of_the_wrong_type(edge: Edge) -> Iterator[Finding]:
    disk, own = edge.disk, default_agents(edge.version, edge.hub.node)
    in_the_way = {name: file for name, file in disk.root.files.items() if name in own}
    for component, directory in disk.components.items():
        in_the_way |= {f"{component}/{name}": file for name, file in directory.files.items() if DOTTED.fullmatch(name)}
    for path, file in in_the_way.items():
        if file.state in (*IGNORED, FileState.UNREADABLE):
            edge.see.note_gap(unreadable(path, "it is no folder, and links are not followed"))
        else:
            yield _corrupt(edge, path, "is a file where a folder belongs", "nothing is cached there", Severity.FAIL)
    backups = {leftover.path for leftover in disk.leftovers}
    for cached in edge.resource_folders:
        depth = 1 if cached.request.resource in _CLUSTER_SCOPED else 2
        for below, _ in cached.directory.walk():
            if below and below.count("/") + 1 == depth and f"{cached.path}/{below}" not in backups:
                is_pod = (cached.component, cached.request.resource) == ("kubelet", "pods")
                effect, severity = "that object cannot be cached", Severity.FAIL if is_pod else Severity.WARN
                yield _corrupt(edge, f"{cached.path}/{below}", "is a folder where a file belongs", effect, severity)


@check
async def node_cache_files_are_intact(see: Evidence) -> AsyncIterator[Finding]:
    """Each cached file holds the object that its path names."""
    edge = await edge_node(see)
    for gap in edge.disk.unseen_folders():
        see.note_gap(gap)
    for cached in edge.resource_folders:
        for finding in _in_folder(edge, cached):
            yield finding
    for name, file in edge.disk.root.files.items():
        if name == "version" or name.startswith("_apis_"):
            if file.state is FileState.UNREADABLE:
                see.note_gap(unreadable(name, file.detail))
            elif file.state in (FileState.EMPTY, FileState.NOT_JSON):
                yield _corrupt(edge, name, describe(file), "offline, clients are sent it as it is")
    for finding in _of_the_wrong_type(edge):
        yield finding
