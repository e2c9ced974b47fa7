"""Whether each side of a connection holds the CA that signed the other's certificate."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from doctor import (
    HERE,
    Certificate,
    Evidence,
    Finding,
    Fix,
    Link,
    Problem,
    Quote,
    Severity,
    Skip,
    Subject,
    Target,
    check,
    kube,
)
from doctor.kube import Component, StoredFile
from doctor.text import listing
from doctor_kubernetes.certificates.reissue import reissue, replace_authority
from doctor_kubernetes.certificates.servers import Server, stored_servers
from doctor_kubernetes.certificates.store import neighbouring_files, stored_issuer
from doctor_kubernetes.certificates.wrong_file import WrongFile, wrong_authority, wrong_pair
from doctor_kubernetes.connections import CaBundle, Connection, Purpose, all_connections, blocked_by, symptoms_of
from doctor_kubernetes.pods import control_plane_workloads

UNTRUSTED = Problem(
    "certificate.untrusted",
    severity=Severity.FAIL,
    why="The server presents a certificate that was not signed by the CA which its clients hold.",
    signatures=[r"certificate signed by unknown authority", r'x509: "(?P<name>[^"]+)" certificate is not trusted'],
)
CA_MISMATCH = Problem(
    "certificate.ca-mismatch",
    severity=Severity.FAIL,
    why="The CA held here is not the one that signed the other side's certificate. A reinstall makes a new CA with "
    "the same subject, so only the keys differ.",
    confirm="check --host-kubeconfig {host_kubeconfig}",
    signatures=[
        r"(?:failed calling webhook|conversion webhook for|error trying to reach service)"
        r".{0,600}certificate signed by unknown authority",
        r'verification (?:error|failure)" while trying to verify candidate authority certificate "'
        r'(?P<authority>[^"]+)',
    ],
    symptoms=[r"x509: certificate signed by unknown authority"],
)
CLIENT_UNTRUSTED = Problem(
    "certificate.client-untrusted",
    severity=Severity.FAIL,
    why="The server accepts only client certificates that its client CA signed for that use.",
    signatures=[
        r"remote error: tls: (?:bad certificate|unknown certificate authority|certificate required)",
        r"Unable to authenticate the request.{0,400}certificate signed by unknown authority",
    ],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)


def _labels(certificates: Sequence[Certificate]) -> str:
    return listing((certificate.label for certificate in certificates), 3)


def _held(trust: StoredFile | CaBundle | Target) -> tuple[Subject, str, Quote]:
    """The object that holds a CA, the place in it, and what it holds."""
    text = f"trusts {_labels(trust.authorities)}" if trust.authorities else "holds no certificate"
    if isinstance(trust, StoredFile):
        return trust.subject, trust.key, trust.quote(text)
    if isinstance(trust, CaBundle):
        return trust.subject, "caBundle", trust.owner.quote("caBundle", text)
    return trust.kubeconfig_subject, "certificate-authority", Quote("the CA that was given", HERE, text)


def _client_ca_flag(server: Component) -> str:
    return "trusted-ca-file" if server.program == "etcd" else "client-ca-file"


async def _client_ca(see: Evidence, server: Component) -> StoredFile | None:
    return await kube.stored_file(see, server, server.flags.get(_client_ca_flag(server)))


@check(for_each=stored_servers)
async def clients_trust_their_servers(server: Server, see: Evidence) -> AsyncIterator[Finding]:
    """Each stored serving certificate chains to the CA that each of its clients holds."""
    async for finding in judge_trust(see, server):
        yield finding


async def judge_trust(see: Evidence, server: Server) -> AsyncIterator[Finding]:
    trusts = [(c, c.trust) for c in server.clients if c.trust and _is_decidable(server, c.trust)]
    refusing = [(c, trust) for c, trust in trusts if not await kube.anchor(see, server.chain, trust.authorities)]
    if not refusing:
        return
    near = server.components[0] if server.components else None
    issuer = await stored_issuer(see, near, server.chain) if near else None
    signature = server.quote(f"signed by {issuer.label if issuer else f'another key, named {server.leaf.issuer}'}")
    held = [authority for _, trust in refusing for authority in trust.authorities]
    own_ca = await _client_ca(see, near) if near else None
    # The odd one out is at fault: the certificate, when no client accepts it and the server itself uses their CA.
    agreed = next((ca for ca in held if own_ca and ca in own_ca.authorities), None)
    connections, is_refused_by_all = [connection for connection, _ in refusing], len(refusing) == len(trusts)
    flags, names = ("tls-cert-file", "tls-private-key-file"), [connection.name for connection in connections]
    if near and is_refused_by_all and (wrong := await wrong_pair(see, near, flags, held, names)):
        links = [*(c.link for c in connections), Link("certificate.name-missing", server.subject, server.key)]
        yield wrong.found(see, UNTRUSTED, "its clients' CA did not sign", links, blocked_by(connections))
    elif not near or (is_refused_by_all and held and (agreed or not issuer)):
        fix = Fix(
            "Either the CA is from another or an earlier install, or something in between (a TLS-inspecting proxy, "
            "an ingress) presents its own certificate. The issuer above tells which. Get the server's current CA."
        )
        if near and server.file:
            fix = await reissue(see, near, server.file, agreed or held[0])
        yield UNTRUSTED.found(
            server,
            f"The CA that its clients hold did not sign {server}",
            evidence=[signature, *(_held(trust)[2] for _, trust in refusing)],
            fix=fix,
            severity=max((c.severity for c in connections), key=lambda severity: severity.rank),
            discriminator=server.key,
            explains=[connection.link for connection in connections],
            blocks=blocked_by(connections),
        )
    else:
        for connection, trust in refusing:
            client = connection.client
            if (
                connection.purpose is Purpose.ETCD
                and isinstance(client, Component)
                and (wrong := await wrong_authority(see, client, "etcd-cafile", server.chain))
            ):
                yield wrong.found(see, CA_MISMATCH, "did not sign etcd's certificate", [connection.link])
                continue
            subject, place, quote = _held(trust)
            yield CA_MISMATCH.found(
                subject,
                f"{place} in {subject} is not the CA that signed the certificate of "
                f"{(connection.servers or [near])[0]}",
                evidence=[quote, signature],
                fix=await replace_authority(see, near, trust, issuer),
                severity=connection.severity,
                discriminator=place,
                explains=[connection.link],
                blocks=connection.blocks,
            )
    for symptom in symptoms_of(connections):
        yield symptom


def _is_decidable(server: Server, trust: StoredFile | CaBundle | Target) -> bool:
    """An empty caBundle means the API server's system roots, which can never vouch for a Service name."""
    return bool(trust.authorities or server.file)


