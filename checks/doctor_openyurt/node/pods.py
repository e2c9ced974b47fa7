"""Which pods come back after an offline restart, and for want of what the others stay down."""

from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass

from doctor import (
    Cell,
    Evidence,
    Failure,
    FailureKind,
    Finding,
    Fix,
    Link,
    Problem,
    Quote,
    Row,
    Severity,
    Status,
    View,
    check,
    derived,
)
from doctor.files import FileState
from doctor.kube.types import ConfigMap, Secret, Service
from doctor.text import listing
from doctor_openyurt.hub.agents import HUB_PROGRAMS
from doctor_openyurt.hub.answer import Answer
from doctor_openyurt.hub.request import listing_of
from doctor_openyurt.node.certificates import certificate_stop, outage_end
from doctor_openyurt.node.edge import RESTART_KUBELET, Edge, cached_pods, edge_node
from doctor_openyurt.node.essentials import NOT_READY, network_list, refill
from doctor_openyurt.node.files import NODE, THIS_HUB, file_subject, quote_file
from doctor_openyurt.node.integrity import is_stray_copy
from doctor_openyurt.node.needs import Need, needs_of
from doctor_openyurt.node.path import path_faults
from doctor_openyurt.types import RUNTIME_CLASSES, Claim, PersistentVolume, Pod

OBJECT_MISSING = Problem(
    "cache.pod-reference-missing",
    severity=Severity.FAIL,
    why="A kubelet that restarts offline has to mount each volume and fill each variable again, from the cache alone.",
    confirm="node",
)
WIPE = Problem(
    "cache.optional-reference-wipes",
    severity=Severity.WARN,
    why="The kubelet lists each ConfigMap and Secret by name. When such a list comes back empty, the hub takes it for "
    "the whole namespace and erases all the others that it has cached there, kube-root-ca.crt included. This happens "
    "online, and they are not fetched again until the kubelet restarts.",
    confirm="node",
)
STAYS_DOWN = Problem(
    "node.pod-stays-down",
    severity=Severity.FAIL,
    why="After a restart with no link, the kubelet starts a pod only if the hub can serve it and all that it uses.",
    confirm="node",
)

VERDICT, WANT = "Verdict", "For want of"
_STARTING_HUB = "a hub that starts"
_REFERENCED = (ConfigMap.resource, Secret.resource, Claim.resource, PersistentVolume.resource, RUNTIME_CLASSES)


def verdicts_view(rows: list[Row]) -> View:
    return View("pods", "After a restart with no link", ["Pod", VERDICT, WANT], rows, is_answer=True)


@dataclass
class _Want:
    what: str
    quote: Quote
    causes: list[Link]


@derived
async def pod_needs(see: Evidence) -> list[tuple[Pod, Need]]:
    edge = await edge_node(see)
    pods = [pod for pod in (await cached_pods(see)).values() if not pod.is_mirror]
    return [(pod, need) for pod in pods for need in await needs_of(edge, pod)]


def _wipe(edge: Edge, pod: Pod, need: Need) -> Finding:
    left, kind = edge.disk.folder(need.folder), need.resource.kind
    erased = f"erase {listing(left.files, 4)}" if left and left.files else f"erase every {kind}"
    create = ("create", "configmap") if need.resource == ConfigMap.resource else ("create", "secret", "generic")
    return WIPE.found(
        pod,
        f"{pod.key} names the optional {need}, which is not cached: if it does not exist, listing it makes the hub "
        f"{erased} of that namespace",
        evidence=[pod.quote(need.use, f"{need.name}, optional"), quote_file(need.answer.path, "does not exist")],
        fix=Fix(
            f"Create the {kind}, even empty, or drop the reference. Then restart the kubelet while online.",
            [edge.see.kubectl(edge.cloud, "-n", pod.namespace, *create, need.name), RESTART_KUBELET],
        ),
        discriminator=str(need),
    )


async def wipes_of(see: Evidence, folder: str) -> list[Link]:
    needs = await pod_needs(see)
    return [WIPE.on(pod, str(n)) for pod, n in needs if n.is_absent and n.is_optional and n.folder == folder]


async def missing_references(edge: Edge) -> AsyncIterator[Finding]:
    users: dict[str, list[tuple[Pod, Need]]] = defaultdict(list)
    needs = await pod_needs(edge.see)
    for pod, need in needs:
        is_named = need.resource in _REFERENCED and need.answer.path.endswith(f"/{need.name}")
        if need.is_absent and is_named and not need.is_optional:
            users[need.answer.path].append((pod, need))
    kept = {(pod.key, need.folder) for pod, need in needs if not need.is_absent}
    for path, uses in users.items():
        need, keys = uses[0][1], list(dict.fromkeys(pod.key for pod, _ in uses))
        # A wipe takes all that a pod has fetched there, so one survivor rules it out.
        is_wiped = any((key, need.folder) not in kept for key in keys)
        yield OBJECT_MISSING.found(
            file_subject(path),
            f"{need} is not cached, and is used by {listing(keys, 4)}",
            evidence=[quote_file(path, "does not exist"), *(pod.quote(n.use, n.name) for pod, n in uses[:4])],
            fix=refill(edge, path),
            severity=Severity.WARN if all(need.is_pull_secret for _, need in uses) else None,
            explained_by=[*edge.upstream(path), *(await wipes_of(edge.see, need.folder) if is_wiped else ())],
        )


