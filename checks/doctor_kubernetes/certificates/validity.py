"""Stored certificates that are out of date, unreadable or paired with the wrong key."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from doctor import Certificate, Evidence, Finding, Fix, Link, Problem, Severity, Subject, View, check, derived, kube
from doctor.kube.secret_commands import fetch_encoded, store
from doctor.text import duration, listing, timestamp
from doctor_kubernetes.certificates.reissue import CERT_MANAGER, reissue
from doctor_kubernetes.certificates.servers import stored_servers
from doctor_kubernetes.certificates.store import Use, find_file, stored_issuer, uses
from doctor_kubernetes.certificates.table import certificate_row
from doctor_kubernetes.certificates.wrong_file import wrong_key
from doctor_kubernetes.connections import Connection, all_connections, blocked_by, symptoms_of
from doctor_kubernetes.pod_causes import CRASH_LOOP
from doctor_kubernetes.pods import control_plane_workloads

EXPIRED = Problem(
    "certificate.expired",
    severity=Severity.FAIL,
    why="No new connection succeeds with an expired certificate. Old ones go on, so the fault "
    "spreads with each restart.",
    signatures=[
        r"certificate has expired or is not yet valid(?!: current time \S+ is before)"
        r"(?:: current time \S+ is after (?P<expired>[\w:+-]+))?",
        r"tls: expired certificate",
    ],
)
EXPIRING = Problem(
    "certificate.expiring",
    severity=Severity.WARN,
    why="No Karmada installer renews its certificates, and most last one year.",
)
NOT_YET_VALID = Problem(
    "certificate.not-yet-valid",
    severity=Severity.FAIL,
    why="The certificate was issued by a machine whose clock is ahead of the one that verifies it.",
    signatures=[
        r"certificate has expired or is not yet valid(?!: current time \S+ is after)"
        r"(?:: current time \S+ is before (?P<valid_from>[\w:+-]+))?"
    ],
)
UNREADABLE = Problem(
    "certificate.unreadable",
    severity=Severity.FAIL,
    why="A flag names this entry as a certificate, but it holds none. It is often empty, or was base64-encoded twice.",
    signatures=[r"failed to find any PEM data", r"data does not contain any valid RSA or ECDSA certificates"],
)
KEY_MISMATCH = Problem(
    "certificate.key-mismatch",
    severity=Severity.FAIL,
    why="A certificate works only with the key that it was issued for. A program that starts with another one exits.",
    signatures=[r"tls: private key (?:type )?does not match public key"],
)

_ONE_INSTALL = timedelta(minutes=10)


def date_fault(
    see: Evidence, certificate: Certificate, now: datetime, is_renewed: bool = False
) -> tuple[Problem, str] | None:
    """The problem and the end of a sentence about it."""
    warning = timedelta(days=see.options.expiry_warning_days)
    if is_renewed:
        # Renewal comes with a third of the life left, which for a short life is well inside the usual warning.
        warning = min(warning, (certificate.not_after - certificate.not_before) / 5)
    if certificate.not_after < now:
        return EXPIRED, f"expired {duration(now - certificate.not_after)} ago"
    if certificate.not_before > now + kube.IN_FLIGHT:
        return NOT_YET_VALID, f"becomes valid only in {duration(certificate.not_before - now)}"
    if certificate.not_after < now + warning:
        return EXPIRING, f"expires in {duration(certificate.not_after - now)}"
    return None


def validity_period(certificate: Certificate) -> str:
    return (
        f"{certificate.subject}, valid from {timestamp(certificate.not_before)} until "
        f"{timestamp(certificate.not_after)}"
    )


@dataclass
class _InUse:
    """One certificate, with every place in one namespace that holds a copy."""

    certificate: Certificate
    uses: list[Use]

    @property
    def main(self) -> Use:
        return min(self.uses, key=lambda use: (bool(use.file.content.kubeconfig), use.file.holder.name, use.file.key))

    @property
    def subject(self) -> Subject:
        return self.main.file.subject


async def _all_uses(see: Evidence) -> list[Use]:
    each = await asyncio.gather(*(see.or_gap(uses(see, c)) for c in await control_plane_workloads(see)))
    return [use for found in each for use in found or ()]


@derived
async def _certificates_in_use(see: Evidence) -> list[_InUse]:
    found: dict[object, _InUse] = {}
    for use in await _all_uses(see):
        # A bundle may keep a retired CA beside its successor.
        newest = sorted(use.certificates, key=lambda certificate: certificate.not_after)[-1:]
        for certificate in newest if use.is_authority else use.certificates[:1]:
            key = (use.component.cluster, use.component.namespace, certificate)
            found.setdefault(key, _InUse(certificate, [])).uses.append(use)
    return list(found.values())


async def _connections_using(see: Evidence, certificate: Certificate) -> list[Connection]:
    servers = await see.optional(stored_servers(see)) or ()
    found = [connection for server in servers if server.leaf == certificate for connection in server.clients]
    for connection in [*(await see.optional(all_connections(see)) or ()), *(c for s in servers for c in s.clients)]:
        is_presented = connection.identity and connection.identity.chain[:1] == (certificate,)
        if is_presented or (connection.trust and connection.trust.authorities == (certificate,)):
            found.append(connection)
    return found


@check(for_each=_certificates_in_use)
async def certificates_are_current(used: _InUse, see: Evidence) -> AsyncIterator[Finding | View]:
    """Each certificate that a control-plane pod uses is valid now, and for another 30 days."""
    findings = [finding async for finding in _judge_dates(see, used)]
    for finding in findings:
        yield finding
    servers = [server for server in await see.optional(stored_servers(see)) or () if server.leaf == used.certificate]
    yield certificate_row(
        f"{'CA of ' if used.main.is_authority and used.main.file.content.kubeconfig else ''}{used.main.file}",
        used.certificate,
        next(iter(findings), None),
        used_by=(use.component.name for use in used.uses),
        needed=(connection.name for server in servers for connection in server.clients),
    )


async def _judge_dates(see: Evidence, used: _InUse) -> AsyncIterator[Finding]:
    certificate, use = used.certificate, used.main
    is_renewed = CERT_MANAGER in use.file.holder.metadata.annotations
    if not (fault := date_fault(see, certificate, await kube.cluster_time(see, use.component.cluster), is_renewed)):
        return
    problem, ending = fault
    if certificate.is_ca:
        fix = Fix(
            "Sign a new certificate for the same CA key, so that what it issued stays valid, and put it wherever this "
            "one is: Secrets, kubeconfigs and caBundles."
        )
    else:
        fix = await _renew(see, used)
    batch = await _issued_together(see, used, problem)
    summary = f"The {'CA' if certificate.is_ca else 'certificate'} {use.file} {ending}"
    evidence = [use.file.quote(validity_period(certificate))]
    if batch and batch[0].certificate == certificate:
        summary += (
            f", with the {len(batch) - 1} that were issued with it: {listing(o.main.file.key for o in batch[1:])}"
        )
        evidence += [other.main.file.quote(validity_period(other.certificate)) for other in batch[1:]]
        fix = await _renew_together(see, batch)
    broken = await _connections_using(see, certificate) if problem is not EXPIRING else []
    own = [t for t in see.targets.values() if t.identity.certificates[:1] == (certificate,)]
    yield problem.found(
        used,
        summary,
        evidence=[
            *evidence,
            *(other.component.owner.quote(other.flag, other.file) for other in used.uses),
        ],
        fix=fix,
        discriminator=f"{use.file.key} CA" if use.is_authority and use.file.content.kubeconfig else use.file.key,
        explains=[*(c.link for c in broken), *(Link("kubeconfig.credential-[en]*", t.kubeconfig_subject) for t in own)],
        explained_by=[Link(problem.code, first.subject, first.main.file.key) for first in batch[:1]],
        blocks=blocked_by(broken),
    )
    for symptom in symptoms_of(broken):
        yield symptom


async def _renew(see: Evidence, used: _InUse) -> Fix:
    use = used.main
    return await reissue(see, use.component, use.file, await stored_issuer(see, use.component, use.certificates))


async def _issued_together(see: Evidence, used: _InUse, problem: Problem) -> list[_InUse]:
    """An install's certificates all run out at once, which is one fault. Two that do may be chance."""
    here = used.main.component
    batch = [
        other
        for other in await _certificates_in_use(see)
        if (other.main.component.cluster, other.main.component.namespace) == (here.cluster, here.namespace)
        and not other.certificate.is_ca
        and abs(other.certificate.not_after - used.certificate.not_after) < _ONE_INSTALL
        and abs(other.certificate.not_before - used.certificate.not_before) < _ONE_INSTALL
        and (fault := date_fault(see, other.certificate, await kube.cluster_time(see, here.cluster)))
        and fault[0] is problem
    ]
    batch.sort(key=lambda other: other.main.file.key)
    return batch if len(batch) > 2 and not used.certificate.is_ca else []


