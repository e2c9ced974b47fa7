"""The address that Karmada tells members to dial."""

from collections.abc import AsyncIterator
from ipaddress import ip_address, ip_network

from doctor import (
    HERE,
    HOST,
    MAIN,
    Evidence,
    Failure,
    FailureKind,
    Finding,
    Fix,
    Link,
    Problem,
    Quote,
    Severity,
    Skip,
    Subject,
    Unavailable,
    check,
    kube,
    shell,
)
from doctor.evidence.descriptions import is_ip
from doctor.evidence.questions import Connect
from doctor.evidence.target import Address
from doctor.karmada.fixes.settings import Aspect, Setting
from doctor.karmada.fixes.source_of_truth import next_rewrite, workload_caveat
from doctor.karmada.install import karmada_api, visible_install
from doctor.karmada.installers import Installer
from doctor.karmada.origins import origin_of
from doctor.karmada.types.clusters import Cluster
from doctor.kube.cluster import distinct_targets, external_address
from doctor.kube.health import outage_links
from doctor.kube.hosting import api_server_of, outside_ports, services_of
from doctor.kube.types import ConfigMap, Node
from doctor.text import listing

ADVERTISED_WRONG = Problem(
    "karmada.advertised-address-wrong",
    severity=Severity.FAIL,
    why="kube-public/cluster-info tells joining members where Karmada is. `karmadactl register` before v1.16 dials "
    "that address in place of the one that you give, and then waits with no message.",
    fix="Set `server` in ConfigMap kube-public/cluster-info of Karmada to an address that the members reach.",
    hints=[r"Waiting to perform the TLS Bootstrap"],
    confirm="check --external-address {external_address}",
    ended_by="Waiting to construct karmada-agent kubeconfig",
)
ADVERTISED_PRIVATE = Problem(
    "karmada.advertised-address-private",
    severity=Severity.INFO,
    why="Installers advertise a node's address or a Service's name. Members on other networks cannot dial that "
    "address. Behind NAT, the installer does not know the public address.",
    fix="Put an address that the members reach into kube-public/cluster-info and into karmada-apiserver's certificate.",
)
NOT_EXPOSED = Problem(
    "karmada.not-exposed",
    severity=Severity.FAIL,
    why="Members outside reach Karmada through a NodePort or a load balancer, and every firewall on the way must "
    "let that port through.",
    fix="Expose karmada-apiserver with a NodePort or a load balancer, and open that port to the client. A NodePort "
    "also refuses connections while the karmada-apiserver pod is not ready, so check that pod first.",
    signatures=[r"dial tcp (?P<address>\S+:32443): (?:i/o timeout|connect: connection (?:refused|timed out))"],
    confirm="check --host-kubeconfig {host_kubeconfig} --external-address {address}",
)


def _is_private(host: str) -> bool:
    return not ip_address(host).is_global if is_ip(host) else host == "localhost" or ".svc" in host


async def _cluster_info(see: Evidence) -> tuple[ConfigMap, Address] | None:
    info = await see.get(await karmada_api(see), ConfigMap, "cluster-info", "kube-public")
    content = info.described.get("kubeconfig") if info else None
    address = Address.parse(content.kubeconfig.server) if content and content.kubeconfig else None
    return (info, address) if info and address else None


async def _open_ports(see: Evidence) -> tuple[list[int], list[Quote]] | None:
    """None when the host was not given."""
    if len(distinct_targets(see)) < 2 or not (server := await api_server_of(see, MAIN)):
        return None
    services = await services_of(see, server)
    ports = outside_ports(server, services)
    return ports, [
        s.quote("spec", f"type {s.spec.type}; ports open to the outside: {listing(map(str, ports))}") for s in services
    ]


async def readvertise(see: Evidence, info: ConfigMap, right: Address) -> Fix:
    edit = shell.command("sed", f"s|server: https://[][A-Za-z0-9.:-]*|server: https://{right}|")
    read, write = kube.kubectl_on(see, info, "get", "-o", "json"), see.kubectl(info.read_from, "replace", "-f", "-")
    text = f"Advertise {right}. The controller manager signs cluster-info again."
    origin = await origin_of(see, info)
    if origin and origin.installer is Installer.HELM:
        text += (
            f" {next_rewrite(origin)} undoes the change, and no chart value sets the address: run the command again "
            "each time."
        )
    elif origin and origin.installer is Installer.INIT:
        text += " On a new install, `karmadactl init` takes --karmada-apiserver-advertise-address and --port."
    elif not origin:
        text += " The installer is unknown. With Helm, each upgrade undoes the change."
    return Fix(text, [kube.back_up(see, info), shell.pipeline(read, edit, write)])


