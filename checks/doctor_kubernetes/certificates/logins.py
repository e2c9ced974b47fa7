"""Whether each server holds the CA that signed its clients' certificates."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from doctor import (
    Evidence,
    Finding,
    Fix,
    Link,
    Problem,
    Severity,
    Skip,
    Subject,
    check,
    derived,
    kube,
)
from doctor.karmada.fixes.workloads import flags_fix
from doctor.kube import Component
from doctor.kube.files import StoredFile
from doctor.kube.hosting import api_server_of, targets_served_by
from doctor.kube.trust import anchor
from doctor.text import listing
from doctor_kubernetes.certificates.authorities import replace_authority
from doctor_kubernetes.certificates.reissue import reissue
from doctor_kubernetes.certificates.trust import CA_MISMATCH, as_served, client_ca, client_ca_flag, held_authority
from doctor_kubernetes.certificates.wrong_file import WrongFile, wrong_authority, wrong_pair
from doctor_kubernetes.model.connections import Connection, Purpose, all_connections, symptoms_of
from doctor_kubernetes.model.stored_certificates import is_stray, stored_issuer
from doctor_kubernetes.pods.running import control_plane_workloads

CLIENT_UNTRUSTED = Problem(
    "certificate.client-untrusted",
    severity=Severity.FAIL,
    why="The server accepts only client certificates that its client CA signed for that use.",
    fix="Give the client a certificate that the server's client CA signed. After a reinstall, copy the new "
    "kubeconfig or Secret and restart the client. If an aggregated API server logs the error, compare its "
    "--requestheader-client-ca-file with the CA of the API server's front-proxy certificate.",
    signatures=[
        # After a client's port, the line is a server's, and the client is the one that refused.
        r"(?<!:\d{5}: )remote error: tls: (?:bad certificate|unknown certificate authority|certificate required)",
        r"Unable to authenticate the request.{0,400}certificate signed by unknown authority",
        r"rejected connection.{0,300}"
        r"failed to verify (?:client(?:'s)? )?certificate: x509: certificate signed by unknown",
    ],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)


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
        return bool(await anchor(see, self.identity.chain, self.ca.authorities))


@derived
async def _logins(see: Evidence) -> list[_Login]:
    await control_plane_workloads(see)
    return [
        _Login(connection, connection.identity, server, ca)
        for connection in await all_connections(see)
        for server in connection.servers
        if connection.identity and connection.identity.chain and (ca := await see.or_gap(client_ca(see, server)))
    ]


@check(for_each=_logins)
async def servers_trust_their_clients(login: _Login, see: Evidence) -> AsyncIterator[Finding]:
    """Each component's client certificate chains to the client CA of etcd or the API server."""
    # With a gap among them, another login of this component may be unseen.
    logins = await _logins(see)
    client, server, wrong = login.connection.client, login.server, None
    if not await login.is_signed(see):
        if login.connection.purpose is Purpose.ETCD and isinstance(client, Component):
            wrong = await wrong_pair(see, client, ("etcd-certfile", "etcd-keyfile"), login.ca.authorities, ())
        if not wrong and not any([await other.is_signed(see) for other in logins if other.server is server]):
            wrong = await wrong_authority(see, server, client_ca_flag(server), login.identity.chain)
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
        if connection.purpose is Purpose.AGGREGATION and await api_server_of(see, connection.subject.cluster) is server
    ]
    wrong = None
    if not await anchor(see, identity.chain, ca.authorities):
        wrong = await wrong_pair(see, server, ("proxy-client-cert-file", "proxy-client-key-file"), ca.authorities, ())
        wrong = wrong or await wrong_authority(see, server, "requestheader-client-ca-file", identity.chain)
    async for finding in _judge_login(see, identity, ca, server, calls, wrong):
        yield finding
    name, allowed = identity.chain[0].common_name, server.flags.get("requestheader-allowed-names", "")
    if allowed and not wrong and name not in allowed.split(","):
        text = f"Add {name}. Whoever holds such a certificate can act as any user."
        yield CLIENT_UNTRUSTED.found(
            server,
            f"--requestheader-allowed-names of {server} leaves out its own front-proxy certificate, {name}",
            evidence=[server.quote_flag("requestheader-allowed-names"), identity.quote(identity.chain[0].subject)],
            fix=flags_fix(see, server, text, {"requestheader-allowed-names": f"{allowed},{name}"}),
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
    is_signed = await anchor(see, identity.chain, ca.authorities)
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
            Link("kubeconfig.credential-rejected", t.kubeconfig_subject) for t in await targets_served_by(see, server)
        ]
        yield wrong.found(see, CA_MISMATCH, "did not sign its clients' certificates", links)
    elif is_signed:
        summary, fix = (
            f"{identity} is not allowed to be a client certificate",
            Fix("Reissue the certificate with the clientAuth usage."),
        )
        evidence = [identity.quote(f"usages: {listing(certificate.usages)}")]
        yield CLIENT_UNTRUSTED.found(
            identity, summary, evidence=evidence, fix=fix, discriminator=identity.key, explains=links
        )
    elif issuer and await is_stray(see, ca, server):
        yield CA_MISMATCH.found(
            ca,
            f"{ca}, the client CA of {server}, signed none of its clients' certificates",
            evidence=[held_authority(ca)[2], signature],
            fix=await replace_authority(see, server, ca, issuer),
            discriminator=ca.key,
            explains=links,
        )
    else:
        yield CLIENT_UNTRUSTED.found(
            identity,
            f"{server} does not trust the client certificate {identity}",
            evidence=[signature, held_authority(ca)[2]],
            fix=await reissue(see, server, identity, next(iter(ca.authorities), None)),
            discriminator=identity.key,
            explained_by=await as_served(see, certificate),
            explains=links,
        )
    for symptom in symptoms_of(connections):
        yield symptom
