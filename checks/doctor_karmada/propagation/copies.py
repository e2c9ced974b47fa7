"""Reads what a member holds of a workload: the object, its pods, and what they need."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from doctor import (
    Evidence,
    GetObject,
    Resource,
    Route,
    Status,
    Unavailable,
)
from doctor.kube.types import ConfigMap, LabelSelector, Pod, PodSpec, Secret
from doctor_karmada.clusters import Cluster
from doctor_karmada.members import routes
from doctor_karmada.propagation.objects import Template
from doctor_karmada.propagation.scope import Json, dig
from doctor_karmada.propagation.workload import Step, Workload

_ACCOUNT = Resource("", "v1", "serviceaccounts", "ServiceAccount")
_CLAIM = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")

Dependency = tuple[Resource, str]


@dataclass
class Copy:
    """What one member holds."""

    member: Cluster
    document: Json
    pods: list[Pod] | None = None
    missing: tuple[Dependency, ...] = ()


def _dependencies(pod: PodSpec) -> Iterator[Dependency]:
    holders = [
        source
        for volume in pod.volumes
        for source in (volume, *((volume.projected and volume.projected.sources) or ()))
    ]
    pairs = [(holder.secret, holder.config_map) for holder in holders]
    for container in *pod.init_containers, *pod.containers:
        pairs += [(source.secret_ref, source.config_map_ref) for source in container.env_from]
        pairs += [(v.value_from.secret_key_ref, v.value_from.config_map_key_ref) for v in container.env if v.value_from]
    for pair in pairs:
        for kind, reference in zip((Secret.resource, ConfigMap.resource), pair, strict=True):
            if reference and not reference.optional:
                yield kind, reference.name or reference.secret_name
    yield from ((_CLAIM, v.persistent_volume_claim.claim_name) for v in pod.volumes if v.persistent_volume_claim)
    if pod.service_account_name not in ("", "default"):
        yield _ACCOUNT, pod.service_account_name


async def is_present(see: Evidence, where: str | Route, dependency: Dependency, namespace: str) -> bool:
    """By metadata, so that no Secret's data leaves its cluster."""
    kind, name = dependency
    return bool(
        await see.list(where, Template, namespace, fields={"metadata.name": name}, metadata_only=True, resource=kind)
    )


async def _read(workload: Workload, member: Cluster, route: Route) -> Copy:
    see, kind, namespace = workload.see, workload.kind, workload.namespace
    if kind in (Secret.resource, ConfigMap.resource):
        return Copy(
            member, {"kind": kind.kind} if await is_present(see, route, (kind, workload.name), namespace) else {}
        )
    items = (await see.ask(GetObject(route, kind, workload.name, namespace or None))).items
    copy = Copy(member, msgspec.json.decode(items[0], type=Json) if items else {})
    # The strings of other kinds are redacted, their selectors too.
    if not items or not (kind.group in ("apps", "batch") or kind == Pod.resource):
        return copy
    spec = dig(copy.document, "spec", "jobTemplate", "spec") or copy.document.get("spec")
    if kind == Pod.resource:
        copy.pods = await see.list(route, Pod, namespace, fields={"metadata.name": workload.name})
    elif selected := dig(spec, "selector"):
        selector = msgspec.convert(selected, LabelSelector)
        pods = await see.list(route, Pod, namespace, labels=selector.match_labels)
        copy.pods = [
            pod
            for pod in pods
            if selector.matches(pod.metadata.labels)
            and not pod.metadata.deletion_timestamp
            and pod.status.phase not in ("Succeeded", "Failed")
            and any(owner.name.startswith(workload.name) for owner in pod.metadata.owner_references)
        ]
    needed = dict.fromkeys(_dependencies(msgspec.convert(dig(spec, "template", "spec") or spec or {}, PodSpec)))
    present = await asyncio.gather(
        *(see.or_gap(is_present(see, route, dependency, namespace)) for dependency in needed)
    )
    copy.missing = tuple(dependency for dependency, exists in zip(needed, present, strict=True) if exists is False)
    return copy


async def look_inside(workload: Workload, member: Cluster) -> Copy | None:
    if not workload.scope.may_examine(workload):
        return None
    try:
        return await routes.read_inside(workload.see, member, lambda route: _read(workload, member, route))
    except Unavailable as error:
        # A sweep looks only at what it will report as unhealthy anyway.
        if workload.is_asked_about:
            workload.see.note_gap(error.failure)
            workload.note(Step.OBJECT, "cannot be read", member.name, Status.UNKNOWN)
        return None