async def _renew_together(see: Evidence, batch: list[_InUse]) -> Fix:
    fixes = [await _renew(see, used) for used in batch]
    # A pod is restarted once, and only when all that it reads is new.
    last = [
        line
        for component in dict.fromkeys(use.component for used in batch for use in used.uses)
        for line in (*kube.refresh_mounts(see, component), *kube.restart(see, component))
    ]
    commands = [line for fix in fixes for line in fix.commands]
    if not all(fix.commands for fix in fixes):
        return Fix(" ".join(fix.text for fix in fixes), commands)
    return Fix(
        f"Reissue all {len(batch)} for a year, with every copy in Secrets and in your kubeconfig. Keys and CAs stay "
        "the same, so no data and no token is lost. The last commands restart the programs that do not reload them. "
        f"What is replaced is kept in ./doctor-fix-*.{kube.installer_caveat(batch[0].main.file.holder)}",
        [*(line for line in commands if line not in last), *(line for line in dict.fromkeys(last) if line in commands)],
    )


@check(for_each=control_plane_workloads)
async def certificates_fit_their_keys(component: kube.Component, see: Evidence) -> AsyncIterator[Finding]:
    """Each certificate that a control-plane pod uses can be read, and belongs to its key."""
    for use in await uses(see, component):
        file, flag = use.file, component.owner.quote(use.flag, use.file)
        if not use.certificates:
            yield UNREADABLE.found(
                file,
                f"{file} holds no certificate",
                evidence=[flag, file.quote(f"{file.content.size} bytes, none of them a PEM certificate")],
                fix=Fix("Store the PEM file there again. `kubectl create secret --from-file` does the base64 itself."),
                discriminator=file.key,
                explains=[CRASH_LOOP.on(component)],
            )
        elif not use.is_authority and (use.key or file.content.kubeconfig):
            certificate = use.certificates[0]
            if use.private_key == certificate.public_key:
                continue
            if use.key and (wrong := await wrong_key(see, component, use.key, certificate)):
                yield wrong.found(see, KEY_MISMATCH, f"is not the key of {file.key}", [CRASH_LOOP.on(component)])
            else:
                yield KEY_MISMATCH.found(
                    file,
                    f"{use.key or 'The key'} is not the key of the certificate {file}",
                    evidence=[
                        flag,
                        file.quote(f"{certificate.label}; the key is {(use.private_key or 'unreadable')[:10]}"),
                    ],
                    fix=await _restore_key(see, use),
                    discriminator=file.key,
                    explains=[CRASH_LOOP.on(component)],
                )


async def _restore_key(see: Evidence, use: Use) -> Fix:
    right = await find_file(see, use.component, lambda file: file.content.private_key == use.certificates[0].public_key)
    if not (right and use.key):
        return Fix("Put back the pair that belongs together, from a backup or the installer's files.")
    spare = store(see, use.key.holder, f"{use.key.key}.old", fetch_encoded(see, use.key))
    change = store(see, use.key.holder, use.key.key, fetch_encoded(see, right))
    text = f"{right} is the right key. Copy it over; the wrong one is kept in the Secret as {use.key.key}.old."
    return Fix(text, [spare, change, *kube.restart(see, use.component)])