@dataclass(eq=False)
class _Login:
    """A certificate that is presented to a server, and the CA that the server checks it against."""

    connection: Connection
    identity: StoredFile
    server: Component
    ca: StoredFile

    @property
    def subject(self) -> Subject:
        return self.connection.subject

    async def is_signed(self, see: Evidence) -> bool:
        return bool(await kube.anchor(see, self.identity.chain, self.ca.authorities))


async def _logins(see: Evidence) -> list[_Login]:
    await control_plane_workloads(see)
    return [
        _Login(connection, connection.identity, server, ca)
        for connection in await all_connections(see)
        for server in connection.servers
        if connection.identity and connection.identity.chain and (ca := await see.or_gap(_client_ca(see, server)))
    ]


@check(for_each=_logins)
async def servers_trust_their_clients(login: _Login, see: Evidence) -> AsyncIterator[Finding]:
    """Each component's client certificate chains to the client CA of etcd or the API server."""
    client, server, wrong = login.connection.client, login.server, None
    if not await login.is_signed(see):
        if login.connection.purpose is Purpose.ETCD and isinstance(client, Component):
            wrong = await wrong_pair(see, client, ("etcd-certfile", "etcd-keyfile"), login.ca.authorities, ())
        if not wrong and not any(
            [await other.is_signed(see) for other in await _logins(see) if other.server is server]
        ):
            wrong = await wrong_authority(see, server, _client_ca_flag(server), login.identity.chain)
    async for finding in _judge_login(see, login.identity, login.ca, server, [login.connection], wrong):
        yield finding


async def _aggregating_servers(see: Evidence) -> list[Component]:
    return [
        component for component in await control_plane_workloads(see) if "proxy-client-cert-file" in component.flags
    ]


