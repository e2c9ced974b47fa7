"""The parts of Kubernetes objects that checks read."""

from collections.abc import Mapping
from typing import Any

from msgspec import field

from doctor.evidence.descriptions import Content
from doctor.evidence.objects import ApiObject, Conditions, Fields, Metadata, Time
from doctor.evidence.questions import Resource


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


class KeyPath(Fields):
    key: str
    path: str


class Reference(Fields):
    """A Secret or ConfigMap, as volumes and variables name one."""

    name: str = ""
    secret_name: str = ""
    key: str = ""
    items: list[KeyPath] = []
    optional: bool = False


class References(Fields):
    secret: Reference | None = None
    config_map: Reference | None = None


class Projection(Fields):
    sources: list[References] | None = None


class Claim(Fields):
    claim_name: str


class Volume(References, kw_only=True):
    name: str
    projected: Projection | None = None
    persistent_volume_claim: Claim | None = None
    empty_dir: dict[str, Any] | None = None
    host_path: dict[str, Any] | None = None


class VolumeMount(Fields):
    name: str
    mount_path: str
    sub_path: str = ""


class ValueSource(Fields):
    secret_key_ref: Reference | None = None
    config_map_key_ref: Reference | None = None


class EnvVar(Fields):
    name: str
    value: str = ""
    value_from: ValueSource | None = None


class EnvSource(Fields):
    secret_ref: Reference | None = None
    config_map_ref: Reference | None = None


class ContainerPort(Fields):
    container_port: int
    name: str = ""


class Resources(Fields):
    limits: dict[str, str] = {}
    requests: dict[str, str] = {}


class Container(Fields):
    name: str
    image: str = ""
    image_pull_policy: str = ""
    command: list[str] = []
    args: list[str] = []
    env: list[EnvVar] = []
    env_from: list[EnvSource] = []
    ports: list[ContainerPort] = []
    volume_mounts: list[VolumeMount] = []
    resources: Resources = field(default_factory=Resources)
    readiness_probe: dict[str, Any] | None = None


class Toleration(Fields):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class PodSpec(Fields):
    containers: list[Container] = []
    init_containers: list[Container] = []
    volumes: list[Volume] = []
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: dict[str, dict[str, Any]] = {}
    tolerations: list[dict[str, Any]] = []
    host_network: bool = False
    service_account_name: str = ""


class StateDetail(Fields):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(Fields):
    waiting: StateDetail | None = None
    running: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Fields):
    name: str
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = field(default_factory=ContainerState)
    last_state: ContainerState = field(default_factory=ContainerState)


class PodStatus(Conditions):
    phase: str = ""
    pod_ip: str = field(default="", name="podIP")
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []


class Pod(ApiObject):
    resource = Resource("", "v1", "pods", "Pod")
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)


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


class DataHolder(ApiObject):
    data: dict[str, str] | None = None
    """Placeholders, except at the paths that a pack declares safe."""
    described: dict[str, Content] = {}


class Secret(DataHolder):
    resource = Resource("", "v1", "secrets", "Secret")
    type: str = ""


class ConfigMap(DataHolder):
    resource = Resource("", "v1", "configmaps", "ConfigMap")


class ServicePort(Fields):
    port: int
    name: str = ""
    target_port: int | str = 0
    node_port: int = 0


class ServiceSpec(Fields):
    type: str = "ClusterIP"
    cluster_ip: str = field(default="", name="clusterIP")
    external_ips: list[str] = field(default_factory=list, name="externalIPs")
    external_name: str = ""
    ports: list[ServicePort] = []
    selector: dict[str, str] = {}


class Service(ApiObject):
    resource = Resource("", "v1", "services", "Service")
    spec: ServiceSpec = field(default_factory=ServiceSpec)

    def selects(self, labels: Mapping[str, str]) -> bool:
        return bool(self.spec.selector) and self.spec.selector.items() <= labels.items()


class EndpointConditions(Fields):
    ready: bool | None = None


class Endpoint(Fields):
    addresses: list[str] = []
    conditions: EndpointConditions = field(default_factory=EndpointConditions)


class EndpointSlice(ApiObject):
    resource = Resource("discovery.k8s.io", "v1", "endpointslices", "EndpointSlice")
    endpoints: list[Endpoint] | None = None


class EndpointAddress(Fields):
    ip: str


class EndpointSubset(Fields):
    addresses: list[EndpointAddress] = []


class Endpoints(ApiObject):
    resource = Resource("", "v1", "endpoints", "Endpoints")
    subsets: list[EndpointSubset] = []


class InvolvedObject(Fields):
    uid: str = ""


class Event(ApiObject):
    resource = Resource("", "v1", "events", "Event")
    involved_object: InvolvedObject = field(default_factory=InvolvedObject)
    type: str = ""
    reason: str = ""
    message: str = ""
    last_timestamp: Time | None = None
    event_time: Time | None = None


class NodeAddress(Fields):
    type: str
    address: str


class Taint(Fields):
    key: str
    effect: str = ""


class NodeSpec(Fields):
    taints: list[Taint] = []
    unschedulable: bool = False


class NodeStatus(Conditions):
    addresses: list[NodeAddress] = []


class Node(ApiObject):
    resource = Resource("", "v1", "nodes", "Node")
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)


class LeaseSpec(Fields):
    holder_identity: str = ""
    lease_duration_seconds: int = 15
    renew_time: Time | None = None


class Lease(ApiObject):
    resource = Resource("coordination.k8s.io", "v1", "leases", "Lease")
    spec: LeaseSpec = field(default_factory=LeaseSpec)


class ServiceReference(Fields):
    name: str = ""
    namespace: str = ""
    port: int = 443


class ClientConfig(Fields):
    url: str = ""
    service: ServiceReference | None = None
    ca_bundle_described: Content | None = None


class APIServiceSpec(ClientConfig):
    group: str = ""
    version: str = ""
    insecure: bool = field(default=False, name="insecureSkipTLSVerify")


class APIService(ApiObject):
    resource = Resource("apiregistration.k8s.io", "v1", "apiservices", "APIService")
    spec: APIServiceSpec = field(default_factory=APIServiceSpec)
    status: Conditions = field(default_factory=Conditions)


class Webhook(Fields):
    name: str = ""
    client_config: ClientConfig = field(default_factory=ClientConfig)
    failure_policy: str = "Fail"


class WebhookConfiguration(ApiObject):
    webhooks: list[Webhook] = []


class MutatingWebhookConfiguration(WebhookConfiguration):
    resource = Resource(
        "admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations", "MutatingWebhookConfiguration"
    )


class ValidatingWebhookConfiguration(WebhookConfiguration):
    resource = Resource(
        "admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration"
    )


class Conversion(Fields):
    webhook: Webhook | None = None


class CrdVersion(Fields):
    name: str
    served: bool = False
    storage: bool = False


class CrdSpec(Fields):
    group: str = ""
    versions: list[CrdVersion] = []
    conversion: Conversion = field(default_factory=Conversion)


class CustomResourceDefinition(ApiObject):
    resource = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition")
    spec: CrdSpec = field(default_factory=CrdSpec)
    status: Conditions = field(default_factory=Conditions)
