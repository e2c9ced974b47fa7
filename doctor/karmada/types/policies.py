"""Propagation policies and their placements."""

from sys import intern
from typing import Any

from msgspec import field

from doctor import ApiObject, Fields, Resource, kube
from doctor.karmada.types.clusters import ClusterAffinity
from doctor.kube.types import LabelSelector, Taint

DEFAULT_SCHEDULER = "default-scheduler"


class ResourceSelector(Fields, gc=False):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    label_selector: LabelSelector | None = None

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class Toleration(kube.types.Toleration):
    def tolerates(self, taint: Taint) -> bool:
        is_meant = self.effect in ("", taint.effect) and self.key in ("", taint.key)
        return is_meant and (
            self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)
        )


class AffinityTerm(ClusterAffinity):
    affinity_name: str = ""
    overflow_affinities: list[ClusterAffinity] = []


class Spread(Fields):
    spread_by_field: str = ""
    spread_by_label: str = ""
    min_groups: int = 0
    max_groups: int = 0


class Weight(Fields):
    target_cluster: ClusterAffinity = field(default_factory=ClusterAffinity)
    weight: int = 0


class Weights(Fields):
    static_weight_list: list[Weight] = []
    dynamic_weight: str = ""


class Division(Fields):
    replica_scheduling_type: str = ""
    replica_division_preference: str = ""
    weight_preference: Weights | None = None


class Placement(Fields):
    cluster_affinity: ClusterAffinity | None = None
    cluster_affinities: list[AffinityTerm] = []
    cluster_tolerations: list[Toleration] = []
    spread_constraints: list[Spread] = []
    replica_scheduling: Division | None = None
    workload_affinity: dict[str, Any] | None = None

    @property
    def is_divided(self) -> bool:
        return self.replica_scheduling is not None and self.replica_scheduling.replica_scheduling_type == "Divided"

    @property
    def static_weights(self) -> list[Weight] | None:
        """None unless replicas are divided by fixed weights. With an empty list every cluster weighs the same."""
        division = self.replica_scheduling
        if not (division and self.is_divided and division.replica_division_preference == "Weighted"):
            return None
        weights = division.weight_preference or Weights()
        return None if weights.dynamic_weight else weights.static_weight_list

    @property
    def is_spread(self) -> bool:
        """Fixed weights switch the spread constraints off, unless they are written as an empty weightPreference."""
        is_empty = self.replica_scheduling is not None and self.replica_scheduling.weight_preference == Weights()
        return bool(self.spread_constraints) and (self.static_weights is None or is_empty)


class Suspension(Fields):
    scheduling: bool = False
    dispatching: bool = False
    dispatching_on_clusters: ClusterAffinity | None = None

    def holds(self, member: str) -> bool:
        return self.dispatching or member in (self.dispatching_on_clusters or ClusterAffinity()).cluster_names


class PolicySpec(Fields):
    resource_selectors: list[ResourceSelector] = []
    placement: Placement = field(default_factory=Placement)
    priority: int = 0
    propagate_deps: bool = False
    dependent_overrides: list[str] = []
    activation_preference: str = ""
    preemption: str = ""
    conflict_resolution: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    suspension: Suspension | None = None
    preserve_resources_on_deletion: bool | None = None

    def __post_init__(self) -> None:
        # There can be one for each workload, all held at once.
        for selector in self.resource_selectors:
            for name in "api_version", "kind", "namespace", "name":
                if type(text := getattr(selector, name)) is str:
                    setattr(selector, name, intern(text))


class Policy(ApiObject):
    spec: PolicySpec = field(default_factory=PolicySpec)

    @property
    def is_lazy(self) -> bool:
        return self.spec.activation_preference == "Lazy"

    @property
    def preempts(self) -> bool:
        return self.spec.preemption == "Always"


class PropagationPolicy(Policy):
    """A propagation policy for one namespace."""

    resource = Resource("policy.karmada.io", "v1alpha1", "propagationpolicies", "PropagationPolicy")


class ClusterPropagationPolicy(Policy):
    """A propagation policy for the whole fleet."""

    resource = Resource("policy.karmada.io", "v1alpha1", "clusterpropagationpolicies", "ClusterPropagationPolicy")
