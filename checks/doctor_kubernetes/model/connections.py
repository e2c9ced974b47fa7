"""Who connects to whom in a control plane, by which name, trusting which CA and presenting which certificate."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from doctor import ApiObject, Evidence, Finding, Fix, Link, Outage, Problem, Quote, Severity, Subject, derived, kube
from doctor.evidence.descriptions import Certificate
from doctor.evidence.hidden import is_hidden
from doctor.evidence.target import Address, Target
from doctor.karmada.types.interpreters import InterpreterWebhooks
from doctor.kube import Component
from doctor.kube.files import StoredFile
from doctor.kube.services import Backend, ServiceName, find_service, follow, service_name
from doctor.kube.types import (
    APIService,
    ClientConfig,
    CustomResourceDefinition,
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
    Webhook,
)
from doctor_kubernetes.model.scope import across_clusters, core_components, pod_network
from doctor_kubernetes.model.webhook_reach import matches_nothing

BROKEN = Problem(
    "connection.broken",
    severity=Severity.FAIL,
    why="One part of the control plane cannot open a connection to another that it depends on.",
    fix="Check that the server's pods are ready, that its Service has endpoints, and that the client trusts its "
    "certificate. The end of the error says which step fails.",
    symptoms=[
        r'failed calling (?:admission )?webhook\b(?: "(?P<webhook>[^"]+))?',
        r"conversion webhook for .{1,200}? failed",
    ],
    confirm="check --host-kubeconfig {host_kubeconfig}",
    is_effect=True,
)

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Purpose(StrEnum):
    ETCD = "etcd"
    API = "API server"
    AGGREGATION = "aggregated API"
    ADMISSION = "admission webhook"
    CONVERSION = "conversion webhook"
    INTERPRETER = "interpreter webhook"


@dataclass(eq=False)
class CaBundle:
    """The same caBundle in one or more places of an object."""

    owner: ApiObject
    authorities: tuple[Certificate, ...]
    pointers: list[str]

    @property
    def subject(self) -> Subject:
        return self.owner.subject


@dataclass(eq=False, kw_only=True)
class Connection:
    purpose: Purpose
    client: Component | ApiObject | Target
    setting: Quote
    """Where the client's configuration names the server."""
    address: Address
    name: str
    """The name that the client verifies."""
    trust: StoredFile | CaBundle | Target | None
    """None when the client verifies nothing, or its CA cannot be read."""
    identity: StoredFile | None = None
    backend: Backend | None = None
    on_node: list[Component] = field(default_factory=list)
    """The servers that are reached at a node's address, with no Service between."""
    is_out_of_sight: bool = False
    """It leads to a Service in a cluster that was not given."""
    is_idle: bool = False
    """A webhook whose rules and selectors match nothing now."""
    severity: Severity = Severity.FAIL
    blocks: list[Outage] = field(default_factory=list)

    @property
    def subject(self) -> Subject:
        return self.client.subject

    @property
    def servers(self) -> list[Component]:
        return self.backend.components if self.backend else self.on_node

    @property
    def link(self) -> Link:
        return BROKEN.on(self, self.purpose)

    def broken(self, *evidence: Quote, explained_by: list[Link] | None = None) -> Finding:
        """The symptom that every fault of this connection has. A cause claims it through `link`."""
        if isinstance(self.client, Component):
            summary = f"{self.client} cannot connect to its {self.purpose} at {self.address}"
        else:
            caller = "Karmada's controllers" if self.purpose is Purpose.INTERPRETER else "The API server"
            summary = f"{caller} cannot call {self.address} for {self.subject}"
            if self.is_idle:
                summary += "; nothing matches its rules and selectors now"
            elif self.purpose is Purpose.ADMISSION:
                summary += ", so the writes that it guards " + (
                    "fail" if self.severity is Severity.FAIL else "go unchecked"
                )
        return BROKEN.found(
            self,
            summary,
            evidence=[self.setting, *evidence],
            fix=Fix("Repair what the evidence names. The client reconnects by itself."),
            severity=self.severity,
            discriminator=self.purpose,
            explained_by=explained_by or [],
            blocks=self.blocks,
        )


def symptoms_of(connections: Iterable[Connection]) -> list[Finding]:
    """The doctor's own connection needs none: the checks that it blocks point to the cause."""
    return [connection.broken() for connection in connections if not isinstance(connection.client, Target)]