@check(for_each=_aggregating_servers)
async def front_proxy_is_trusted(server: Component, see: Evidence) -> AsyncIterator[Finding]:
    """The certificate with which an API server calls aggregated APIs is one that they accept."""
    identity = await kube.stored_file(see, server, server.flags.get("proxy-client-cert-file"))
    ca = await kube.stored_file(see, server, server.flags.get("requestheader-client-ca-file"))
    if not (identity and identity.chain and ca):
        raise Skip("it has no front-proxy certificate in a Secret")
    calls = [
        connection
        for connection in await see.optional(all_connections(see)) or ()
        if connection.purpose is Purpose.AGGREGATION
        and await kube.api_server_of(see, connection.subject.cluster) is server
    ]
    wrong = None
    if not await kube.anchor(see, identity.chain, ca.authorities):
        wrong = await wrong_pair(see, server, ("proxy-client-cert-file", "proxy-client-key-file"), ca.authorities, ())
        wrong = wrong or await wrong_authority(see, server, "requestheader-client-ca-file", identity.chain)
    async for finding in _judge_login(see, identity, ca, server, calls, wrong):
        yield finding
    name, allowed = identity.chain[0].common_name, server.flags.get("requestheader-allowed-names", "")
    if allowed and not wrong and name not in allowed.split(","):
        change = kube.set_flag(see, server, "requestheader-allowed-names", f"{allowed},{name}")
        yield CLIENT_UNTRUSTED.found(
            server,
            f"--requestheader-allowed-names of {server} leaves out its own front-proxy certificate, {name}",
            evidence=[server.quote_flag("requestheader-allowed-names"), identity.quote(identity.chain[0].subject)],
            fix=kube.template_fix(
                see, server, f"Add {name}. Whoever holds such a certificate can act as any user.", change
            ),
            explains=[connection.link for connection in calls],
        )
        for symptom in symptoms_of(calls):
            yield symptom


async def _judge_login(
    see: Evidence,
    identity: StoredFile,
    ca: StoredFile,
    server: Component,
    connections: list[Connection],
    wrong: WrongFile | None,
) -> AsyncIterator[Finding]:
    certificate = identity.chain[0]
    is_signed = await kube.anchor(see, identity.chain, ca.authorities)
    if is_signed and certificate.allows("clientAuth"):
        return
    issuer = await stored_issuer(see, server, identity.chain)
    signature = identity.quote(
        f"{certificate.subject}, signed by {issuer.label if issuer else f'another key, named {certificate.issuer}'}"
    )
    links = [connection.link for connection in connections]
    if wrong and len(wrong.right_paths) > 1:
        yield wrong.found(see, CLIENT_UNTRUSTED, f"the client CA of {server} did not sign", links)
    elif wrong:
        links += [
            Link("kubeconfig.credential-rejected", t.kubeconfig_subject)
            for t in await kube.targets_served_by(see, server)
        ]
        yield wrong.found(see, CA_MISMATCH, "did not sign its clients' certificates", links)
    elif is_signed:
        summary, fix = (
            f"{identity} is not allowed to be a client certificate",
            Fix("Reissue it with the clientAuth usage."),
        )
        evidence = [identity.quote(f"usages: {listing(certificate.usages)}")]
        yield CLIENT_UNTRUSTED.found(
            identity, summary, evidence=evidence, fix=fix, discriminator=identity.key, explains=links
        )
    elif issuer and await _is_stray(see, ca, server):
        yield CA_MISMATCH.found(
            ca,
            f"{ca}, the client CA of {server}, signed none of its clients' certificates",
            evidence=[_held(ca)[2], signature],
            fix=await replace_authority(see, server, ca, issuer),
            discriminator=ca.key,
            explains=links,
        )
    else:
        yield CLIENT_UNTRUSTED.found(
            identity,
            f"{server} does not trust the client certificate {identity}",
            evidence=[signature, _held(ca)[2]],
            fix=await reissue(see, server, identity, next(iter(ca.authorities), None)),
            discriminator=identity.key,
            explains=links,
        )
    for symptom in symptoms_of(connections):
        yield symptom


async def _is_stray(see: Evidence, ca: StoredFile, near: Component) -> bool:
    """A CA that signed no certificate of this install is the one at fault."""
    files = await neighbouring_files(see, near)
    leaves = [file.chain for file in files if file.chain and not file.chain[0].is_ca]
    has_key = any(f.content.private_key == a.public_key for f in files for a in ca.authorities)
    return not has_key and not any([await kube.anchor(see, chain, ca.authorities) for chain in leaves])
