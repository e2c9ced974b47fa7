"""Karmada's Cluster object."""

from msgspec import field

from doctor import ApiObject, Conditions, Fields, Resource

SAFE_PATHS = {"clusters.cluster.karmada.io": ["spec.apiEndpoint", "spec.syncMode"]}


class ClusterSpec(Fields):
    sync_mode: str = ""
    api_endpoint: str = ""


class Cluster(ApiObject):
    resource = Resource("cluster.karmada.io", "v1alpha1", "clusters", "Cluster")
    spec: ClusterSpec = field(default_factory=ClusterSpec)
    status: Conditions = field(default_factory=Conditions)
