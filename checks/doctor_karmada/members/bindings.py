"""As much of bindings and Works as shows what a member's fault costs, or what holds the member back."""

from msgspec import field

from doctor import MAIN, ApiObject, Conditions, Evidence, Fields, Resource, derived
from doctor_karmada.clusters import Cluster, ClusterAffinity

SAFE_PATHS = {
    f"{plural}.work.karmada.io": ["spec.resource", "spec.clusters", "spec.placement"]
    for plural in ("resourcebindings", "clusterresourcebindings")
}


class _Reference(Fields):
    api_version: str = ""
    name: str = ""


class _Placement(Fields):
    cluster_affinity: ClusterAffinity | None = None
    cluster_affinities: list[ClusterAffinity] = []


class _BindingSpec(Fields):
    resource: _Reference = field(default_factory=_Reference)
    clusters: list[_Reference] = []
    placement: _Placement = field(default_factory=_Placement)


class Binding(ApiObject):
    resource = Resource("work.karmada.io", "v1alpha2", "resourcebindings", "ResourceBinding")
    spec: _BindingSpec = field(default_factory=_BindingSpec)
    status: Conditions = field(default_factory=Conditions)

    def targets(self, member: Cluster) -> bool:
        return any(target.name == member.name for target in self.spec.clusters)

    def is_waiting_for_api_in(self, member: Cluster) -> bool:
        """Its placement allows the member, which it is not in, and the scheduler has had to filter for its API."""
        placement, scheduled = self.spec.placement, self.status.condition("Scheduled")
        affinities = [placement.cluster_affinity] if placement.cluster_affinity else placement.cluster_affinities
        if self.targets(member) or (affinities and not any(affinity.matches(member) for affinity in affinities)):
            return False
        is_named = any(member.name in affinity.cluster_names for affinity in affinities)
        return bool(scheduled and (is_named if scheduled.status == "True" else "API resource" in scheduled.message))


class ClusterBinding(Binding):
    resource = Resource("work.karmada.io", "v1alpha2", "clusterresourcebindings", "ClusterResourceBinding")


class Work(ApiObject):
    resource = Resource("work.karmada.io", "v1alpha1", "works", "Work")


@derived
async def all_bindings(see: Evidence) -> list[Binding]:
    return [*await see.list(MAIN, Binding), *await see.list(MAIN, ClusterBinding)]
