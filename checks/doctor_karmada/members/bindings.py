"""The bindings that a member's fault keeps out of it, or that hold the member back."""

from doctor import MAIN, Evidence, derived
from doctor_karmada.clusters import Cluster
from doctor_karmada.propagation.objects import Binding, ClusterResourceBinding, Placement, ResourceBinding


@derived
async def all_bindings(see: Evidence) -> list[Binding]:
    return [*await see.list(MAIN, ResourceBinding), *await see.list(MAIN, ClusterResourceBinding)]


def is_scheduled_to(binding: Binding, member: Cluster) -> bool:
    return any(share.name == member.name for share in binding.spec.clusters)


def is_waiting_for_api(binding: Binding, member: Cluster) -> bool:
    """Its placement allows the member, which it is not in, and the scheduler has had to filter for its API."""
    placement, scheduled = binding.spec.placement or Placement(), binding.status.condition("Scheduled")
    affinities = [placement.cluster_affinity] if placement.cluster_affinity else list(placement.cluster_affinities)
    if is_scheduled_to(binding, member) or (affinities and not any(one.matches(member) for one in affinities)):
        return False
    is_named = any(member.name in affinity.cluster_names for affinity in affinities)
    return bool(scheduled and (is_named if scheduled.status == "True" else "API resource" in scheduled.message))
