"""Connections whose error shows both a name and the address that DNS gave for that name, when the two do not fit."""

from doctor.model.problem import known_error

_URL = r'(?:(?:Get|Post|Put|Patch|Delete) "?)?https?://'
_SERVICE = r"(?P<host>[\w.-]+\.svc(?:\.[\w.-]+)?)"
_DIAL = r"(?::\d+)?/\S* dial tcp "
_ERROR = r":\d+: (?:i/o timeout|connect: [\w ]+)"
_LOOPBACK = r"127\.\d+\.\d+\.\d+|0\.0\.0\.0|\[::1\]"
# Clusters also take their Service range from the shared, reserved and example ranges, and GKE from 34.118.
_PUBLIC = r"(?!(?:0|10|100|127|169|172|192|198|2[45]\d|203\.0|34\.118)\.)\d+\.\d+\.\d+\.\d+"

PROBLEMS = [
    known_error(
        "dns.service-name-misresolved",
        "A Service's name resolved to an address that is not the Service's. The pod asks the node's DNS and not the "
        "cluster's, or a search domain of the node answers for every name, or a hosts entry has the name.",
        "Resolve {host} in the pod, and compare {dialled} with the Service's ClusterIP. Remove a search domain that "
        "answers for every name from the node's resolv.conf, and restart CoreDNS and the pod. With hostNetwork, set "
        "dnsPolicy: ClusterFirstWithHostNet. Outside a pod, correct /etc/hosts, or start the port-forward.",
        rf"{_URL}{_SERVICE}{_DIAL}(?P<dialled>{_LOOPBACK}){_ERROR}",
        rf"{_URL}{_SERVICE}{_DIAL}(?P<dialled>{_PUBLIC}){_ERROR}",
        rf'Addr"?: "{_SERVICE}:\d+.{{0,300}}dial tcp (?P<dialled>{_LOOPBACK}|{_PUBLIC}){_ERROR}',
        confirm="check --host-kubeconfig {host_kubeconfig}",
    ),
    known_error(
        "dns.name-is-loopback",
        "The server's name resolves to a loopback address, so the client dials its own machine or pod. Most often "
        "/etc/hosts has the name. Otherwise the server runs on this machine, and is down.",
        "Run `getent hosts {host}` where the client runs. Correct the hosts entry or the DNS record, or dial the "
        "server's own address. If the server is on this machine, start the server.",
        rf"{_URL}(?P<host>(?![\w.-]*(?:localhost|\.svc\b))[a-z][\w.-]*){_DIAL}(?P<dialled>{_LOOPBACK}){_ERROR}",
    ),
    known_error(
        "dns.name-is-intercepted",
        "The name resolved into 198.18.0.0/15. Local proxy programs answer DNS with such addresses, and only their "
        "own tunnel reaches those.",
        "Exclude {host} and the cluster's domain from the proxy program's fake-IP mode, or turn that mode off. Then "
        "restart CoreDNS.",
        rf"{_URL}(?P<host>[a-z][\w.-]*){_DIAL}(?P<dialled>198\.1[89]\.\d+\.\d+){_ERROR}",
    ),
]
