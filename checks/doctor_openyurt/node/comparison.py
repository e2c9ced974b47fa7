"""The cache against what the cluster says that this node needs."""

from collections.abc import AsyncIterator

from doctor import (
    MAIN,
    BadInput,
    Cell,
    Evidence,
    Finding,
    Problem,
    Quote,
    Row,
    Severity,
    Skip,
    Status,
    View,
    check,
    kube,
)
from doctor.kube.types import ConfigMap, Node
from doctor.text import listing
from doctor_openyurt.agents_setting import setting_of
from doctor_openyurt.hub.agents import CONFIG_NAME, listed_agents
from doctor_openyurt.hub.answer import Rule
from doctor_openyurt.node.agents import cached_config, config_path
from doctor_openyurt.node.edge import Edge, cached_pods, edge_node
from doctor_openyurt.node.essentials import refill
from doctor_openyurt.node.files import file_subject, quote_file
from doctor_openyurt.node.needs import needs_of
from doctor_openyurt.node.pods import VERDICT, WANT, verdicts_view
from doctor_openyurt.types import Pod

POD_NOT_CACHED = Problem(
    "cache.pod-not-cached",
    severity=Severity.FAIL,
    why="A kubelet that restarts offline runs the pods in the cache and kills any other.",
    confirm="node",
    settles=True,
)
STALE = Problem(
    "cache.stale",
    severity=Severity.WARN,
    why="The cache differs from the cluster, so offline the node goes back to an older state. A copy of the cache "
    "that was taken some time ago differs too.",
    confirm="node",
)


def _stale(edge: Edge, path: str, summary: str, cached: str, live: Quote) -> Finding:
    return STALE.found(
        file_subject(path),
        summary,
        evidence=[quote_file(path, cached), live],
        fix=refill(edge, path),
        explained_by=edge.upstream(path),
    )


async def _config_findings(edge: Edge) -> list[Finding]:
    cached = await cached_config(edge)
    live = await edge.see.get(MAIN, ConfigMap, CONFIG_NAME, edge.hub.config_request.namespace)
    if not live or set(listed_agents(setting_of(live))) == set(listed_agents(setting_of(cached) if cached else "")):
        return []
    quote = live.quote("data.cache_agents", setting_of(live))
    summary = "The cached cache_agents is not the cluster's"
    return [_stale(edge, config_path(edge), summary, setting_of(cached) if cached else "not cached", quote)]


@check
async def node_cache_matches_the_cluster(see: Evidence) -> AsyncIterator[Finding | View]:
    """The cache holds the pods that the cluster has on this node, and the cluster's cache_agents."""
    edge = await edge_node(see)
    if not (target := see.targets.get(MAIN)):
        raise Skip("to compare the cache with the cluster, give --kubeconfig")
    if target.address and str(target.address.port) in map(edge.hub.flags.get, ("proxy-port", "proxy-secure-port")):
        raise BadInput(f"{target.server} is the hub's proxy, where a request can change the cache")
    if not edge.hub.node:
        raise Skip("the cache does not say which node it belongs to")
    if not await see.get(MAIN, Node, edge.hub.node):
        raise BadInput(f"the cluster at {target.server} has no node {edge.hub.node}, whose cache this is")
    now, rows = await kube.cluster_time(see, MAIN), []
    live = {pod.key: pod for pod in await see.list(MAIN, Pod) if pod.spec.node_name == edge.hub.node}
    cached = {pod.key: (path, pod) for path, pod in (await cached_pods(see)).items()}
    for key, pod in live.items():
        is_new = now - (pod.metadata.creation_timestamp or now) < kube.IN_FLIGHT
        answer = edge.kubelet_list(Pod.resource, pod.namespace, pod.name)
        if pod.is_over or pod.is_mirror or answer.rule is not Rule.ABSENT:
            continue
        lacks = [str(need) for need in await needs_of(edge, pod) if need.holds_pod_down]
        finding = POD_NOT_CACHED.found(
            file_subject(answer.path),
            f"{key} is on this node in the cluster, but not in the cache: offline it stays down",
            evidence=[pod.quote("spec.nodeName", edge.hub.node), quote_file(answer.path, "does not exist")],
            fix=refill(edge, answer.path),
            severity=Severity.INFO if is_new else None,
            explained_by=[*edge.upstream(answer.path), *edge.causes(edge.kubelet_list(Pod.resource))],
        )
        yield finding
        want = Cell(listing([f"its own file ({answer.path})", *lacks]))
        rows.append(Row(key, {VERDICT: Cell("stays down", Status.FAIL, finding.id), WANT: want}))
    yield verdicts_view(rows)
    for key, (path, pod) in cached.items():
        if (current := live.get(key)) is None:
            gone = Quote(f"Pod {key}", MAIN, f"is not on {edge.hub.node}")
            yield _stale(edge, path, f"{key} has left this node, but offline it would start again", "is cached", gone)
        elif _identity(current) != _identity(pod) and not pod.is_mirror:
            summary = f"The cache holds an earlier version of {key}"
            yield _stale(edge, path, summary, _identity(pod), current.quote("", _identity(current)))
    for finding in await _config_findings(edge):
        yield finding


def _identity(pod: Pod) -> str:
    return f"uid {pod.metadata.uid}, images {listing(container.image for container in pod.containers)}"
