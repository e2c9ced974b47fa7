"""The end of the way: what the kubelet gave for `kubectl logs`, and metrics-server for `kubectl top`."""

from urllib.parse import quote

from doctor import Evidence, Failure, FailureKind, Fix, Problem, Quote, Severity, Skip, Unavailable, kube
from doctor.engine.steps import Verdict
from doctor.kube.discovery import api_path, status_message
from doctor.model.finding import amended
from doctor.model.unwrap import innermost
from doctor_openyurt.cloud.health import DEAD_BUT_READY
from doctor_openyurt.model.presence import is_offline
from doctor_openyurt.model.types import program_of
from doctor_openyurt.why import dialling
from doctor_openyurt.why.way import Way, try_log

UNREACHABLE = Problem(
    "logs.kubelet-unreachable",
    severity=Severity.FAIL,
    why="For `kubectl logs`, `exec` and `port-forward`, the API server dials the node's kubelet. An edge node is "
    "usually behind NAT, so the request needs Raven's proxy.",
    fix="Run `doctor why node/NAME`, which follows the request hop by hop.",
    confirm="why node/{node}",
)
REFUSED = Problem(
    "logs.kubelet-refuses",
    severity=Severity.FAIL,
    why="The kubelet authenticates the client of each request, and asks the API server whether that client may use "
    "nodes/proxy. Behind Raven, the client is the user tunnel-proxy-client.",
    fix="Check that the kubelet trusts the client's CA, and that the client's user may use nodes/proxy. With "
    "yurt-tunnel, the server's certificate may be left from an earlier install: move /var/lib/yurttunnel-server/pki "
    "aside, and restart yurt-tunnel-server.",
    confirm="why node/{node}",
    signatures=[
        r"unable to upgrade connection: Unauthorized",
        r"the server has asked for the client to provide credentials \( ?pods/(?:log|exec)",
    ],
)
NO_METRICS = Problem(
    "logs.node-metrics-missing",
    severity=Severity.FAIL,
    why="`kubectl top` shows what metrics-server has scraped from each kubelet. To reach an edge node, metrics-server "
    "must dial its host name and ask Raven's DNS, as the API server does.",
    fix="Read metrics-server's log, which names the address that it dials.",
    confirm="why node/{node}",
)

_METRICS = "metrics.k8s.io"
_CURES = {
    404: "Check that the kubelet has this pod, and that no other node has the same name or address.",
    405: "Set enableDebuggingHandlers to true in the kubelet's configuration, if logs and exec are wanted there.",
    500: "Run `doctor node` on the node, and read the hub's log. The kubelet asks the API server through the hub "
    "whether the client may read logs, and gets no answer.",
}


def _advice(way: Way, error: str) -> str:
    if way.tunnel and not way.raven:
        return "Read the logs of yurt-tunnel-server and of the node's agent. Raven has replaced yurt-tunnel."
    if way.raven:
        return "Check that the site can dial the cloud Gateway's proxy port, and read the agents' logs at both ends."
    if "refused" in error:
        return "Check that the kubelet listens at that address and port, and that no firewall rejects the request."
    return "Give the API server a route to the node. For a node behind NAT, install Raven with its proxy."


async def kubelet_serves_logs(see: Evidence, way: Way) -> Verdict:
    attempt = await try_log(see, way)
    if not attempt.error:
        return f"answers for the log of {attempt.pod.qualified_name}"
    if attempt.is_answered:
        summary = f"The kubelet on {way.node.name} refuses the log of {attempt.pod.name}: {attempt.error}"
        fix = Fix(_CURES.get(attempt.status, REFUSED.fix))
        return REFUSED.found(way.node, summary, evidence=[attempt.quote()], fix=fix)
    return UNREACHABLE.found(
        way.node,
        f"`kubectl logs` and `exec` fail for the pods on {way.node.name}: {innermost(attempt.error)}",
        evidence=[attempt.quote()],
        fix=Fix(_advice(way, attempt.error)),
        explained_by=[DEAD_BUT_READY.on(way.node)],
    )


async def metrics_are_scraped(see: Evidence, way: Way) -> Verdict:
    if _METRICS not in await kube.api_groups(see, way.cluster):
        raise Skip("the cluster serves no metrics API")
    if is_offline(way.node):
        raise Skip("the node is offline")
    answer = await see.http(way.cluster, f"{api_path(_METRICS, 'v1beta1')}/nodes/{quote(way.node.name, safe='')}")
    if answer.status == 200:
        return "has the node's metrics"
    said = f"HTTP {answer.status}: {status_message(answer)}"
    if answer.status in (401, 403):
        raise Unavailable(Failure(FailureKind.FORBIDDEN, f"metrics of {way.node.name}: {said}", way.cluster))
    missing = NO_METRICS.found(
        way.node,
        f"`kubectl top` has no metrics of {way.node.name}",
        evidence=[Quote(f"{_METRICS} nodes/{way.node.name}", way.cluster, said)],
        fix=Fix(NO_METRICS.fix),
    )
    scrapers = [c for c in await kube.components(see, way.cluster) if program_of(c.container) == "metrics-server"]
    if not (scrapers and way.raven and answer.status == 404):
        return missing
    cause = dialling.by_address(way, scrapers[0], scrapers[0].list_flag(dialling.ADDRESS_TYPES, ["Hostname"]))
    return [amended(cause, explains=[NO_METRICS.on(way.node)]), missing] if cause else missing
