"""Certificates as they are presented to this machine."""

from collections.abc import AsyncIterator
from datetime import timedelta

from doctor import (
    HERE,
    Evidence,
    Failure,
    FailureKind,
    Finding,
    Fix,
    Handshake,
    HttpGet,
    Link,
    Outage,
    Problem,
    Quote,
    Route,
    Served,
    Severity,
    Skip,
    Subject,
    Target,
    Unavailable,
    check,
    kube,
)
from doctor_kubernetes.certificates.names import judge_names
from doctor_kubernetes.certificates.servers import Server, stored_servers, target_connection
from doctor_kubernetes.certificates.trust import UNTRUSTED, judge_trust
from doctor_kubernetes.certificates.validity import EXPIRING, date_fault, validity_period
from doctor_kubernetes.connections import Connection, blocked_by, symptoms_of, webhook_connections
from doctor_kubernetes.endpoint import CLOCK_SKEW, address_of
from doctor_kubernetes.scope import across_clusters, api_targets, skip_without_host, targets

NOT_RELOADED = Problem(
    "certificate.not-reloaded",
    severity=Severity.WARN,
    why="The Secret has a new certificate, but the server still presents the old one. The kubelet takes up to two "
    "minutes to update a mount, and never updates one that uses subPath.",
)
NOT_VERIFIED = Problem(
    "certificate.not-verified",
    severity=Severity.INFO,
    why="With insecure-skip-tls-verify, whoever sits between this machine and the server receives the credentials.",
)


@check(for_each=targets)
async def endpoint_certificate(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """The served certificate is current, holds the dialled name and chains to the CA."""
    await address_of(see, target)
    if not (served := await kube.served_by(see, target)):
        raise Skip("the URL is plain HTTP")
    if target.insecure and not target.is_api:
        raise Skip("its CA is the one in cluster-info, which the preflight verifies")
    if not (connection := target_connection(target)):
        yield NOT_VERIFIED.found(
            target.kubeconfig_subject,
            f"The kubeconfig does not verify the certificate of {target.address}",
            evidence=[Quote(f"cluster {target.cluster_name}", HERE, "insecure-skip-tls-verify: true")],
            fix=Fix("Give the cluster's CA as certificate-authority in its place."),
        )
        return
    stored = await see.optional(_stored_twin(see, target))
    server = stored or Server(target.subject, served.chain, clients=[connection])
    findings = [finding async for finding in _judge(see, server, served)]
    for finding in findings:
        yield finding
    # The real handshake has the last word: it knows the system's roots, usages and constraints.
    verdict = await see.attempt(HttpGet(Route(target.cluster), "/apis" if target.is_api else ""))
    if not isinstance(verdict, Failure) or any(finding.severity is Severity.FAIL for finding in findings):
        return
    if verdict.kind is FailureKind.UNVERIFIED:
        given = "The CA" if target.authorities else "No CA was given, and this machine's trust store"
        yield UNTRUSTED.found(
            target,
            f"{given} does not vouch for the certificate of {target.address}",
            evidence=[Quote("TLS handshake", HERE, verdict.detail), server.quote(f"issued by {server.leaf.issuer}")],
            fix=Fix(
                "Give the server's CA as "
                f"{'certificate-authority' if target.is_api else '--ca-file'}, and check its dates."
            ),
            explained_by=[CLOCK_SKEW.on(target), Link("certificate.expired", server.subject)]
            if "expired" in verdict.detail or "not yet" in verdict.detail
            else [],
            blocks=[Outage(target.cluster)],
        )
    elif not target.authorities:
        raise Unavailable(verdict)


async def _stored_twin(see: Evidence, target: Target) -> Server | None:
    if not await kube.api_server_of(see, target.cluster):
        return None
    return next((s for s in await stored_servers(see) if any(c.client is target for c in s.clients)), None)


async def _judge(see: Evidence, server: Server, served: Served) -> AsyncIterator[Finding]:
    async for finding in judge_names(see, server):
        yield finding
    async for finding in judge_trust(see, server):
        yield finding
    if not (fault := date_fault(see, server.leaf, see.now)) or server.file:
        return
    problem, ending = fault
    refusing = server.clients if problem is not EXPIRING else []
    by_its_clock = date_fault(see, server.leaf, see.now + timedelta(seconds=served.clock_offset or 0))
    yield problem.found(
        server,
        f"The certificate served at {server.subject.name} {ending}",
        evidence=[server.quote(validity_period(server.leaf))],
        fix=Fix(
            "Renew it on the server: `kubeadm certs renew` for kubeadm. For Karmada, give "
            "--host-kubeconfig for the commands."
        ),
        severity=max((c.severity for c in refusing), key=lambda severity: severity.rank, default=None),
        explained_by=[] if by_its_clock and by_its_clock[0] is problem else [CLOCK_SKEW.on(server)],
        explains=[connection.link for connection in refusing],
        blocks=blocked_by(refusing),
    )
    for symptom in symptoms_of(refusing):
        yield symptom


@check(for_each=api_targets)
async def served_certificate_is_the_stored_one(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """A hosted API server presents the certificate that its Secret holds."""
    component = await kube.api_server_of(see, target.cluster)
    file = component and await kube.stored_file(see, component, component.flags.get("tls-cert-file"))
    if not (component and file and file.chain and (served := await kube.served_by(see, target))):
        await skip_without_host(see)
        raise Skip("its certificate is in no Secret of the host")
    old, new = served.chain[0], file.chain[0]
    if old == new:
        return
    if (old.subject, old.issuer) != (new.subject, new.issuer) and old.public_key != new.public_key:
        raise Skip(f"something in front of it presents a certificate of its own, {old.subject}")
    is_sound = not date_fault(see, new, see.now) and new.covers(target.verified_name)
    yield NOT_RELOADED.found(
        component,
        f"{component} still presents an older certificate than {file}",
        evidence=[
            Quote(f"certificate served at {target.address}", HERE, f"{old.fingerprint[:12]}: {validity_period(old)}"),
            file.quote(f"{new.fingerprint[:12]}: {validity_period(new)}"),
        ],
        fix=Fix("Restart it; with one replica this is a short outage.", list(kube.restart(see, component)))
        if is_sound
        else Fix("Do not restart it until the stored certificate is sound: it would start to present that one."),
        explains=[Link("certificate.*", target.subject)] if is_sound else [],
        explained_by=[] if is_sound else [Link("certificate.*", file.subject, file.key)],
    )


async def _outside_webhooks(see: Evidence) -> list[Connection]:
    found = await across_clusters(see, webhook_connections)
    return [c for c in found if not c.backend and not c.is_out_of_sight and ".svc" not in c.address.host]


@check(for_each=_outside_webhooks)
async def outside_webhooks_verify(connection: Connection, see: Evidence) -> AsyncIterator[Finding]:
    """A webhook outside the cluster presents a certificate that its caBundle and URL accept."""
    cluster = connection.subject.cluster
    served = await see.attempt(Handshake(connection.address, connection.name, cluster))
    if isinstance(served, Failure):
        if served.kind in (FailureKind.DEADLINE, FailureKind.NOT_COLLECTED):
            raise Unavailable(served)
        raise Skip(f"only the API server needs to reach it, and from here: {served.detail}")
    server = Server(Subject(cluster, kind="Endpoint", name=str(connection.address)), served.chain, clients=[connection])
    async for finding in _judge(see, server, served):
        yield finding
