"""Checks for any Kubernetes cluster."""

from doctor import Pack
from doctor_kubernetes import (
    apiservices,
    cluster_dns,
    connections,
    endpoint,
    kubeconfig,
    pods,
    references,
    services,
)
from doctor_kubernetes.certificates import names, served, trust, validity
from doctor_kubernetes.collect import collect
from doctor_kubernetes.etcd import health, path

pack = Pack(
    name="kubernetes",
    modules=[
        *(kubeconfig, endpoint, served, names, trust, validity),
        *(pods, references, connections, services, apiservices, cluster_dns, path, health),
    ],
    collect=collect,
)
