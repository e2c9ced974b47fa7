"""Cluster DNS, judged by the lookups that control-plane pods fail at."""

import re
from collections.abc import AsyncIterator

from doctor import Evidence, Finding, Fix, Problem, Quote, Severity, Skip, Target, check, derived, kube
from doctor.kube import Component
from doctor.kube.types import APIService, Service
from doctor.text import listing
from doctor_kubernetes.connections import Connection, all_connections
from doctor_kubernetes.scope import api_targets, core_components

DNS_DOWN = Problem(
    "dns.cluster-dns-down",
    severity=Severity.FAIL,
    why="Control-plane pods find each other by Service name. Open connections go on without DNS, so the fault shows "
    "when a pod restarts. `no such host` would be an answer; these lookups got none.",
    signatures=[r"lookup \S+\.svc\S*(?: on \S+)?: .*(?:operation was canceled|i/o timeout|connection refused)"],
)

_ATTEMPT = re.compile(r"dial (?:tcp|udp)|lookup \S+|handshake failed")
_UNANSWERED = re.compile(r"lookup (\S+?)\.?(?: on \S+)?: (?!no such host)")


async def recent_attempts(see: Evidence, client: Component, connection: Connection) -> list[kube.LogLine]:
    """The client's recent complaints about this connection."""
    names = connection.address.host, f":{connection.address.port}"
    log = await kube.recent_log(see, client)
    return [line for line in log if _ATTEMPT.search(line.text) and any(name in line.text for name in names)]


@derived
async def unanswered_lookup(see: Evidence, connection: Connection) -> Quote | None:
    """What shows that DNS does not answer this client, while the client's present state agrees."""
    client = connection.client
    if isinstance(client, APIService):
        condition = client.status.condition("Available")
        is_failing = condition and condition.status == "False" and _UNANSWERED.search(condition.message)
        return client.quote("status", condition) if is_failing and connection.backend else None
    if not isinstance(client, Component) or not connection.backend or await kube.serving_pods(see, client):
        return None
    attempts = await recent_attempts(see, client, connection)
    failed = [line for line in attempts if _UNANSWERED.search(line.text)]
    # A lookup is also cancelled when a client gives up for another reason, so one such line proves nothing.
    return failed[-1].quote() if len(failed) * 2 > len(attempts) else None


async def dns_state(see: Evidence, cluster: str) -> tuple[list[Component], list[Quote]]:
    servers = [
        c
        for c in await kube.components(see, cluster)
        if c.program == "coredns" or c.labels.get("k8s-app") == "kube-dns"
    ]
    quotes = [c.owner.quote("ready pods", f"{len(await kube.serving_pods(see, c))} of {c.replicas}") for c in servers]
    return servers, quotes or [Quote("cluster DNS", cluster, "does not run as pods, so its state cannot be read")]


@check(for_each=api_targets)
async def cluster_dns_answers(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """No control-plane pod is failing for want of an answer from cluster DNS."""
    cluster = target.cluster
    if not await core_components(see, cluster):
        raise Skip("no control-plane pod runs in this cluster")
    connections = [
        c for c in await see.optional(all_connections(see)) or () if c.backend and c.backend.wanted.cluster == cluster
    ]
    failing = {c: quote for c in connections if (quote := await see.or_gap(unanswered_lookup(see, c)))}
    if not failing:
        return
    servers, state = await dns_state(see, cluster)
    yield DNS_DOWN.found(
        Service.named(cluster, "kube-dns", "kube-system"),
        f"Cluster DNS does not answer {listing(connection.subject.name for connection in failing)}",
        evidence=[*failing.values(), *state],
        fix=Fix(
            "Get cluster DNS running. If it runs, open the way to it: UDP and TCP port 53, in NetworkPolicies, node "
            "firewalls and kube-proxy. The pods then recover by themselves."
        ),
        explained_by=[link for server in servers for link in await kube.outage_links(see, server)],
        explains=[connection.link for connection in failing],
    )
    for connection, quote in failing.items():
        yield connection.broken(quote)
