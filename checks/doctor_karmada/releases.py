"""CRDs and images that come from different Karmada releases."""

from collections import Counter
from collections.abc import AsyncIterator

from doctor import Evidence, Finding, Fix, Link, Outage, Problem, Quote, Severity, Skip, check, kube
from doctor.kube import Component
from doctor.kube.types import CustomResourceDefinition
from doctor.text import count, listing
from doctor_karmada.install import Release, find_install, karmada_api

CRD_MISSING = Problem(
    "karmada.crd-missing",
    severity=Severity.FAIL,
    why="The controllers watch every kind of their release, and exit at start when one is not served. Upgrading the "
    "images does not upgrade the CRDs, and Helm never does.",
    signatures=[r"no matches for kind \W+\w+\W+ in version \W+\w+\.karmada\.io"],
)
VERSION_SKEW = Problem(
    "karmada.version-skew",
    severity=Severity.WARN,
    why="Karmada's components and CRDs are released and tested together. One left behind by an upgrade ignores or "
    "drops the fields that it does not know.",
)

FIRST_RELEASE_OF_CRD: dict[str, Release] = {
    **dict.fromkeys(
        [
            *(
                f"{scope}{kind}policies.policy.karmada.io"
                for scope in ("", "cluster")
                for kind in ("propagation", "override")
            ),
            *(f"{plural}.work.karmada.io" for plural in ("works", "resourcebindings", "clusterresourcebindings")),
            *(f"service{way}ports.multicluster.x-k8s.io" for way in ("ex", "im")),
            "federatedresourcequotas.policy.karmada.io",
            "multiclusteringresses.networking.karmada.io",
            "resourceinterpreterwebhookconfigurations.config.karmada.io",
        ],
        (1, 1),
    ),
    "resourceinterpretercustomizations.config.karmada.io": (1, 4),
    "federatedhpas.autoscaling.karmada.io": (1, 6),
    "cronfederatedhpas.autoscaling.karmada.io": (1, 7),
    "multiclusterservices.networking.karmada.io": (1, 7),
    "remedies.remedy.karmada.io": (1, 9),
    "workloadrebalancers.apps.karmada.io": (1, 10),
    "clustertaintpolicies.policy.karmada.io": (1, 14),
}


def _name(release: Release) -> str:
    return f"v{release[0]}.{release[1]}"


def _image(component: Component) -> Quote:
    return component.owner.quote("image", component.container.image)


def _usual(releases: dict[Component, Release]) -> Release:
    """The release that most components have; of two, the newer."""
    tally = Counter(releases.values())
    return max(tally, key=lambda release: (tally[release], release))


@check
async def images_are_of_one_release(see: Evidence) -> AsyncIterator[Finding]:
    """Karmada's components all run the same minor release."""
    if len(releases := (await find_install(see)).releases) < 2:
        raise Skip("the image tags name no release")
    usual = _usual(releases)
    model = next(component for component, release in releases.items() if release == usual)
    for component, release in releases.items():
        if release != usual:
            repository = component.container.image.partition("@")[0].rpartition(":")[0]
            image = f"{repository}:{model.container.image.partition('@')[0].rpartition(':')[2]}"
            change = kube.kubectl_on(see, component.owner, "set image", f"{component.container.name}={image}")
            yield VERSION_SKEW.found(
                component,
                f"{component} is of {_name(release)}, while most of Karmada is of {_name(usual)}",
                evidence=[_image(component), _image(model)],
                fix=kube.template_fix(see, component, f"Run {image}, unless an upgrade is under way.", change),
                explained_by=[Link("pod.image-pull", component.subject)],
            )


@check
async def crds_fit_the_release(see: Evidence) -> AsyncIterator[Finding]:
    """Karmada serves every CRD of the release that its components run."""
    karmada = await karmada_api(see)
    present = {crd.name for crd in await see.list(karmada, CustomResourceDefinition)}
    proven = max((first for name, first in FIRST_RELEASE_OF_CRD.items() if name in present), default=(1, 1))
    try:
        releases = (await find_install(see)).releases
    except Skip:
        releases = {}
    # Without the images, the newest CRD tells which others there must be.
    release = _usual(releases) if releases else proven
    images = [_image(component) for component, own in releases.items() if own == release][:1]
    if missing := [name for name, first in FIRST_RELEASE_OF_CRD.items() if first <= release and name not in present]:
        await see.require_whole(karmada, CustomResourceDefinition)
        is_wiped = not present & FIRST_RELEASE_OF_CRD.keys()
        advice = (
            "Either the install never finished, or etcd has lost its data. If this Karmada ever worked, restore etcd "
            "from a snapshot: empty CRDs would not bring back any Cluster, policy or Work."
            if is_wiped
            else f"Apply the CRDs from crds.tar.gz of Karmada {_name(release)} to Karmada's API. The two binding "
            "CRDs need their conversion patches; objects of a deleted CRD come back only from a backup."
        )
        yield CRD_MISSING.found(
            CustomResourceDefinition.named(karmada, missing[0]),
            f"Karmada lacks {count(len(missing), 'CRD')} of {_name(release)}: {listing(missing, 3)}",
            evidence=[Quote("CustomResourceDefinitions", karmada, f"missing: {listing(missing, 20)}"), *images],
            fix=Fix(advice),
            explains=[Link("pod.crash-loop", c.subject) for c in releases if await _misses_a_kind(see, c)],
            blocks=[Outage(karmada, name.partition(".")[2]) for name in missing],
        )
    elif proven > release:
        newest = next(name for name, first in FIRST_RELEASE_OF_CRD.items() if first == proven and name in present)
        yield VERSION_SKEW.found(
            CustomResourceDefinition.named(karmada, newest),
            f"The CRDs are of {_name(proven)} or later, but the components are of {_name(release)}",
            evidence=[
                Quote(f"CustomResourceDefinition {newest}", karmada, f"first released in {_name(proven)}"),
                *images,
            ],
            fix=Fix(
                "Finish the upgrade by moving the images to the release of the CRDs. Do not delete CRDs to go back."
            ),
        )


async def _misses_a_kind(see: Evidence, component: Component) -> bool:
    log = await see.optional(kube.recent_log(see, component)) or ()
    return any(
        "no matches for kind" in line.text or "could not find the requested resource" in line.text for line in log
    )
