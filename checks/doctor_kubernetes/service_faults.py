"""What can be wrong with the Services between a client and the pods that it needs."""

from dataclasses import dataclass

from doctor import Evidence, Fix, Problem, Quote, Severity, Subject, kube, nearest
from doctor.kube import Backend, Component
from doctor.kube.types import Pod, Service, ServicePort, StatefulSet
from doctor.text import listing
from doctor_kubernetes.connections import (
    Connection,
    Purpose,
    all_connections,
)
from doctor_kubernetes.scope import pod_network

MISSING = Problem(
    "service.missing",
    severity=Severity.WARN,
    why="Clients find the server by the name of this Service. Without it the name does not resolve.",
    confirm="check --host-kubeconfig {host_kubeconfig}",
    signatures=[
        r"service/(?P<service>\S+) in (?P<namespace>\S+) is not present",
        r'service "(?P<service>[^"]+)" not found',
    ],
    symptoms=[r"lookup (?P<name>[\w.-]*etcd[\w.-]*).{0,60}no such host"],
)
SELECTS_NOTHING = Problem(
    "service.selects-nothing",
    severity=Severity.WARN,
    why="A Service sends traffic to the pods that its selector matches. With none, connections are refused.",
    signatures=[r'no endpoints available for service(?: "(?P<service>[^"]+))?'],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
PORT_MISMATCH = Problem(
    "service.port-mismatch",
    severity=Severity.WARN,
    why="The client's port must be a port of the Service, and its targetPort the one that the program listens on.",
    signatures=[r"is not listening on port \d+", r"no service port \d+ found for service"],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
NO_ENDPOINTS = Problem(
    "service.no-endpoints",
    severity=Severity.WARN,
    why="Traffic goes to the addresses in the Service's EndpointSlices, which kube-controller-manager writes for a "
    "Service with a selector, and someone else for one without.",
)
EXTERNAL_NAME_WRONG = Problem(
    "service.external-name-wrong",
    severity=Severity.WARN,
    why="A hosted API server reaches its extensions through an ExternalName Service, which must name a Service in "
    "the cluster that runs the pods.",
)
ADDRESS_WRONG = Problem(
    "service.address-wrong",
    severity=Severity.WARN,
    why="The client is configured with a name or port that leads nowhere, while the server is to be had at another.",
)
ETCD_ADDRESS_WRONG = Problem(
    "etcd.address-wrong",
    severity=Severity.WARN,
    why="--etcd-servers must name etcd's Service, or one of its pods, with the scheme and port that etcd listens on.",
    signatures=[r'Addr: "(?P<address>[\w.-]*etcd[\w.-]*:\d+)(?<!:2379)".{0,600}connect: connection refused'],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)


@dataclass
class Fault:
    """What is wrong on the way. Its weight comes from the connection that it breaks."""

    problem: Problem
    subject: Subject
    summary: str
    evidence: list[Quote]
    fix: Fix


async def leads_astray(see: Evidence, connection: Connection) -> bool:
    """Whether the connection fails before it gets to a pod, which makes what lies beyond moot."""
    return bool(connection.backend and await see.optional(find_fault(see, connection, connection.backend)))


async def find_fault(see: Evidence, connection: Connection, backend: Backend) -> Fault | None:
    service = backend.service
    if not service:
        await see.require_whole(backend.wanted.cluster, Service, backend.wanted.namespace)
        return await _wrong_address(see, connection, backend) or await _missing(see, connection, backend)
    if service.spec.selector and not backend.components:
        await see.require_whole(service.read_from, Pod, service.namespace)
        return await _selects_nothing(see, connection, backend, service)
    if fault := await _ports(see, connection, backend, service):
        return fault
    now = await kube.cluster_time(see, service.read_from)
    pods = [pod for server in backend.components for pod in await kube.serving_pods(see, server)]
    ready = [
        pod
        for pod in pods
        if (c := pod.status.condition("Ready")) and now - (c.last_transition_time or now) > kube.IN_FLIGHT
    ]
    is_settled = now - (service.metadata.creation_timestamp or now) > kube.IN_FLIGHT
    if (not service.spec.selector or (ready and is_settled)) and not await kube.ready_addresses(see, service):
        return Fault(
            NO_ENDPOINTS,
            service.subject,
            f"{service.subject} has no endpoints",
            [service.quote("ready pods", listing(pod.name for pod in ready))],
            Fix(
                "Its pods are ready, so look at this cluster's kube-controller-manager, which should list them."
                if ready
                else "It has no selector: give it one, or create its EndpointSlice."
            ),
        )
    return None


async def intended_server(see: Evidence, connection: Connection, backend: Backend) -> Component | None:
    """The workload that the Service was meant for, when only one fits."""
    if backend.components:
        return backend.components[0]
    wanted = backend.wanted
    everything = await kube.components(see, wanted.cluster)
    # A namespace in which nothing runs is probably misspelt.
    running = [c for c in everything if c.namespace == wanted.namespace]
    running = running or [c for c in everything if c.namespace == connection.subject.namespace]
    program = {Purpose.ETCD: "etcd", Purpose.API: "kube-apiserver"}.get(connection.purpose)
    fitting = [c for c in running if c.program == program and not c.is_static] if program else []
    fitting = fitting or [c for c in running if wanted.name in (c.name, c.program, f"{c.name}-service")]
    return fitting[0] if len(fitting) == 1 else None


async def _wrong_address(see: Evidence, connection: Connection, backend: Backend) -> Fault | None:
    """The client is at fault when its peers reach the same server at another address."""
    server = await intended_server(see, connection, backend)
    peers = [c for c in await see.optional(all_connections(see)) or () if c.purpose is connection.purpose]
    for peer in peers:
        if server in peer.servers and peer.address != connection.address and peer.backend and _port_of(peer.backend):
            return _blame_client(see, connection, str(peer.address), peer.setting)
    return None


def _blame_client(see: Evidence, connection: Connection, right: str, *evidence: Quote, scheme: str = "https") -> Fault:
    client, quotes = connection.client, list(evidence)
    summary = f"{connection.subject} looks for its {connection.purpose} at {connection.address}, but it is at {right}"
    if connection.purpose is not Purpose.ETCD or not isinstance(client, Component):
        fix = Fix(f"Change the address to {right} in {connection.setting.source}.")
        return Fault(ADDRESS_WRONG, connection.subject, summary, quotes, fix)
    url = f"{scheme}://{right}"
    summary = f"--etcd-servers of {client} does not lead to etcd, which is at {url}"
    fix = kube.template_fix(see, client, f"Set it to {url}.", kube.set_flag(see, client, "etcd-servers", url))
    return Fault(ETCD_ADDRESS_WRONG, client.subject, summary, quotes, fix)


async def _missing(see: Evidence, connection: Connection, backend: Backend) -> Fault:
    wanted, alias = backend.wanted, backend.alias
    network = await pod_network(see, wanted.cluster)
    absent = Quote(str(wanted.subject), wanted.cluster, "not found")
    # The Service in the pod network that a missing or wrong alias should point to.
    name = alias.name if alias else wanted.name
    real = None
    if network and (alias or network != wanted.cluster):
        servers = [c for c in await kube.components(see, network) if c.program == name or c.name == name]
        services = [service for server in servers for service in await kube.services_of(see, server)]
        real = services[0] if len(services) == 1 else None
    if alias and real:
        target = f"{real.name}.{real.namespace}.svc"
        change = kube.json_patch(see, alias, {"op": "replace", "path": "/spec/externalName", "value": target})
        summary = f"{alias.subject} points to {alias.spec.external_name}, which is no Service in the host"
        evidence = [alias.quote("spec.externalName", alias.spec.external_name), absent]
        return Fault(EXTERNAL_NAME_WRONG, alias.subject, summary, evidence, Fix(f"Point it to {target}.", [change]))

    server = await intended_server(see, connection, backend)
    if real:
        spec: dict[str, object] = {"type": "ExternalName", "externalName": f"{real.name}.{real.namespace}.svc"}
        fix = Fix(f"Create it as an alias of the host's {real.subject}.", [_create(see, backend, spec)])
    elif server and not isinstance(server.owner, Pod):
        fix = Fix(f"Create it again for {server.subject}.", [_create(see, backend, await _spec(see, backend, server))])
    else:
        others = nearest(wanted.name, [s.name for s in await see.list(wanted.cluster, Service, wanted.namespace)])
        fix = _reinstall_or_remove(see, connection, f"Similar Services: {listing(others)}. " if others else "")
    return Fault(MISSING, wanted.subject, f"{wanted.subject} does not exist", [absent], fix)


def _reinstall_or_remove(see: Evidence, connection: Connection, lead: str = "") -> Fix:
    text = f"{lead}No workload was found for it. Install the server again"
    if connection.purpose in (Purpose.AGGREGATION, Purpose.ADMISSION):
        text += f" or, if it was removed on purpose, delete {connection.subject} too"
    return Fix(f"{text}.")


def _create(see: Evidence, backend: Backend, spec: dict[str, object]) -> str:
    metadata = {"name": backend.wanted.name, "namespace": backend.wanted.namespace}
    return kube.create(
        see, backend.wanted.cluster, {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
    )


def _selector(server: Component) -> dict[str, str]:
    return server.labels if isinstance(server.owner, Pod) else server.owner.spec.selector.match_labels or server.labels


async def _spec(see: Evidence, backend: Backend, server: Component) -> dict[str, object]:
    wanted = backend.wanted
    port: dict[str, object] = {"name": "server", "port": wanted.port, "targetPort": server.listen_port or wanted.port}
    spec: dict[str, object] = {"selector": _selector(server), "ports": [port]}
    if isinstance(server.owner, StatefulSet) and server.owner.spec.service_name == wanted.name:
        # Members must find each other before any of them is ready.
        return spec | {"clusterIP": "None", "publishNotReadyAddresses": server.replicas > 1}
    for target in kube.distinct_targets(see):
        is_node_port = target.address and 30000 <= target.address.port <= 32767
        if target.address and is_node_port and await see.optional(kube.api_server_of(see, target.cluster)) is server:
            port["nodePort"], spec["type"] = target.address.port, "NodePort"
    return spec


async def _selects_nothing(see: Evidence, connection: Connection, backend: Backend, service: Service) -> Fault:
    evidence = [service.quote("spec.selector", kube.compact(service.spec.selector))]
    fix = _reinstall_or_remove(see, connection)
    if server := await intended_server(see, connection, backend):
        evidence.append(server.owner.quote("pod labels", kube.compact(server.labels)))
        change = kube.json_patch(see, service, {"op": "replace", "path": "/spec/selector", "value": _selector(server)})
        fix = Fix(f"Make it select the pods of {server.subject}.{kube.installer_caveat(service)}", [change])
    return Fault(SELECTS_NOTHING, service.subject, f"{service.subject} selects no pod and no workload", evidence, fix)


def _port_of(backend: Backend) -> ServicePort | None:
    ports = backend.service.spec.ports if backend.service else ()
    return next((port for port in ports if port.port == backend.wanted.port), None)


async def _ports(see: Evidence, connection: Connection, backend: Backend, service: Service) -> Fault | None:
    wanted, server = backend.wanted, next(iter(backend.components), None)
    # A sidecar may be the one that listens, and forward to the program.
    listens = server.listen_port if server and (server.program or len(server.spec.containers) == 1) else None
    ports = service.quote("spec.ports", listing(f"{p.port} → {p.target_port or p.port}" for p in service.spec.ports))
    if server and server.program == "etcd" and (fault := _etcd_address(see, connection, backend, server)):
        return fault
    if service.spec.cluster_ip == "None":
        # Its name resolves to the pods themselves, so its ports play no part.
        if not listens or listens == wanted.port:
            return None
        return _blame_client(see, connection, f"{connection.address.host}:{listens}", ports)
    if not (port := _port_of(backend)):
        if fault := await _wrong_address(see, connection, backend):
            return fault
        target = listens or next((p.target_port or p.port for p in service.spec.ports), wanted.port)
        added = {"name": f"port-{wanted.port}", "port": wanted.port, "targetPort": target}
        steps: list[dict[str, object]] = [{"op": "add", "path": "/spec/ports/-", "value": added}]
        if service.spec.ports and not service.spec.ports[0].name:
            steps.append({"op": "add", "path": "/spec/ports/0/name", "value": f"port-{service.spec.ports[0].port}"})
        fix = Fix(f"Add port {wanted.port}.{kube.installer_caveat(service)}", [kube.json_patch(see, service, *steps)])
        return Fault(PORT_MISMATCH, service.subject, f"{service.subject} has no port {wanted.port}", [ports], fix)
    if not server:
        return None
    declared = {p.name: p.container_port for container in server.spec.containers for p in container.ports}
    target_port = port.target_port or port.port
    number = declared.get(target_port) if isinstance(target_port, str) else target_port
    sidecar_ports = {p.container_port for c in server.spec.containers if c is not server.container for p in c.ports}
    if number and (not listens or number == listens or number in sidecar_ports):
        return None
    fix = Fix(f"Set targetPort to a port that {server} listens on.")
    if listens:
        path = f"/spec/ports/{service.spec.ports.index(port)}/targetPort"
        change = kube.json_patch(see, service, {"op": "add", "path": path, "value": listens})
        fix = Fix(f"Set targetPort to {listens}.{kube.installer_caveat(service)}", [change])
    summary = f"{service.subject} sends port {port.port} to {target_port}, where {server} does not listen"
    return Fault(PORT_MISMATCH, service.subject, summary, [ports, server.owner.quote("listens on", listens)], fix)


def _etcd_address(see: Evidence, connection: Connection, backend: Backend, etcd: Component) -> Fault | None:
    """A scheme that etcd does not speak, or a member that it never had."""
    client, pod = connection.client, backend.wanted.pod
    if not isinstance(client, Component) or not etcd.client_urls:
        return None
    scheme, host = etcd.client_urls[0].partition(":")[0], connection.address.host
    if (
        pod
        and isinstance(etcd.owner, StatefulSet)
        and pod not in [f"{etcd.name}-{n}" for n in range(etcd.replicas or 99)]
    ):
        host = f"{etcd.name}-0.{host.partition('.')[2]}"
    if host == connection.address.host and f"{scheme}://{host}" in client.flags["etcd-servers"].lower():
        return None
    right = f"{host}:{connection.address.port}"
    return _blame_client(see, connection, right, etcd.quote_flag("listen-client-urls"), scheme=scheme)
