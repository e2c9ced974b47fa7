"""Checks for any Kubernetes cluster."""

from doctor import Pack
from doctor_kubernetes import (
    apiservices,
    cluster_dns,
    connections,
    kubeconfig,
    pod_causes,
    pods,
    references,
    service_faults,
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
        *(pods, pod_causes, references, connections, services, service_faults),
        *(apiservices, cluster_dns, path, health),
    ],
    collect=collect,
)
