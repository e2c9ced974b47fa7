"""What etcd says about itself: leader, members, alarms and size."""

import asyncio
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

from doctor import (
    HERE,
    EtcdLogin,
    EtcdState,
    EtcdStatus,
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
    check,
    kube,
    shell,
)
from doctor.kube import Component
from doctor.kube.types import Pod, Secret
from doctor.text import count, listing
from doctor_kubernetes.connections import Connection, Purpose
from doctor_kubernetes.etcd.path import etcd_connections
from doctor_kubernetes.pod_causes import NOT_READY

NO_LEADER = Problem(
    "etcd.no-leader",
    severity=Severity.FAIL,
    why="etcd needs more than half of its members to elect a leader. Without one it serves no write "
    "and no consistent read.",
    signatures=[r"etcdserver: (?:no leader|request timed out)", r"serving /health false; no leader"],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
MEMBERS_MISSING = Problem(
    "etcd.members-missing",
    severity=Severity.WARN,
    why="A member that is registered but does not run still counts towards the majority that etcd needs.",
    signatures=[
        r"(?:prober detected unhealthy status|health check for peer \w+ could not connect).{0,400}",
        r"dial tcp (?P<address>\S+:2380): .{0,40}",
    ],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
ALARM = Problem(
    "etcd.alarm",
    severity=Severity.FAIL,
    why="While an alarm is raised etcd refuses writes. It stays raised until it is disarmed, even "
    "once the cause is gone.",
    signatures=[
        r"etcdserver: mvcc: database space exceeded",
        r"etcdserver: corrupt cluster",
        r"memberID:\d+ alarm:(?P<alarm>NOSPACE|CORRUPT)$",
        r"(?:alarm raised|serving /health false due to an alarm).{0,100}(?P<alarm>NOSPACE|CORRUPT)",
    ],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
NEAR_QUOTA = Problem(
    "etcd.near-quota",
    severity=Severity.WARN,
    why="When the database file reaches --quota-backend-bytes, etcd raises NOSPACE and refuses every write.",
)

DEFAULT_QUOTA = 2 << 30
WARNING_SHARE = 0.8
_ON_LOOPBACK = re.compile(r"(https?)://(?:127\.0\.0\.1|localhost|0\.0\.0\.0|\[::1?\]):(\d+)")


@dataclass(eq=False)
class _Etcd:
    subject: Subject
    component: Component | None
    """None for an etcd outside the cluster."""
    clients: list[Connection]


async def _etcds(see: Evidence) -> list[_Etcd]:
    found: dict[Subject, _Etcd] = {}
    for connection in await etcd_connections(see):
        backend = connection.backend
        servers: list[Component | None] = [server for server in connection.servers if server.program == "etcd"]
        # A Service with no selector stands for machines outside the cluster.
        if not backend or (backend.service and not backend.service.spec.selector):
            servers = [None]
        for server in servers:
            outside = Subject(connection.subject.cluster, kind="Etcd", name=connection.setting.text)
            subject = server.subject if server else outside
            found.setdefault(subject, _Etcd(subject, server, [])).clients.append(connection)
    return list(found.values())


async def _login(see: Evidence, connection: Connection) -> EtcdLogin | None:
    client = connection.client
    assert isinstance(client, Component)
    files = [
        await kube.stored_file(see, client, client.flags.get(f"etcd-{name}file")) for name in ("ca", "cert", "key")
    ]
    references = [file.reference for file in files if file and isinstance(file.holder, Secret)]
    return EtcdLogin(*references) if len(references) == 3 else None


async def _questions(see: Evidence, etcd: _Etcd) -> dict[str, EtcdStatus]:
    """One for each member, by its name."""
    first, cluster = etcd.clients[0], etcd.subject.cluster
    login = await _login(see, first)
    is_plain = first.setting.text.startswith("http://")
    if not (component := etcd.component):
        if not (login or is_plain):
            raise Skip("its client certificate is in no Secret, so only the API server's /readyz speaks for it")
        urls = dict.fromkeys(f"{'http' if is_plain else 'https'}://{c.address}" for c in etcd.clients)
        return {url: EtcdStatus(cluster, url, login=login) for url in urls}
    # A port-forward arrives on the pod's loopback, where etcd may speak another scheme than on its pod address.
    local = next(filter(None, map(_ON_LOOPBACK.fullmatch, component.client_urls)), None)
    if not local or (local[1] == "https" and not login):
        raise Skip("a port-forward cannot reach it, so only the API server's /readyz speaks for it")
    url = f"{local[1]}://{first.name}:{local[2]}"
    pods = [
        pod for pod in await kube.pods_of(see, component) if any(s.state.running for s in pod.status.container_statuses)
    ]
    if not pods:
        raise Skip("it has no running pod to ask")
    return {
        pod.name: EtcdStatus(cluster, url, pod.namespace, pod.name, login if local[1] == "https" else None)
        for pod in pods
    }


@check(for_each=_etcds)
async def etcd_is_healthy(etcd: _Etcd, see: Evidence) -> AsyncIterator[Finding]:
    """etcd has a leader, all its members, no alarm and room to grow."""
    questions = await _questions(see, etcd)
    if not see.options.stored_credentials and any(question.login for question in questions.values()):
        raise Skip("asking it takes a client certificate from a Secret, which --no-stored-credentials forbids")
    answers = dict(zip(questions, await asyncio.gather(*map(see.attempt, questions.values())), strict=True))
    states = {name: answer for name, answer in answers.items() if not isinstance(answer, Failure)}
    for failure in (answer for answer in answers.values() if isinstance(answer, Failure)):
        hint = (
            ""
            if etcd.component or failure.kind is FailureKind.NOT_COLLECTED
            else " (from here; only its clients need to reach it)"
        )
        # It is asked with its clients' certificate and CA, so what breaks their handshake breaks this one.
        group = Purpose.ETCD if failure.kind in (FailureKind.UNVERIFIED, FailureKind.TLS) else None
        see.note_gap(Failure(failure.kind, f"etcd's status: {failure.detail}{hint}", failure.cluster, group))
    for finding in await _judge(see, etcd, states) if states else ():
        yield finding


async def _judge(see: Evidence, etcd: _Etcd, states: dict[str, EtcdState]) -> list[Finding]:
    component, findings = etcd.component, []
    name, largest = max(states.items(), key=lambda pair: pair[1].db_size)
    symptoms = [
        Link(code, c.subject)
        for c in etcd.clients
        for code in ("pod.crash-loop", "pod.not-ready", "etcd.path-undetermined")
    ]
    symptoms += [NOT_READY.on(etcd), *(connection.link for connection in etcd.clients)]

    def quote(text: str) -> Quote:
        return Quote(f"status of {name}", HERE, text)

    members = quote(f"members: {listing(largest.members)}")
    if component and len(largest.members) > component.replicas:
        scale = kube.kubectl_on(see, component.owner, "scale", f"--replicas={len(largest.members)}")
        summary = f"etcd has {count(len(largest.members), 'member')}, but {etcd.subject} runs {component.replicas}"
        fix = Fix("Run them all. To shrink etcd, `etcdctl member remove` comes first.", [scale])
        findings.append(
            MEMBERS_MISSING.found(etcd, summary, evidence=[members], fix=fix, explains=[NO_LEADER.on(etcd)])
        )
    if not any(state.leader_id for state in states.values()):
        findings.append(
            NO_LEADER.found(
                etcd,
                f"etcd has no leader; {len(states)} of its {count(len(largest.members), 'member')} answered",
                evidence=[quote("leader: none"), members],
                fix=Fix(
                    "Bring back enough members for a majority, and check port 2380 between them. "
                    "Delete no member's data."
                ),
                explained_by=[
                    Link(f"pod.{code}", etcd.subject)
                    for code in ("unschedulable", "image-pull", "crash-loop", "out-of-memory")
                ],
                explains=symptoms,
            )
        )
    flag = component.flags.get("quota-backend-bytes", "") if component else ""
    quota = (int(flag) if flag.isdecimal() else 0) or DEFAULT_QUOTA
    size = quote(f"database {_mebibytes(largest.db_size)}, {_mebibytes(largest.db_size_in_use)} in use")
    sizes = [size, component.owner.quote("quota", _mebibytes(quota))] if component else [size]
    if alarms := sorted({alarm for state in states.values() for alarm in state.alarms}):
        fix = Fix("Replace the corrupt member from a healthy one or from a snapshot, then run `etcdctl alarm disarm`.")
        fix = await _make_room(see, etcd, largest, quota, disarm=True) if alarms == ["NOSPACE"] else fix
        summary = f"etcd refuses writes: alarm {listing(alarms)} is raised"
        explains = [*symptoms, *(Link("*.leader-lease-stale", Subject(cluster)) for cluster in see.targets)]
        findings.append(
            ALARM.found(
                etcd, summary, evidence=[quote(f"alarms: {listing(alarms)}"), *sizes], fix=fix, explains=explains
            )
        )
    elif largest.db_size > WARNING_SHARE * quota and (component or largest.db_size < quota):
        which = "its quota" if component else "the default quota, if that is the one it has"
        summary = f"etcd's database is at {largest.db_size / quota:.0%} of {which}"
        findings.append(
            NEAR_QUOTA.found(
                etcd, summary, evidence=sizes, fix=await _make_room(see, etcd, largest, quota, disarm=False)
            )
        )
    return findings


def _mebibytes(size: int) -> str:
    return f"{size / (1 << 20):.1f} MiB"


async def _etcdctl_flags(see: Evidence, etcd: Component) -> list[str]:
    """How etcdctl reaches it from inside its pod: in plain on loopback, or with the certificate that etcd serves."""
    if plain := next((url for url in etcd.client_urls if re.match(r"http://(127|localhost|0\.)", url)), None):
        return [f"--endpoints={plain}"]
    paths = {"cacert": "trusted-ca-file", "cert": "cert-file", "key": "key-file"}
    file = await see.optional(kube.stored_file(see, etcd, etcd.flags.get("cert-file")))
    local = next(filter(None, map(_ON_LOOPBACK.fullmatch, etcd.client_urls)), None)
    if not (
        local and file and file.chain and file.chain[0].allows("clientAuth") and {*paths.values()} <= {*etcd.flags}
    ):
        return []
    hosts = [host for host in ("127.0.0.1", "localhost") if file.chain[0].covers(host)]
    login = [f"--{own}={etcd.flags[its]}" for own, its in paths.items()]
    return [f"--endpoints=https://{hosts[0]}:{local[2]}", *login] if hosts else []


async def _make_room(see: Evidence, etcd: _Etcd, state: EtcdState, quota: int, disarm: bool) -> Fix:
    component = etcd.component
    by_hand = "Run `etcdctl defrag` on each member, or raise --quota-backend-bytes."
    by_hand += " Then run `etcdctl alarm disarm`." if disarm else ""
    if not component or not (way_in := await _etcdctl_flags(see, component)):
        return Fix(by_hand)
    pods = await kube.pods_of(see, component)

    def etcdctl(pod: Pod, *arguments: str) -> shell.Shell:
        return kube.kubectl_on(see, pod, "exec", "-c", component.container.name, "--", "etcdctl", *way_in, *arguments)

    last = [etcdctl(pods[0], "alarm", "disarm")] if disarm else []
    if state.db_size_in_use and state.db_size_in_use < quota / 2:
        text = "Most of the file is free space. Defragment each member, which pauses it for a moment."
        return Fix(text, [*(etcdctl(pod, "defrag") for pod in pods), *last])
    raised = max(2 * quota, 2 * state.db_size, DEFAULT_QUOTA)
    text = f"Raise the quota to {_mebibytes(raised)}, which restarts etcd."
    fix = kube.flags_fix(see, component, text, {"quota-backend-bytes": str(raised)})
    if fix.commands and not (component.origin and component.origin.rewrites):
        wait = kube.kubectl_on(see, component.owner, "rollout status", "--timeout=5m")
        return Fix(fix.text, [*fix.commands, wait, *last])
    # The API server's own compaction is a write, so it stops with the alarm and old revisions pile up.
    status = etcdctl(pods[0], "endpoint", "status", "--write-out=fields")
    revision = shell.output_of(shell.pipeline(status, shell.command("sed", "-n", 's/^"Revision" : //p')))
    return Fix(
        "Drop the old revisions, which makes watchers list again, and defragment each member, which pauses it for a "
        f"moment. If it stays this large, delete objects, or else: {fix.text}",
        [etcdctl(pods[0], "compact", "--physical", revision), *(etcdctl(pod, "defrag") for pod in pods), *last],
    )