def blocked_by(connections: Iterable[Connection]) -> list[Outage]:
    return [outage for connection in connections for outage in connection.blocks]


async def _backend(see: Evidence, cluster: str, address: Address, namespace: str = "") -> Backend | None:
    wanted = await service_name(see, cluster, address.host, address.port, namespace)
    return await follow(see, wanted, cluster) if wanted else None


def _is_etcd_at(etcd: Component, client: Component, address: Address) -> bool:
    """As kubeadm runs it: in the node's network, where loopback leads to the etcd of the client's own node."""
    if etcd.program != "etcd" or not (etcd.spec.host_network and etcd.spec.node_name):
        return False
    listeners = {at.host for url in etcd.client_urls if (at := Address.parse(url)) and at.port == address.port}
    if address.host not in _LOOPBACK:
        return address.host in listeners
    is_beside = client.spec.host_network and client.spec.node_name == etcd.spec.node_name
    return is_beside and not listeners.isdisjoint({*_LOOPBACK, "0.0.0.0", "::"})


@derived
async def component_connections(see: Evidence, component: Component) -> list[Connection]:
    """Its connections to etcd and to an API server, from its flags and the kubeconfig that it mounts."""
    flags, found = component.flags, []
    authority, identity, kubeconfig = await asyncio.gather(
        *(kube.stored_file(see, component, flags.get(flag)) for flag in ("etcd-cafile", "etcd-certfile", "kubeconfig"))
    )
    for url in flags.get("etcd-servers", "").split(","):
        if "$(" not in url and (address := Address.parse(url.strip())):
            is_tls = not url.strip().startswith("http://")
            connection = Connection(
                purpose=Purpose.ETCD,
                client=component,
                setting=component.quote_flag("etcd-servers"),
                address=address,
                name=address.host,
                trust=authority if is_tls else None,
                identity=identity if is_tls else None,
                blocks=[Outage(component.cluster, Purpose.ETCD)],
                backend=await _backend(see, component.cluster, address, component.namespace),
                on_node=[etcd for etcd in component.beside if _is_etcd_at(etcd, component, address)],
            )
            found.append(connection)
    if kubeconfig and (config := kubeconfig.content.kubeconfig) and (address := Address.parse(config.server)):
        connection = Connection(
            purpose=Purpose.API,
            client=component,
            setting=kubeconfig.quote(f"server: {config.server}"),
            address=address,
            name=config.tls_server_name or address.host,
            trust=kubeconfig if config.authorities and not config.insecure else None,
            identity=kubeconfig if config.identity.certificates else None,
            backend=await _backend(see, component.cluster, address, component.namespace),
        )
        found.append(connection)
    return found


async def _callback(
    see: Evidence, owner: ApiObject, purpose: Purpose, config: ClientConfig, at: str
) -> Connection | None:
    """The API server's connection to a server that one of its objects names."""
    cluster, network, backend = owner.read_from, await pod_network(see, owner.read_from), None
    if service := config.service:
        address = Address(f"{service.name}.{service.namespace}.svc", service.port)
        wanted = ServiceName(cluster, service.namespace, service.name, service.port)
        if purpose is Purpose.INTERPRETER and not await find_service(see, wanted):
            # Karmada's controllers then dial the name in the cluster that they run in.
            backend = await follow(see, replace(wanted, cluster=network), network) if network else None
        else:
            backend = await follow(see, wanted, network)
    elif parsed := Address.parse(config.url):
        address = parsed
        backend = await _backend(see, network, address) if network else None
        if backend and not backend.service and network == cluster:
            # A managed API server resolves such names in its provider's cluster, whose namespaces are not ours.
            is_ours = any(c.namespace == backend.wanted.namespace for c in await kube.components(see, cluster))
            backend = backend if is_ours else None
    else:
        return None
    bundle = config.ca_bundle_described
    return Connection(
        purpose=purpose,
        client=owner,
        setting=owner.quote("service" if service else "url", address),
        address=address,
        name=address.host,
        trust=CaBundle(owner, bundle.certificates if bundle else (), [f"{at}/caBundle"]),
        backend=backend,
        is_out_of_sight=not network and not backend and ".svc" in address.host,
    )


