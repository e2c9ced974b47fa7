"""The objects that this pack reads, cached or in a cluster, beyond the shared types."""

from typing import Any

from msgspec import field

from doctor import ApiObject, Fields, Resource
from doctor.kube import types as core

GROUP = "apps.openyurt.io"
EDGE_LABEL = "openyurt.io/is-edge-worker"
POOL_LABEL = f"{GROUP}/nodepool"
CSI_NODES = Resource("storage.k8s.io", "v1", "csinodes", "CSINode")
CSI_DRIVERS = Resource("storage.k8s.io", "v1", "csidrivers", "CSIDriver")
RUNTIME_CLASSES = Resource("node.k8s.io", "v1", "runtimeclasses", "RuntimeClass")
SAFE_PATHS = {
    "configmaps": ["data.cache_agents"],
    f"nodepools.{GROUP}": ["spec.type", "status.nodes"],
}


class Pod(core.Pod):
    """The shared type, with what this pack asks of a pod."""

    @property
    def containers(self) -> list[core.Container]:
        return self.spec.init_containers + self.spec.containers

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_mirror(self) -> bool:
        return "kubernetes.io/config.mirror" in self.metadata.annotations

    @property
    def is_over(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed") or bool(self.metadata.deletion_timestamp)

    def running(self, *programs: str) -> core.Container | None:
        """The container whose image or command has one of these names."""
        for container in self.spec.containers:
            image = container.image.partition("@")[0].rpartition("/")[2].partition(":")[0]
            if {image, *(word.rpartition("/")[2] for word in container.command[:1])} & set(programs):
                return container
        return None


class _ClaimSpec(Fields):
    volume_name: str = ""


class Claim(ApiObject):
    resource = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)


class _VolumeSpec(Fields):
    csi: dict[str, Any] | None = None


class PersistentVolume(ApiObject):
    resource = Resource("", "v1", "persistentvolumes", "PersistentVolume")
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)


class _PoolStatus(Fields):
    nodes: list[str] | None = None


class NodePool(ApiObject):
    resource = Resource(GROUP, "v1beta1", "nodepools", "NodePool")
    status: _PoolStatus = field(default_factory=_PoolStatus)
