"""Every workload in the fleet, from a few lists."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator

from doctor import HOST, MAIN, Evidence, Finding, Metadata, Resource, Subject, Unavailable, check, kube
from doctor_karmada.install import karmada_api
from doctor_karmada.propagation import journey, misplaced
from doctor_karmada.propagation.kinds import meant_kind, served_kind
from doctor_karmada.propagation.matching import Policies, Selection, match
from doctor_karmada.propagation.objects import (
    Binding,
    ClusterResourceBinding,
    PropagationPolicy,
    ResourceBinding,
    Template,
    Work,
    binding_name,
)
from doctor_karmada.propagation.scope import Scope, list_all
from doctor_karmada.propagation.workload import Fault, Workload, grouped

Key = tuple[str, str]
"""A binding's namespace and name."""

_EASILY_CONFUSED = (
    ("apps", ("Deployment", "StatefulSet", "DaemonSet")),
    ("", ("ConfigMap", "Secret")),
    ("batch", ("Job", "CronJob")),
)


@check
async def workloads_propagate(see: Evidence) -> AsyncIterator[Finding]:
    """Each workload that a policy selects is scheduled, applied and healthy on its members."""
    await karmada_api(see)
    scope = await Scope.read(see, see.options.arguments.get("namespace"))
    workloads, busy = await _workloads(scope)
    faults: list[tuple[Subject, Fault]] = []
    for number, workload in enumerate(workloads):
        try:
            faults += [(workload.subject, fault) async for fault in journey.follow(workload, busy)]
        except Unavailable as error:
            see.note_gap(error.failure)
        # Healthy workloads await nothing, and would keep the deadline and the other checks waiting.
        if number % 500 == 499:
            await asyncio.sleep(0)
    faults += await see.or_gap(_in_host(scope, busy)) or ()
    for finding in grouped(faults):
        yield finding


def _group(api_version: str) -> str:
    return api_version.rpartition("/")[0]


async def _templates(scope: Scope, bindings: dict[Key, Binding]) -> dict[Resource, list[Template] | None]:
    """Of the kinds that are bound or selected, and those that an unused selector may have meant. None if unreadable."""
    see, selections = scope.see, scope.policies.selections
    needed = {(_group(binding.spec.resource.api_version), binding.spec.resource.kind) for binding in bindings.values()}
    needed |= {(_group(selection.selector.api_version), selection.selector.kind) for selection in selections}
    if scope.namespace:
        # A policy in the wrong namespace names its kind there.
        selections = selections + Policies(await see.optional(list_all(see, PropagationPolicy)) or ()).selections
    guessed = set()
    for selection in selections:
        selector, group = selection.selector, _group(selection.selector.api_version)
        guessed.add((group, selector.kind))
        if selector.name and (selection.namespace, binding_name(selector.kind, selector.name)) not in bindings:
            alike = (kinds for own, kinds in _EASILY_CONFUSED if own == group and selector.kind in kinds)
            guessed |= {(group, kind) for kind in next(alike, ())}
    found: dict[Resource, list[Template] | None] = {}

    async def read(name: tuple[str, str]) -> None:
        kind = await meant_kind(see, *name)
        if kind and (kind.is_namespaced or not scope.namespace):
            found.setdefault(kind.resource, None)
            found[kind.resource] = await list_all(see, Template, scope.namespace, kind.resource)

    await asyncio.gather(
        *((see.or_gap if name in needed else see.optional)(read(name)) for name in sorted(needed | guessed))
    )
    return {kind: found[kind] for kind in sorted(found, key=str)}


async def _workloads(scope: Scope) -> tuple[list[Workload], set[Selection]]:
    """And the selectors that select at least one of them."""
    see, namespace = scope.see, scope.namespace
    listed: list[Binding] = [*await list_all(see, ResourceBinding, namespace)]
    listed += [] if namespace else await list_all(see, ClusterResourceBinding)
    bindings = {(binding.namespace, binding.name): binding for binding in listed}
    listed_works, templates = await asyncio.gather(
        see.or_gap(list_all(see, Work, resource=Work.resource)), _templates(scope, bindings)
    )
    works: dict[Key, dict[str, Work]] = defaultdict(dict)
    for work in listed_works or ():
        # One without a binding stands for itself.
        works[work.binding_key if work.binding_key[1] else ("", work.name)][work.member] = work

    def workload(kind: Resource, space: str | None, name: str, template: Metadata | None) -> Workload:
        key, subject = (
            (space or "", binding_name(kind.kind, name)),
            Subject(MAIN, kind.group, kind.kind, space or None, name),
        )
        own = bindings.get(key)
        # Kinds of one name in two groups would share a binding's name.
        if own and _group(own.spec.resource.api_version) != kind.group:
            return Workload(scope, kind, subject, template, None, {})
        return Workload(scope, kind, subject, template, bindings.pop(key, None), works.pop(key, {}))

    found, busy = [], set()
    for kind, items in templates.items():
        for item in items or ():
            found.append(workload(kind, item.namespace, item.name, item.metadata))
            busy.update(scope.policies.selecting(kind, item.metadata))
    kinds = {(kind.group, kind.kind): kind for kind in templates}
    for binding in list(bindings.values()):
        bound = binding.spec.resource
        if resource := kinds.get((_group(bound.api_version), bound.kind)):
            # A template that may not be read is not gone, and its binding carries the same claim.
            stand_in = Metadata(name=bound.name, namespace=bound.namespace, annotations=binding.metadata.annotations)
            found.append(
                workload(resource, bound.namespace, bound.name, stand_in if templates[resource] is None else None)
            )
    return [*found, *_left_behind(scope, works)], busy


def _left_behind(scope: Scope, works: dict[Key, dict[str, Work]]) -> Iterator[Workload]:
    """Works that are being deleted after their binding. Their metadata has only its name, which stands in."""
    for (namespace, name), own in works.items():
        if scope.namespace in (None, namespace) and any(work.metadata.deletion_timestamp for work in own.values()):
            is_bound = next(iter(own.values())).binding_key[1]
            kind = (ResourceBinding if namespace else ClusterResourceBinding).resource if is_bound else Work.resource
            yield Workload(scope, kind, Subject(MAIN, kind.group, kind.kind, namespace or None, name), None, None, own)


async def _in_host(scope: Scope, busy: set[Selection]) -> list[tuple[Subject, Fault]]:
    """What a waiting policy names, or one that was itself applied to the host, may be in the host."""
    see = scope.see
    if not misplaced.has_host(see):
        return []
    waiting = [selection for selection in scope.policies.selections if selection not in busy]
    if PropagationPolicy.resource.group in (await see.optional(kube.api_groups(see, HOST)) or ()):
        waiting += Policies(await see.optional(see.list(HOST, PropagationPolicy, scope.namespace)) or ()).selections
    faults = []
    for selection in waiting:
        selector = selection.selector
        is_specific = (selector.name or selector.label_selector) and scope.namespace in (None, selection.namespace)
        if not is_specific or not (kind := await served_kind(see, _group(selector.api_version), selector.kind)):
            continue
        resource = kind.resource
        for copy in await see.optional(list_all(see, Template, resource=resource, where=HOST)) or ():
            is_selected = selection.namespace in ("", copy.namespace) and match(selector, resource, copy.metadata)
            if (
                is_selected
                and misplaced.is_users_own(copy)
                and not await scope.document(resource, copy.name, copy.namespace)
            ):
                subject = Subject(MAIN, resource.group, resource.kind, copy.metadata.namespace, copy.name)
                faults.append((subject, await misplaced.in_host(Workload(scope, resource, subject, None, None, {}))))
    return faults