@check
async def advertised_address_is_usable(see: Evidence) -> AsyncIterator[Finding]:
    """The address in cluster-info is the one that members can dial."""
    if not (found := await _cluster_info(see)):
        raise Skip("there is no kube-public/cluster-info, which only `karmadactl register` needs")
    (info, advertised), external = found, external_address(see)
    evidence = [info.quote("server", f"https://{advertised}")]
    if external:
        if advertised != external:
            releases = (await visible_install(see)).releases.values()
            yield ADVERTISED_WRONG.found(
                info,
                f"Karmada advertises {advertised}, but members dial {external}",
                evidence=[*evidence, Quote("--external-address", HERE, str(external))],
                fix=await readvertise(see, info, external),
                # From v1.16 on, register keeps to the address that it was given.
                severity=Severity.WARN if releases and min(releases) >= (1, 16) else None,
                explained_by=[await _name_missing(see), Link(NOT_EXPOSED.code, Subject(MAIN))],
            )
        return
    exposure = await see.or_gap(_open_ports(see))
    if exposure and exposure[0] and advertised.port not in exposure[0] and advertised != see.targets[MAIN].address:
        nodes = await see.list(HOST, Node, allow_partial=True)
        # At any other address, a load balancer or NAT may translate the port.
        if any(entry.address == advertised.host for node in nodes for entry in node.status.addresses):
            yield ADVERTISED_WRONG.found(
                info,
                f"Karmada advertises port {advertised.port}, but the host exposes it on "
                f"{listing(map(str, exposure[0]))}",
                evidence=[*evidence, *exposure[1]],
                fix=await readvertise(see, info, Address(advertised.host, exposure[0][-1])),
            )
            return
    if _is_private(advertised.host):
        yield await _private(see, info, advertised, evidence)


async def _private(see: Evidence, info: ConfigMap, advertised: Address, evidence: list[Quote]) -> Finding:
    members = await see.optional(see.list(MAIN, Cluster, allow_partial=True))
    remote = [member for member in members or () if _is_on_another_network(member, advertised.host)]
    evidence += [member.quote("spec.apiEndpoint", member.spec.api_endpoint) for member in remote]
    who = (
        f"{listing(member.name for member in remote)} would not reach that address"
        if remote
        else "members on other networks would not reach that address"
    )
    host = see.targets[HOST].address if HOST in see.targets else None
    hint = f" The host's kubeconfig suggests {host.host}." if host and not _is_private(host.host) else ""
    return ADVERTISED_PRIVATE.found(
        info,
        f"Karmada advertises the private address {advertised}; {who}",
        evidence=evidence,
        fix=Fix(f"Give --external-address HOST[:PORT] if a member will dial another address.{hint}"),
    )


def _is_on_another_network(member: Cluster, advertised: str) -> bool:
    """A guess from addresses alone: a public one, or one from another private range."""
    address = Address.parse(member.spec.api_endpoint)
    if not (address and is_ip(address.host)):
        return False
    if not _is_private(address.host) or not is_ip(advertised):
        return True
    return ip_address(address.host) not in ip_network(f"{advertised}/8", strict=False)


@check
async def external_address_is_open(see: Evidence) -> AsyncIterator[Finding]:
    """The host exposes Karmada at --external-address."""
    await karmada_api(see)
    if not (external := external_address(see)):
        raise Skip("no external address was given")
    if external == see.targets[MAIN].address:
        raise Skip("it is the kubeconfig's own server, which the endpoint checks cover")
    failure = await see.attempt(Connect(external, MAIN))
    if not isinstance(failure, Failure):
        return
    ports, services = await _open_ports(see) or (None, [])
    evidence = [Quote("TCP connection", HERE, failure.detail), *services]
    server = await api_server_of(see, MAIN)
    if ports is not None and external.port not in ports:
        summary = f"The host does not expose Karmada on port {external.port}"
        advice = (
            f"Dial port {ports[-1]}, or forward {external.port} to it."
            if ports
            else "Make the Service of karmada-apiserver a NodePort or LoadBalancer."
            + (workload_caveat(server, Setting(Aspect.SERVICE_TYPE)) if server else "")
        )
    elif failure.kind in (FailureKind.REFUSED, FailureKind.CONNECT_TIMEOUT) and await _other_port_answers(
        see, external
    ):
        summary = f"Port {external.port} of {external.host} is closed, while the host's API port answers there"
        advice = f"Open TCP port {external.port} in the firewall or security group, and forward it to the host's nodes."
    else:
        # Many networks cannot dial their own public address from inside.
        raise Unavailable(
            Failure(failure.kind, f"{failure.detail}; run `doctor endpoint {external}` on a member to be sure")
        )
    yield NOT_EXPOSED.found(
        Subject(MAIN, kind="Endpoint", name=str(external)),
        summary,
        evidence=evidence,
        fix=Fix(advice),
        explained_by=await outage_links(see, server) if server else [],
    )


async def _other_port_answers(see: Evidence, external: Address) -> bool:
    host = see.targets[HOST].address if HOST in see.targets else None
    return bool(await see.optional(see.ask(Connect(Address(external.host, host.port if host else 6443), MAIN))))


async def _name_missing(see: Evidence) -> Link:
    """An address that was not known at install time is in neither the certificate nor cluster-info."""
    server = await see.optional(api_server_of(see, MAIN))
    file = await see.optional(kube.stored_file(see, server, server.flags.get("tls-cert-file"))) if server else None
    return Link(
        "certificate.name-missing", file.subject if file else see.targets[MAIN].subject, file.key if file else None
    )
