"""The kinds that are compiled into a hub, and how it guesses a kind's plural."""

from functools import cache

from doctor_openyurt.hub.versions import AUTONOMY_PROXY, Version, client_go_minor

_WEBHOOKS = "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
_FLOW = "FlowSchema{0} PriorityLevelConfiguration{0}"
_CLAIMS = "DeviceClass{0} ResourceClaim{0} ResourceClaimTemplate{0} ResourceSlice{0}"
_POLICIES = "{0}AdmissionPolicy{1} {0}AdmissionPolicyBinding{1}"
_RBAC = "ClusterRole ClusterRoleBinding Role RoleBinding"
_STORAGE = "CSIDriver CSINode StorageClass VolumeAttachment"
# A kind that client-go 0.22 lacks is followed by the minor release that added it.
_KINDS = {
    "v1": "ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim "
    "Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    "admissionregistration.k8s.io/v1": f"{_WEBHOOKS} {_POLICIES.format('Validating', ':30')}",
    "admissionregistration.k8s.io/v1beta1": f"{_WEBHOOKS} {_POLICIES.format('Validating', ':28')} "
    + _POLICIES.format("Mutating", ":34"),
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "authorization.k8s.io/v1": "SubjectAccessReview",
    "autoscaling/v1": "HorizontalPodAutoscaler",
    "autoscaling/v2": "HorizontalPodAutoscaler:23",
    "autoscaling/v2beta1": "HorizontalPodAutoscaler",
    "autoscaling/v2beta2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "batch/v1beta1": "CronJob",
    "certificates.k8s.io/v1": "CertificateSigningRequest",
    "certificates.k8s.io/v1alpha1": "ClusterTrustBundle:27",
    "certificates.k8s.io/v1beta1": "CertificateSigningRequest ClusterTrustBundle:33",
    "coordination.k8s.io/v1": "Lease",
    "coordination.k8s.io/v1beta1": "Lease LeaseCandidate:33",
    "discovery.k8s.io/v1": "EndpointSlice",
    "discovery.k8s.io/v1beta1": "EndpointSlice",
    "events.k8s.io/v1": "Event",
    "events.k8s.io/v1beta1": "Event",
    "extensions/v1beta1": "DaemonSet Deployment Ingress NetworkPolicy ReplicaSet",
    "flowcontrol.apiserver.k8s.io/v1": _FLOW.format(":29"),
    "flowcontrol.apiserver.k8s.io/v1beta1": _FLOW.format(""),
    "flowcontrol.apiserver.k8s.io/v1beta2": _FLOW.format(":23"),
    "flowcontrol.apiserver.k8s.io/v1beta3": _FLOW.format(":26"),
    "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy IPAddress:33 ServiceCIDR:33",
    "networking.k8s.io/v1beta1": "Ingress IngressClass IPAddress:31 ServiceCIDR:31",
    "node.k8s.io/v1": "RuntimeClass",
    "node.k8s.io/v1beta1": "RuntimeClass",
    "policy/v1": "PodDisruptionBudget",
    "policy/v1beta1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": _RBAC,
    "rbac.authorization.k8s.io/v1beta1": _RBAC,
    "resource.k8s.io/v1": _CLAIMS.format(":34"),
    "resource.k8s.io/v1beta1": _CLAIMS.format(":32"),
    "resource.k8s.io/v1beta2": _CLAIMS.format(":33"),
    "scheduling.k8s.io/v1": "PriorityClass",
    "scheduling.k8s.io/v1beta1": "PriorityClass",
    "storage.k8s.io/v1": f"{_STORAGE} CSIStorageCapacity:24 VolumeAttributesClass:34",
    "storage.k8s.io/v1beta1": f"{_STORAGE} CSIStorageCapacity VolumeAttributesClass:31",
}


def guessed_plural(kind: str, version: Version) -> str:
    """The hub never looks at the plural in the URL."""
    name = kind.lower()
    if name.endswith("endpoints"):
        return name
    if name.endswith("y") and not (name.endswith("gateway") and version >= AUTONOMY_PROXY):
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith("s") else f"{name}s"


@cache
def built_in(version: Version) -> dict[tuple[str, str], str]:
    """Each kind by its apiVersion and its plural or singular."""
    kinds = {}
    for api_version, entries in _KINDS.items():
        for kind, _, since in (entry.partition(":") for entry in entries.split()):
            if int(since or 0) <= client_go_minor(version):
                kinds[api_version, kind.lower()] = kinds[api_version, guessed_plural(kind, version)] = kind
    return kinds


def is_built_in(version: Version, api_version: str, kind: str) -> bool:
    return built_in(version).get((api_version, kind.lower())) == kind