@check
async def node_pod_references_are_cached(see: Evidence) -> AsyncIterator[Finding]:
    """The cache holds each ConfigMap, Secret and volume that a pod uses, and no optional one puts them at risk."""
    edge = await edge_node(see)
    for pod, need in await pod_needs(see):
        if need.is_absent and need.is_optional:
            yield _wipe(edge, pod, need)
    async for finding in missing_references(edge):
        yield finding


def _want(edge: Edge, what: str, asked: str, answer: Answer) -> _Want:
    return _Want(what, edge.quote(answer, asked), edge.causes(answer))


async def _common_wants(edge: Edge) -> list[_Want]:
    """What keeps every pod of the API down."""
    hub, detours = edge.hub, await edge.see.optional(path_faults(edge.see)) or ()
    wants = [_Want("a hub in the kubelet's path", f.evidence[-1], [Link(f.code, f.subject)]) for f in detours]
    if stop := hub.failed_start or await certificate_stop(edge.see, outage_end(edge.see)):
        wants.append(_want(edge, f"{_STARTING_HUB} ({stop.path})", "anything", stop))
    elif hub.unready:
        what = f"a hub that is ready ({hub.unready.origin.path})"
        return [*wants, _Want(what, edge.quote(hub.unready, "anything"), [NOT_READY.on(THIS_HUB)])]
    if not (pods := hub.storage.read(listing_of("kubelet", Pod.resource))).is_ok:
        wants.append(_want(edge, f"the pod list ({pods.path})", "the list of pods", pods))
    if not (services := network_list(edge, "kubelet", Service.resource)).is_ok:
        wants.append(_want(edge, f"the Service list ({services.origin.path})", "the list of Services", services))
    return wants


def _returning(edge: Edge, pod: Pod) -> dict[str, Cell]:
    if pod.spec.restart_policy == "Never":
        return {VERDICT: Cell("not restarted", Status.SKIPPED), WANT: Cell("a restartPolicy other than Never")}
    pulled = [c.image for c in pod.containers if c.image_pull_policy == "Always"]
    if edge.launch and edge.launch.pulls_always and not pod.is_mirror:
        pulled.append(edge.launch.image)
    if pulled:
        return {VERDICT: Cell("at risk", Status.WARN), WANT: Cell(f"a registry to pull {listing(pulled, 2)} from")}
    return {VERDICT: Cell("returns", Status.PASS)}


@check
async def node_pods_return(see: Evidence) -> AsyncIterator[Finding | View]:
    """Each pod comes back when the node restarts with no link."""
    edge = await edge_node(see)
    common, pods = await _common_wants(edge), await cached_pods(see)
    own: dict[str, dict[str, _Want]] = defaultdict(dict)
    for user, need in await pod_needs(see):
        if need.holds_pod_down:
            own[user.key].setdefault(str(need), _want(edge, str(need), str(need), need.answer))
    folder = edge.tidy.storage.path_of(listing_of("kubelet", Pod.resource))
    directory, rows = edge.disk.folder(folder), []
    decoded = await edge.objects(Pod, folder) if directory else {}
    for path, file in edge.disk.listing(folder, directory).items() if directory else ():
        pod = pods.get(path)
        key = path.removeprefix(f"{folder}/")
        if pod and is_stray_copy(edge, path, file):
            continue
        if pod and pod.key != key and edge.disk.get(f"{folder}/{pod.key}") is None:
            # The list goes by what a file holds, not by its name.
            key = pod.key
        elif pod and pod.key != key:
            pod = None
        elif not pod and path in decoded and decoded[path].is_over:
            continue
        wants = [*common, *own[pod.key if pod else ""].values()]
        if pod and pod.is_mirror:
            # A static pod starts from its manifest, with or without a hub.
            wants = [want for want in common if want.what.startswith(_STARTING_HUB) and pod.running(*HUB_PROGRAMS)]
        if path not in decoded and file.state is FileState.SOUND and file.kind == "Pod":
            see.note_gap(Failure(FailureKind.GARBLED, f"{path} has an unexpected shape"))
            rows.append(Row(key, {VERDICT: Cell("unknown", Status.UNKNOWN), WANT: Cell(f"a readable {path}")}))
            continue
        if not pod and not any(path in want.what for want in wants):
            stored = edge.tidy.storage.read(listing_of("kubelet", Pod.resource, *key.split("/")[:2]))
            wants.append(_want(edge, f"its own file ({path})", f"Pod {key}", stored))
        if pod and not wants:
            rows.append(Row(key, _returning(edge, pod)))
            continue
        namespace, _, name = key.rpartition("/")
        finding = STAYS_DOWN.found(
            Pod.named(NODE, name, namespace),
            f"{key} stays down, for want of {listing(want.what for want in wants)}",
            evidence=[want.quote for want in wants],
            fix=Fix("Remove the cause while the node is online."),
            explained_by=[link for want in wants for link in want.causes],
        )
        yield finding
        what = Cell(listing(want.what for want in wants))
        rows.append(Row(key, {VERDICT: Cell("stays down", Status.FAIL, finding.id), WANT: what}))
    yield verdicts_view(rows)
