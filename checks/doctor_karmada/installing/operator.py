"""What karmada-operator says of its Karmada resources."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta

from doctor import Evidence, Finding, Fix, Link, Problem, Quote, Severity, check, kube, shell
from doctor.karmada.installers import workload_origin
from doctor.karmada.traces import Karmada, host_cluster, installed, karmada_resources
from doctor.kube import Component
from doctor.kube.fixes.kubectl import HOLE, compact_with
from doctor.kube.health import outage_links
from doctor.model import unwrap

FAILED = Problem(
    "install.operator-failed",
    severity=Severity.FAIL,
    why="karmada-operator runs its steps in order and stops at the first that fails. It says why in the Ready "
    "condition of the Karmada resource.",
    fix="Repair the step that the error names. If the operator waits for a component, read that pod's Events and log "
    "in the Karmada resource's namespace. The operator retries by itself.",
    speakers=["karmada-operator"],
    symptoms=[
        r"failed to executed the workflow",
        r"waiting for (?P<component>\S+) to ready timeout",
        r"the karmada apiserver is unhealthy",
    ],
    confirm="check --kubeconfig {host_kubeconfig}",
    is_effect=True,
)
IDLE = Problem(
    "install.operator-idle",
    severity=Severity.FAIL,
    why="A Karmada resource does nothing by itself. The resource has no status until karmada-operator acts.",
    fix="Start karmada-operator, and read its log.",
)
UNDER_WAY = Problem(
    "install.under-way",
    severity=Severity.INFO,
    why="An install takes a few minutes, during which parts of Karmada are missing.",
    fix="Wait for the install to end.",
    settles=True,
)

LONGEST_INSTALL = timedelta(minutes=10)
_WAITED_FOR_PODS = ("to ready timeout", "is unhealthy")


def under_way(about: Karmada | Component, evidence: Quote) -> Finding:
    summary = f"Karmada is being installed in {about.namespace}"
    return UNDER_WAY.found(about, summary, evidence=[evidence], fix=Fix("Check again in a few minutes."))


async def _resources(see: Evidence) -> list[Karmada]:
    return await karmada_resources(see, host_cluster(see))


@check(for_each=_resources)
async def operator_has_finished(resource: Karmada, see: Evidence) -> AsyncIterator[Finding]:
    """karmada-operator reports each Karmada resource as Ready."""
    if resource.status.is_true("Ready"):
        return
    host, ready = resource.read_from, resource.status.condition("Ready")
    now = await kube.cluster_time(see, host)
    operators = [c for c in await kube.components(see, host) if c.program == "karmada-operator"]
    stopped = [link for operator in operators for link in await outage_links(see, operator)]
    if not ready:
        yield _idle(see, resource, operators, stopped, now)
        return
    own = [c for c in await installed(see, host) if workload_origin(c) == resource.origin]
    state, is_trying = resource.quote("status", ready), ready.reason == "Progressing"
    if is_trying and now - (ready.last_transition_time or now) < LONGEST_INSTALL:
        yield under_way(resource, state)
        return
    waits_for_pods = is_trying or any(words in ready.message for words in _WAITED_FOR_PODS)
    awaited = [Link("pod.*|connection.broken", c.subject) for c in own if waits_for_pods]
    yield FAILED.found(
        resource,
        f"karmada-operator {'does not finish' if is_trying else 'has failed on'} {resource.subject}",
        evidence=[state, *_crd_source(resource, ready.message)],
        fix=_cure(see, resource, ready.reason, ready.message, operators),
        explained_by=[*awaited, *(stopped if is_trying else ())],
    )


def _idle(see: Evidence, resource: Karmada, operators: list[Component], stopped: list[Link], now: datetime) -> Finding:
    state = resource.quote("status.conditions", None)
    if now - (resource.metadata.creation_timestamp or now) < kube.IN_FLIGHT:
        return under_way(resource, state)
    evidence = [state]
    if resource.spec.suspend:
        evidence.append(resource.quote("spec.suspend", "true"))
        text = f"Resume the Karmada resource when the operator should act.{kube.installer_caveat(resource)}"
        fix = Fix(text, [kube.merge_patch(see, resource, {"spec": {"suspend": False}})])
    elif operators:
        fix = Fix(
            "Check in the operator's log whether it holds its Lease, and may list Karmadas.", _logs(see, operators)
        )
    else:
        evidence.append(Quote("workloads", resource.read_from, "none runs karmada-operator"))
        fix = Fix("Install karmada-operator in this cluster.")
    summary = f"No operator has acted on {resource.subject}"
    severity = Severity.INFO if resource.spec.suspend else None
    return IDLE.found(resource, summary, evidence=evidence, fix=fix, severity=severity, explained_by=stopped)


def _logs(see: Evidence, operators: list[Component]) -> list[str]:
    return [kube.kubectl_on(see, operator.owner, "logs", "--tail=50") for operator in operators]


def _crd_source(resource: Karmada, message: str) -> list[Quote]:
    source = resource.spec.crd_tarball and resource.spec.crd_tarball.http_source
    return [resource.quote("spec.crdTarball.httpSource.url", source and source.url)] if _is_about_crds(message) else []


def _is_about_crds(message: str) -> bool:
    return any(words in message.lower() for words in ("crd tar", "lacking the necessary file"))


def _cure(see: Evidence, resource: Karmada, reason: str, message: str, operators: list[Component]) -> Fix:
    if reason == "ValidationError":
        text = "Correct the field that the evidence names. The operator tries again only when the spec changes."
        return Fix(text, [kube.kubectl_on(see, resource, "edit")])
    if _is_about_crds(message):
        source = {"spec": {"crdTarball": {"httpSource": {"url": HOLE}}}}
        patch = compact_with(source, shell.variable("CRDS_URL"))
        return Fix(
            (
                "Set CRDS_URL to a copy of your release's crds.tar.gz that the operator's pod can reach, or set "
                "spec.crdTarball.httpSource.proxy. The pod downloads that file itself, by default from GitHub."
            )
            + kube.installer_caveat(resource),
            [kube.kubectl_on(see, resource, "patch", "--type=merge", "-p", patch)],
        )
    text = f"Repair what gives the operator this error: {unwrap.innermost(message)}. The operator retries by itself."
    return Fix(text, _logs(see, operators))