@derived
async def aggregation_connections(see: Evidence, cluster: str) -> list[Connection]:
    found = []
    for api in await see.list(cluster, APIService, allow_partial=True):
        if connection := await _callback(see, api, Purpose.AGGREGATION, api.spec, "/spec"):
            connection.trust = None if api.spec.insecure else connection.trust
            connection.blocks = [Outage(cluster, api.spec.group)]
            # Whatever extends Karmada's API was asked of Karmada. It works without the extensions of its host.
            connection.severity = Severity.FAIL if await kube.is_karmada(see, cluster) else Severity.WARN
            found.append(connection)
    return found


@derived
async def webhook_connections(see: Evidence, cluster: str) -> list[Connection]:
    """One for each object, server and caBundle, however many of its webhooks share them."""
    mutating, validating, definitions = await asyncio.gather(
        see.or_gap(see.list(cluster, MutatingWebhookConfiguration, allow_partial=True)),
        see.or_gap(see.list(cluster, ValidatingWebhookConfiguration, allow_partial=True)),
        see.or_gap(see.list(cluster, CustomResourceDefinition, allow_partial=True)),
    )
    hooks: list[tuple[ApiObject, Purpose, Webhook, str]] = [
        (owner, Purpose.ADMISSION, hook, f"/webhooks/{index}/clientConfig")
        for owner in (*(mutating or ()), *(validating or ()))
        for index, hook in enumerate(owner.webhooks)
    ]
    hooks += [
        (owner, Purpose.CONVERSION, hook, "/spec/conversion/webhook/clientConfig")
        for owner in definitions or ()
        # With one version there is nothing to convert, and the webhook is never called.
        if (hook := owner.spec.conversion.webhook) and len(owner.spec.versions) > 1
    ]
    found: dict[object, Connection] = {}
    for owner, purpose, hook, pointer in hooks:
        new = await _callback(see, owner, purpose, hook.client_config, pointer)
        if not new:
            continue
        new.severity, new.is_idle = Severity.WARN, True
        known = _merge(found, new)
        if purpose is Purpose.CONVERSION or not await matches_nothing(see, cluster, hook):
            known.is_idle = False
            known.severity = known.severity if hook.failure_policy == "Ignore" else Severity.FAIL
    return [*found.values(), *(await see.optional(_interpreter_connections(see, cluster)) or ())]


async def _interpreter_connections(see: Evidence, cluster: str) -> list[Connection]:
    """Each is only a risk, until the object that needs it stands beneath."""
    if InterpreterWebhooks.resource.group not in await kube.api_groups(see, cluster):
        return []
    found: dict[object, Connection] = {}
    for owner in await see.list(cluster, InterpreterWebhooks, allow_partial=True):
        for index, hook in enumerate(owner.webhooks):
            client, pointer = hook.client_config, f"/webhooks/{index}/clientConfig"
            # An earlier release's bundle has no addresses here.
            is_kept = not is_hidden(client.service.name if client.service else client.url)
            if is_kept and (new := await _callback(see, owner, Purpose.INTERPRETER, client, pointer)):
                new.severity = Severity.WARN
                _merge(found, new)
    return list(found.values())


def _merge(found: dict[object, Connection], new: Connection) -> Connection:
    assert isinstance(new.trust, CaBundle)
    known = found.setdefault((new.subject, new.address, new.trust.authorities), new)
    if known is not new and isinstance(known.trust, CaBundle):
        known.trust.pointers += new.trust.pointers
    return known


@derived
async def pod_connections(see: Evidence, cluster: str) -> list[Connection]:
    each = [see.or_gap(component_connections(see, component)) for component in await core_components(see, cluster)]
    return [connection for found in await asyncio.gather(*each) for connection in found or ()]


async def aggregated_apis(see: Evidence) -> list[Connection]:
    return await across_clusters(see, aggregation_connections)


@derived
async def all_connections(see: Evidence) -> list[Connection]:
    finders = pod_connections, aggregation_connections, webhook_connections
    return [c for found in await asyncio.gather(*(across_clusters(see, find) for find in finders)) for c in found]


@derived
async def control_plane(see: Evidence) -> list[Component]:
    """The core components, and whatever an API server calls."""
    core = await across_clusters(see, core_components)
    called = [
        server
        for connection in await see.optional(all_connections(see)) or ()
        for server in connection.servers
        # An old revision may be kept at zero beside the one that serves.
        if server.replicas or not any(other.replicas for other in connection.servers)
    ]
    return list({component.subject: component for component in (*called, *core)}.values())
