"""Whether what a ResourceRegistry names exists. Search accepts any name, and says nothing."""

from collections.abc import AsyncIterator

import msgspec

from doctor import MAIN, Evidence, Finding, Fix, Link, Problem, Quote, Severity, Subject, check, kube
from doctor.karmada.members.routes import fleet, members_in_scope
from doctor.karmada.types.clusters import Cluster
from doctor.kube.fixes.kubectl import compact
from doctor.kube.types import APIService
from doctor.model.errors import nearest
from doctor.text import listing
from doctor_karmada.model.links import missing_api_links
from doctor_karmada.model.registries import KindSelector, ResourceRegistry, karmada_kinds, registries, resolve

TARGET_UNKNOWN = Problem(
    "search.target-unknown",
    severity=Severity.WARN,
    why="A name in targetCluster.clusterNames that is no Cluster selects nothing, and no error says so.",
    fix="Correct the name in targetCluster.clusterNames.",
)
SELECTS_NO_MEMBER = Problem(
    "search.selects-no-member",
    severity=Severity.WARN,
    why="A member must meet every part of targetCluster at once. When none does, search answers 200 with no items.",
    fix="Correct targetCluster in the ResourceRegistry.",
)
KIND_UNKNOWN = Problem(
    "search.kind-unknown",
    severity=Severity.FAIL,
    why="Search looks a selector's apiVersion and kind up in Karmada's own API, not in the members. What is unknown "
    "there is never collected, and a query for it fails.",
    fix="Correct the selector's apiVersion and kind, or install the CRD in Karmada's own API.",
    signatures=[r"Failed to get gvr: no matches for kind", r"Failed to find kind, resource: "],
    confirm="check [--cluster {cluster}]",
)
KIND_NOT_SERVED = Problem(
    "search.kind-not-served",
    severity=Severity.WARN,
    why="Search leaves a member out for a kind that is not in the member's status.apiEnablements.",
    fix="Install the kind in the member, or leave the member out of the ResourceRegistry.",
    signatures=[r"Resource .+ is not enabled for cluster (?P<cluster>\S+)"],
    confirm="check [--cluster {cluster}]",
)


def _change(see: Evidence, registry: ResourceRegistry, path: str, old: str, new: str) -> str:
    """Replaces the value at `path`, provided that it is still `old`."""
    test = {"op": "test", "path": path, "value": old}
    return kube.json_patch(see, registry, test, {"op": "replace", "path": path, "value": new})


@check(for_each=registries)
async def registry_selects_members(registry: ResourceRegistry, see: Evidence) -> AsyncIterator[Finding]:
    """Each ResourceRegistry selects some member, and names none that does not exist."""
    known, target = await fleet(see), registry.spec.target_cluster
    names = target.cluster_names
    unknown = [(index, name) for index, name in enumerate(names) if name not in known]
    if unknown:
        unused = [name for name in known if name not in names]
        guesses = {name: next(iter(nearest(name, unused, 1)), None) for _, name in unknown}
        # A name is never taken out: its Cluster may only have vanished for now.
        changes = [
            _change(see, registry, f"/spec/targetCluster/clusterNames/{index}", name, guess)
            for index, name in unknown
            if (guess := guesses[name])
        ]
        meant = listing(f"{guess} for {name}" for name, guess in guesses.items() if guess)
        text = (
            f"Correct the name if {meant} was meant."
            if any(guesses.values())
            else "Join that member, or remove the name. An empty list selects every member."
        )
        yield TARGET_UNKNOWN.found(
            registry,
            f"{registry.subject} names {listing(guesses)}, but Karmada has no such member",
            evidence=[
                registry.quote("spec.targetCluster.clusterNames", listing(names)),
                Quote("Clusters", MAIN, listing(known)),
            ],
            fix=Fix(text + kube.installer_caveat(registry), changes),
        )
    if known and len(unknown) < max(len(names), 1) and not any(map(target.matches, known.values())):
        yield SELECTS_NO_MEMBER.found(
            registry,
            f"{registry.subject} selects none of the members",
            evidence=[registry.quote("spec.targetCluster", compact(_set_parts(msgspec.to_builtins(target))))],
            fix=Fix("Correct the registry's targetCluster, or label the members that the registry should select."),
        )


