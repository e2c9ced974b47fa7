"""Installs that stopped between their steps, and left no error of their own."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from doctor import MAIN, Evidence, Finding, Fix, Link, Problem, Quote, Severity, Subject, check, kube
from doctor.karmada.fixes.source_of_truth import recreation
from doctor.karmada.installers import Installer, Origin, workload_origin
from doctor.karmada.setup_jobs import fills_api
from doctor.karmada.traces import CONTROLLERS, has_finished, host_cluster, installed
from doctor.kube import Component
from doctor.kube.health import outage_links
from doctor.kube.hosting import api_server_of
from doctor.kube.types import Deployment, Job
from doctor.text import listing
from doctor_karmada.installing.operator import under_way

STOPPED = Problem(
    "install.stopped",
    severity=Severity.FAIL,
    why="karmadactl init starts etcd and the API server, applies the CRDs from your machine, and only then creates "
    "the controllers. A failed or interrupted init does not remove what it created.",
    fix="Repair what stopped the install. If nothing in this Karmada is needed, run `karmadactl deinit`, move "
    "/var/lib/karmada-etcd on etcd's node aside, because `deinit` keeps that data, and run `karmadactl init` "
    "again. If another Service has the NodePort, choose a free one with --port.",
    signatures=[r"nodePort of karmada apiserver \d+ already exist"],
    confirm="check --kubeconfig {host_kubeconfig}",
)
SETUP_JOB_GONE = Problem(
    "install.setup-job-gone",
    severity=Severity.FAIL,
    why="The chart's pods wait for a ConfigMap that its static-resource Job writes last. Without that Job they wait "
    "for ever.",
    fix="Read the log of the Job karmada-static-resource. If the Job is gone, run `helm upgrade` with the same "
    "values to create it again. If Karmada worked before, etcd has lost its data, as when its pod moves to another "
    "node: bring the pod back to that node, or restore a snapshot, first.",
    symptoms=[r"wait for karmada-static-resource-job finished", r'configmaps "karmada-version" not found'],
    confirm="check --kubeconfig {host_kubeconfig}",
)


@dataclass(frozen=True)
class Attempt:
    origin: Origin
    components: list[Component]

    @property
    def subject(self) -> Subject:
        return (self.api_server or self.components[0]).subject

    @property
    def api_server(self) -> Component | None:
        return next((c for c in self.components if c.program == "kube-apiserver"), None)


async def _attempts(see: Evidence) -> list[Attempt]:
    found: dict[Origin, list[Component]] = {}
    for component in await installed(see, host_cluster(see)):
        if origin := workload_origin(component):
            found.setdefault(origin, []).append(component)
    return [Attempt(origin, components) for origin, components in found.items()]


@check(for_each=_attempts)
async def install_has_finished(attempt: Attempt, see: Evidence) -> AsyncIterator[Finding]:
    """Each install has come as far as starting Karmada's controllers."""
    if attempt.origin.installer is Installer.INIT:
        finding = await _init_stopped(see, attempt)
    else:
        finding = await _job_gone(see, attempt) if attempt.origin.installer is Installer.HELM else None
    if finding:
        yield finding


async def _empty_api(see: Evidence, attempt: Attempt) -> list[Link]:
    is_main = attempt.api_server and await see.optional(api_server_of(see, MAIN)) is attempt.api_server
    return missing_from_the_api(MAIN) if is_main else []


async def _init_stopped(see: Evidence, attempt: Attempt) -> Finding | None:
    parts, namespace = attempt.components, attempt.origin.namespace
    if any(component.program in CONTROLLERS for component in parts):
        return None
    host = parts[0].cluster
    await see.whole(see.list(host, Deployment))
    now, state = await kube.cluster_time(see, host), Quote(f"workloads in {namespace}", host, listing(map(str, parts)))
    pods = [pod for component in parts for pod in await kube.pods_of(see, component)]
    changes = [ready.last_transition_time for pod in pods if (ready := pod.status.condition("Ready"))]
    changes += [component.owner.metadata.creation_timestamp for component in parts]
    if any(change and now - change < 2 * kube.IN_FLIGHT for change in changes):
        return under_way(attempt.api_server or parts[0], state)
    outages = [link for component in parts for link in await outage_links(see, component)]
    text = (
        "Read the last lines of output of `karmadactl init` for the cause. "
        if outages or not attempt.api_server
        else (
            "Set --karmada-apiserver-advertise-address to a node address that the machine of `karmadactl init` "
            "reaches. The pods run, so init most likely could not dial the API server's NodePort. The last lines of "
            "init's output show whether that is so. "
        )
    )
    text += (
        "A second init refuses to run over the first: run `karmadactl deinit`, empty etcd's data on its node, and "
        "start again. That destroys what this Karmada holds; if it ever worked, put the missing "
        "Deployments back instead."
    )
    return STOPPED.found(
        attempt,
        f"karmadactl init stopped before it created Karmada's controllers in {namespace}",
        evidence=[state],
        fix=Fix(text),
        explained_by=outages,
        explains=await _empty_api(see, attempt),
    )


async def _job_gone(see: Evidence, attempt: Attempt) -> Finding | None:
    server, origin = attempt.api_server, attempt.origin
    if not server or has_finished(attempt.components) or not await kube.serving_pods(see, server):
        return None
    waiting = [c for c in attempt.components if await _waits_for_job(see, c)]
    if not waiting:
        return None
    jobs = [Component(job) for job in await see.list(server.cluster, Job) if job.namespace == origin.namespace]
    if any(job.spec.containers and fills_api(job) for job in jobs):
        return None
    await see.whole(see.list(server.cluster, Job))
    name = f"{origin.name}-static-resource"
    return SETUP_JOB_GONE.found(
        Job.named(server.cluster, name, origin.namespace),
        f"Karmada's pods wait for Job {origin.namespace}/{name}, which does not exist",
        evidence=[
            Quote(f"Job {origin.namespace}/{name}", server.cluster, "not found; a failed one is deleted after 10 s"),
            Quote("waiting for it", server.cluster, listing(map(str, waiting))),
        ],
        fix=Fix(
            f"{recreation(origin).strip()} Follow its log, as it may fail again; "
            "staticResourceJob.ttlSecondsAfterFinished keeps it for longer."
        ),
        explains=[*(Link("pod.not-ready", c.subject) for c in waiting), *await _empty_api(see, attempt)],
    )


async def _waits_for_job(see: Evidence, component: Component) -> bool:
    """By its log: a pod that cannot even reach the API waits in the same loop."""
    if await kube.serving_pods(see, component):
        return False
    return any('"karmada-version" not found' in line.text for line in await kube.recent_log(see, component))


def missing_from_the_api(karmada: str) -> list[Link]:
    """What is found in a Karmada API that lacks all that its installer puts there."""
    return [
        Link("karmada.crd-missing|karmada.addon-not-registered|karmada.leader-lease-stale", Subject(karmada)),
        Link("joining.bootstrap-object-missing|service.missing", Subject(karmada)),
    ]
