"""What owns pods, and the selectors that find them."""

from collections.abc import Mapping

from msgspec import field

from doctor.evidence.objects import ApiObject, Conditions, Fields, Metadata
from doctor.evidence.questions import Resource
from doctor.kube.types.pods import PodSpec


class Requirement(Fields):
    key: str
    operator: str
    values: list[str] = []

    def matches(self, labels: Mapping[str, str]) -> bool:
        is_met = labels.get(self.key) in self.values if self.operator in ("In", "NotIn") else self.key in labels
        return is_met == (self.operator in ("In", "Exists"))


class LabelSelector(Fields):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(r.matches(labels) for r in self.match_expressions)


class PodTemplate(Fields):
    metadata: Metadata = field(default_factory=Metadata)
    spec: PodSpec = field(default_factory=PodSpec)


class Strategy(Fields):
    type: str = ""
    rolling_update: dict[str, int | str] = {}


class WorkloadSpec(Fields):
    replicas: int = 1
    selector: LabelSelector = field(default_factory=LabelSelector)
    template: PodTemplate = field(default_factory=PodTemplate)
    service_name: str = ""
    strategy: Strategy = field(default_factory=Strategy)


class WorkloadStatus(Conditions):
    ready_replicas: int = 0
    desired_number_scheduled: int | None = None
    number_ready: int = 0


class Workload(ApiObject):
    spec: WorkloadSpec = field(default_factory=WorkloadSpec)
    status: WorkloadStatus = field(default_factory=WorkloadStatus)


class Deployment(Workload):
    resource = Resource("apps", "v1", "deployments", "Deployment")


class StatefulSet(Workload):
    resource = Resource("apps", "v1", "statefulsets", "StatefulSet")


class DaemonSet(Workload):
    resource = Resource("apps", "v1", "daemonsets", "DaemonSet")


class ReplicaSet(Workload):
    resource = Resource("apps", "v1", "replicasets", "ReplicaSet")


class Job(Workload):
    resource = Resource("batch", "v1", "jobs", "Job")
