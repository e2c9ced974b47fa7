"""Checks for any Kubernetes cluster."""

from doctor import Pack
from doctor_kubernetes import (
    apiservices,
    cluster_dns,
    connections,
    kubeconfig,
    placement,
    pod_causes,
    pods,
    references,
    service_blame,
    services,
)
from doctor_kubernetes.certificates import names, served, trust, validity
from doctor_kubernetes.collect import collect
from doctor_kubernetes.endpoint import answers, transport
from doctor_kubernetes.etcd import health, path

pack = Pack(
    name="kubernetes",
    modules=[
        *(kubeconfig, transport, answers, served, names, trust, validity),
        *(pods, pod_causes, placement, references, connections, services, service_blame),
        *(apiservices, cluster_dns, path, health),
    ],
    collect=collect,
)
