"""What a bundle holds beyond today's evidence, so that `doctor why` can follow a workload in it."""

import asyncio
from contextlib import suppress
from copy import copy

from msgspec.structs import replace

from doctor import BadInput, Evidence, Skip
from doctor_karmada.install import karmada_api
from doctor_karmada.propagation.objects import Binding, ClusterResourceBinding, ResourceBinding
from doctor_karmada.propagation.why import why

MOST_FOLLOWED = 20
"""Each costs a request or two in every member that it runs in."""


async def collect(see: Evidence) -> None:
    # `why` itself has asked for its one workload.
    if "kind" in see.options.arguments:
        return
    karmada, namespace = await karmada_api(see), see.options.arguments.get("namespace")
    bindings: list[Binding] = [*await see.list(karmada, ResourceBinding, namespace)]
    bindings += [] if namespace else await see.list(karmada, ClusterResourceBinding)
    troubled_first = sorted(bindings, key=lambda binding: binding.status.is_true("FullyApplied"))
    await asyncio.gather(*(see.optional(_follow(see, binding)) for binding in troubled_first[:MOST_FOLLOWED]))


async def _follow(see: Evidence, binding: Binding) -> None:
    """Asks all that `doctor why` would. The copy shares the run's answers."""
    bound, asking = binding.spec.resource, copy(see)
    group = bound.api_version.rpartition("/")[0]
    arguments = {"kind": f"{bound.kind}.{group}".rstrip("."), "name": bound.name, "namespace": binding.namespace}
    asking.options = replace(see.options, arguments=arguments)
    with suppress(BadInput, Skip):
        async for _ in why.run(asking):
            pass