def _set_parts(fields: dict[str, object]) -> dict[str, object]:
    return {key: _set_parts(value) if isinstance(value, dict) else value for key, value in fields.items() if value}


@check(for_each=registries)
async def registry_kinds_exist(registry: ResourceRegistry, see: Evidence) -> AsyncIterator[Finding]:
    """Karmada knows each kind that a ResourceRegistry selects, and the selected members serve it."""
    target, selectors = registry.spec.target_cluster, registry.spec.resource_selectors
    selected = [member for member in await members_in_scope(see) if target.matches(member) and member.is_ready]
    for index, selector in enumerate(selectors):
        field = registry.quote(f"spec.resourceSelectors[{index}]", selector)
        if not (resource := await resolve(see, selector)):
            yield KIND_UNKNOWN.found(
                registry,
                f"{registry.subject} selects {selector}, which Karmada's API does not know",
                evidence=[
                    field,
                    Quote(
                        f"kinds of {selector.api_version}",
                        MAIN,
                        listing(await karmada_kinds(see, selector.api_version)),
                    ),
                ],
                fix=await _correct(see, registry, index, selector, selected),
                discriminator=str(selector),
                explained_by=[Link("propagation.kind-not-served", Subject(MAIN), selector.api_version)],
            )
        elif lacking := [member for member in selected if not member.served(resource.api_version, resource.kind)]:
            # Across a fleet picked by label, an API that only some members have is usual.
            is_meant = len(lacking) == len(selected) or any(member.name in target.cluster_names for member in lacking)
            names = listing(member.name for member in lacking)
            yield KIND_NOT_SERVED.found(
                registry,
                f"Search has no {resource} from {names}, where Karmada has not seen that API",
                evidence=[field, *(member.quote("status.apiEnablements", f"no {selector}") for member in lacking[:3])],
                fix=Fix(f"Install the API in {names}, or stop selecting it there."),
                severity=None if is_meant else Severity.INFO,
                discriminator=str(selector),
                explained_by=_hidden_api_links(lacking, resource.version, resource.group),
            )


def _hidden_api_links(lacking: list[Cluster], version: str, group: str) -> list[Link]:
    """Only that API's own APIService hides it, unless the member's whole list is lost."""
    links = [Link("member.*", APIService.named(member.inside, f"{version}.{group}")) for member in lacking]
    return links + [
        link for member in lacking if not member.status.api_enablements for link in missing_api_links(member)
    ]


async def _correct(
    see: Evidence, registry: ResourceRegistry, index: int, selector: KindSelector, selected: list[Cluster]
) -> Fix:
    if holders := [member.name for member in selected if member.served(selector.api_version, selector.kind)]:
        return Fix(
            f"Create the kind's CRD in Karmada too, then restart karmada-search. The kind exists in {listing(holders)}."
        )
    path = f"/spec/resourceSelectors/{index}"
    kinds = await karmada_kinds(see, selector.api_version)
    by_name = {name: kind for kind, resource in kinds.items() for name in (kind.lower(), resource.plural)}
    versions = (api.group_version for member in selected[:1] for api in member.status.api_enablements)
    for version in (
        [] if selector.kind.lower() in by_name else [v for v in versions if selected[0].served(v, selector.kind)]
    ):
        if selector.kind in await karmada_kinds(see, version):
            return Fix(
                f"Select {selector.kind} in {version}.{kube.installer_caveat(registry)}",
                [_change(see, registry, f"{path}/apiVersion", selector.api_version, version)],
            )
    for guess in nearest(selector.kind, by_name, 1):
        return Fix(
            f"Correct the selector if {by_name[guess]} was meant.{kube.installer_caveat(registry)}",
            [_change(see, registry, f"{path}/kind", selector.kind, by_name[guess])],
        )
    return Fix("Correct the selector, or create the kind's CRD in Karmada and restart karmada-search.")
