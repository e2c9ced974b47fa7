"""Why one pod does not serve."""

import re
from datetime import datetime

from doctor import (
    ApiObject,
    Evidence,
    Fields,
    Finding,
    Fix,
    Link,
    Problem,
    Quote,
    Resource,
    Severity,
    kube,
)
from doctor.kube import Component, Crash
from doctor.kube.types import Event, Pod
from doctor.text import count
from doctor_kubernetes.connections import BROKEN, aggregated_apis, component_connections
from doctor_kubernetes.placement import UNSCHEDULABLE, closed_node, lost_node, unschedulable

IMAGE_PULL = Problem(
    "pod.image-pull",
    severity=Severity.FAIL,
    why="The node cannot fetch the image: its name or tag is wrong, the registry is out of reach, or it wants a login.",
    signatures=[r"ImagePullBackOff|ErrImagePull", r'(?:Failed to pull|Back-off pulling) image "(?P<image>[^"]+)'],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
VOLUME_UNBOUND = Problem(
    "pod.volume-unbound",
    severity=Severity.FAIL,
    why="A pod is not scheduled until each of its claims has a volume.",
    signatures=[r"unbound immediate PersistentVolumeClaims"],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
OUT_OF_MEMORY = Problem(
    "pod.out-of-memory",
    severity=Severity.FAIL,
    why="The kernel kills a container that uses more than its memory limit, or when its node runs out.",
    signatures=[r"OOMKilled"],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
CRASH_LOOP = Problem(
    "pod.crash-loop",
    severity=Severity.FAIL,
    why="The program starts and exits again. The reason is in the log of the attempt that failed.",
    symptoms=[r"CrashLoopBackOff", r"Back-off restarting failed container"],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
NOT_READY = Problem(
    "pod.not-ready",
    severity=Severity.FAIL,
    why="A pod that is not ready gets no traffic from its Services.",
)
ROLLING_OUT = Problem(
    "pod.rolling-out",
    severity=Severity.INFO,
    why="A pod that has been starting for less than 30 seconds is not yet a fault.",
    settles=True,
)

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_BAD_COMMAND_LINE = re.compile(
    r"unknown (?:shorthand )?flag|flag provided but not defined|invalid argument .* for .* flag|unknown command"
    r"|executable file not found|exec format error"
)
_LOST_CONNECTION = re.compile(
    r"dial tcp|deadline exceeded|connection re(?:fused|set)|x509|tls: |i/o timeout|leader ?election|Unauthorized"
    r"|etcd|timed out waiting|unable to handle the request|provide credentials|EOF"
)
_ERROR = re.compile(r"^[EF]\d{4} |^panic:|^Error:|\b(?:fatal|error)\b|\berr=", re.IGNORECASE)


class _ClaimSpec(Fields):
    storage_class_name: str | None = None


class _ClaimStatus(Fields):
    phase: str = ""


class PersistentVolumeClaim(ApiObject):
    resource = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")
    spec: _ClaimSpec | None = None
    status: _ClaimStatus | None = None


async def warnings_about(see: Evidence, item: ApiObject) -> list[Quote]:
    """The newest warning Event of each reason."""
    events = await see.optional(see.list(item.read_from, Event, item.namespace)) or []
    own = [event for event in events if event.involved_object.uid == item.metadata.uid and event.type == "Warning"]
    own.sort(key=lambda event: event.last_timestamp or event.event_time or see.now)
    return [item.quote(f"Event {event.reason}", event.message) for event in {e.reason: e for e in own}.values()]


def in_flight(component: Component, evidence: Quote) -> Finding:
    return ROLLING_OUT.found(
        component, f"{component.subject} is starting", evidence=[evidence], fix=Fix("Look again in a minute.")
    )


class PodDiagnosis:
    def __init__(self, see: Evidence, component: Component, pod: Pod, now: datetime, severity: Severity) -> None:
        self.see, self.component, self.pod, self.now, self.severity = see, component, pod, now, severity

    async def findings(self) -> list[Finding]:
        """What is wrong with the pod and, where that lies in another object, the finding for that one too."""
        own = await self._own_fault()
        if own.code == UNSCHEDULABLE.code:
            beyond = await self._unbound_claim() or await closed_node(self.see, self.component, self.pod)
        elif own.code == NOT_READY.code:
            beyond = await lost_node(self.see, self.pod, NOT_READY.on(self.component))
        else:
            beyond = None
        return [own, beyond] if beyond else [own]

    async def _own_fault(self) -> Finding:
        pod = self.pod
        statuses = pod.status.init_container_statuses + pod.status.container_statuses
        waiting = [(status, status.state.waiting) for status in statuses if status.state.waiting]
        for status, state in waiting:
            if state.reason in _PULL_FAILURES:
                return await self._image_pull(status.name, f"{state.reason}: {state.message}")
        if crash := kube.crash_of(pod, self.now):
            return await (self._out_of_memory(crash) if crash.ended.reason == "OOMKilled" else self._crash_loop(crash))
        ready, scheduled = pod.status.condition("Ready"), pod.status.condition("PodScheduled")
        since = (ready and ready.last_transition_time) or pod.metadata.creation_timestamp
        if since and self.now - since < kube.IN_FLIGHT:
            return in_flight(self.component, pod.quote("phase", pod.status.phase))
        if scheduled and scheduled.status == "False":
            return await unschedulable(self.see, self.component, pod, self.severity)
        evidence = [pod.quote(status.name, f"{state.reason} {state.message}".strip()) for status, state in waiting]
        return NOT_READY.found(
            self.component,
            f"A pod of {self.component} " + ("is not ready" if pod.status.phase == "Running" else "does not start"),
            evidence=[
                *(evidence or [pod.quote("status", ready or pod.status.phase)]),
                *await warnings_about(self.see, pod),
            ],
            fix=Fix("The evidence only narrows the cause. The pod's Events and log say more.", [self._describe()]),
            severity=self.severity,
            explained_by=await self._lost_servers() if pod.status.phase == "Running" else [],
        )

    def _describe(self) -> str:
        return kube.kubectl_on(self.see, self.pod, "describe")

    async def _image_pull(self, name: str, message: str) -> Finding:
        spec = self.pod.spec
        image = next((c.image for c in spec.containers + spec.init_containers if c.name == name), name)
        undo = await kube.roll_back(
            self.see,
            self.component,
            lambda spec: [c.image for c in spec.containers + spec.init_containers],
            "its image",
        )
        return IMAGE_PULL.found(
            self.component,
            f"{self.component} cannot pull its image {image}",
            evidence=[self.pod.quote(name, message), *await warnings_about(self.see, self.pod)],
            fix=undo
            or Fix(
                f"Correct the image's name, its pull Secret, or the way from node {spec.node_name} to the registry."
            ),
            severity=self.severity,
        )

    async def _unbound_claim(self) -> Finding | None:
        see, pod = self.see, self.pod
        message = str(pod.status.condition("PodScheduled"))
        if not re.search("PersistentVolumeClaim|volumes to bind", message, re.IGNORECASE):
            return None
        for name in (v.persistent_volume_claim.claim_name for v in pod.spec.volumes if v.persistent_volume_claim):
            claim = await see.get(pod.read_from, PersistentVolumeClaim, name, pod.namespace)
            if claim and claim.status and claim.status.phase == "Bound":
                continue
            storage_class = claim and claim.spec and claim.spec.storage_class_name
            details = (
                [claim.quote("storageClassName", storage_class), *await warnings_about(see, claim)] if claim else []
            )
            advice = (
                f"Provide a volume or a provisioner for class {storage_class or '(none)'}." if claim else "Create it."
            )
            return VOLUME_UNBOUND.found(
                PersistentVolumeClaim.named(pod.read_from, name, pod.namespace),
                f"{self.component} waits for claim {name}, which {'has no volume' if claim else 'does not exist'}",
                evidence=[pod.quote("status", message), *details],
                fix=await kube.roll_back(see, self.component, lambda spec: spec.volumes, "its volumes") or Fix(advice),
                severity=self.severity,
                explains=[UNSCHEDULABLE.on(self.component)],
            )
        return None

    async def _out_of_memory(self, crash: Crash) -> Finding:
        see, component, name = self.see, self.component, crash.status.name
        limit = next((c.resources.limits.get("memory") for c in self.pod.spec.containers if c.name == name), None)
        fix = Fix(f"It has no memory limit, so node {self.pod.spec.node_name} ran out. Give it a memory request.")
        if limit and (size := re.fullmatch(r"(\d+)(\D*)", limit)):
            raised = f"{int(size[1]) * 2}{size[2]}"
            change = kube.kubectl_on(see, component.owner, "set resources", "-c", name, f"--limits=memory={raised}")
            fix = kube.template_fix(see, component, f"Raise the limit; {raised} is a first guess.", change)
        return OUT_OF_MEMORY.found(
            component,
            f"{component} is killed for using too much memory",
            evidence=[self._ending(crash), self.pod.quote("memory limit", limit)],
            fix=await kube.roll_back(see, component, lambda s: [c.resources for c in s.containers], "its resources")
            or fix,
            severity=self.severity,
        )

    def _ending(self, crash: Crash) -> Quote:
        ended = crash.ended
        text = (
            f"{ended.reason or 'ended'} with exit code {ended.exit_code}, "
            f"{count(crash.status.restart_count, 'restart')}"
        )
        return self.pod.quote(f"container {crash.status.name}", f"{text}. {ended.message}".removesuffix(". "))

    async def _crash_loop(self, crash: Crash) -> Finding:
        see, component = self.see, self.component
        log = await see.or_gap(kube.crash_log(see, crash)) or []
        lines = [line for line in log if line.text.strip()]
        misspelt = [line for line in lines if _BAD_COMMAND_LINE.search(line.text)]
        telling = misspelt[:1] or [line for line in lines if _ERROR.search(line.text)][-2:] or lines[-2:]
        ending = " ".join(line.text for line in lines[-40:] + telling)
        links = []
        # Another fault explains the crash only when the log agrees, or says nothing.
        lost_connection = not misspelt and bool(_LOST_CONNECTION.search(ending))
        if lost_connection or not lines:
            apis = await see.optional(aggregated_apis(see)) or ()
            links = await self._lost_servers()
            links += [Link("apiservice.*", api.subject) for api in apis if api.subject.name.partition(".")[2] in ending]
        if lost_connection and (not crash.is_certain or await self._server_is_starting()):
            return ROLLING_OUT.found(
                component,
                f"{component} lost a connection, exited and is starting again",
                evidence=[self._ending(crash), *(line.quote() for line in telling)],
                fix=Fix("Look again in a minute."),
                explained_by=links,
            )
        undo = await kube.roll_back(
            see,
            component,
            lambda spec: [(c.image, c.command, c.args, c.env) for c in spec.containers + spec.init_containers],
            "its image, flags or environment",
        )
        read_log = kube.kubectl_on(see, self.pod, "logs", "-c", crash.status.name, "--previous")
        return CRASH_LOOP.found(
            component,
            f"{component} crash-loops" if crash.is_certain else f"{component} crashed and has only just started again",
            evidence=[self._ending(crash), *(line.quote() for line in telling)],
            fix=(await self._retry(crash) if lost_connection else None)
            or undo
            or Fix("Correct what its log complains of.", [read_log]),
            severity=self.severity if crash.is_certain else Severity.WARN,
            explained_by=links,
        )

    async def _servers(self) -> list[Component]:
        connections = await self.see.optional(component_connections(self.see, self.component)) or ()
        return [server for connection in connections for server in connection.servers]

    async def _lost_servers(self) -> list[Link]:
        """Links to whatever keeps it from the servers that it depends on."""
        outages = [await self.see.optional(kube.outage_links(self.see, server)) for server in await self._servers()]
        return [BROKEN.on(self.component), *(link for links in outages for link in links or ())]

    async def _server_is_starting(self) -> bool:
        for server in await self._servers():
            pods = await kube.pods_of(self.see, server)
            is_new = [self.now - (pod.metadata.creation_timestamp or self.now) < kube.IN_FLIGHT for pod in pods]
            has_crashed = any(kube.crash_of(pod, self.now) for pod in pods)
            if pods and all(is_new) and not has_crashed:
                return True
        return False

    async def _retry(self, crash: Crash) -> Fix | None:
        """The back-off can keep a pod down for five minutes after its server has come back."""
        see = self.see
        for server in await self._servers():
            if not await kube.serving_pods(see, server):
                return Fix(f"{server} is down. Get that running, and this recovers by itself.")
            ready = [pod.status.condition("Ready") for pod in await kube.serving_pods(see, server)]
            times = [
                condition.last_transition_time for condition in ready if condition and condition.last_transition_time
            ]
            if times and crash.ended.started_at and min(times) > crash.ended.started_at:
                text = f"{server} has come back since this attempt began. Wait for the next one, or restart it now."
                return Fix(text, [kube.kubectl_on(see, self.pod, "delete")])
        return None
