"""Checks for any Kubernetes cluster."""

from doctor import Pack
from doctor_kubernetes import (
    apiservices,
    cluster_dns,
    connections,
    crashes,
    failing_pod,
    jobs,
    kubeconfig,
    kubeconfig_entries,
    placement,
    pod_causes,
    pods,
    references,
    refusals,
    service_blame,
    services,
)
from doctor_kubernetes.certificates import bundles, keys, logins, names, served, trust, validity
from doctor_kubernetes.collect import collect
from doctor_kubernetes.endpoint import answers, forward, interception, transport
from doctor_kubernetes.etcd import health, path

pack = Pack(
    name="kubernetes",
    modules=[
        *(kubeconfig_entries, kubeconfig, forward, transport, interception, answers, served, names, trust, logins),
        *(validity, keys, bundles, pods, pod_causes, crashes, failing_pod, placement, refusals, jobs),
        *(references, connections, services),
        *(service_blame, apiservices, cluster_dns, path, health),
    ],
    collect=collect,
)
