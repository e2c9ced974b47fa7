"""Errors of YurtHub, and of the clients that reach the API server through YurtHub."""

from doctor import Severity
from doctor.model.problem import known_error

_HUB = r"yurt-?hub|remote server|backoff ensure lease"

PROBLEMS = [
    known_error(
        "yurthub.server-is-itself",
        "The address given as the API server's is the hub's own. A conversion copies that address from the kubelet's "
        "kubeconfig, which points at the hub on a node that was converted before.",
        "Set the hub's --server-addr to the real API server, as https://HOST:PORT. Revert a node before you convert "
        "it again.",
        r"only https scheme is supported for server address\(http://(?:127\.0\.0\.1|169\.254\.2\.1):10261",
        confirm="node",
    ),
    known_error(
        "yurthub.flag-wrong",
        "The hub refuses its flags and exits.",
        "Correct the flag in the hub's manifest or unit, and in its YurtStaticSet. --server-addr starts with https://.",
        r"--server-addr should be set for hub agent|server-address is empty|no server address is set",
        r"only https scheme is supported for server address",
        r"bootstrap token and bootstrap file are empty",
        r"(?:working mode \S+|lb mode\(\S+\)|cert manage mode \S+) is not supported",
        r"dummy (?:ip|name) \S+ (?:is|length) ",
        r"pass CACertHashes to continue",
        r"host-control-plane-address is empty|invalid GVR format: |unsupported working mode\(",
        r"validate options: node name is empty|dummy ip is a reserved ip",
        confirm="node",
    ),
    known_error(
        "yurthub.nothing-to-log-in-with",
        "The hub has neither its own certificate nor a bootstrap file or kubelet certificate to get one with.",
        "Give the hub a bootstrap file with a valid token, or join the node again.",
        r"neither boot?strap file\(\S*\) nor kubeconfig file\(\S*\) exist",
        r"(?:kubelet\.conf|ca\.crt|kubelet-client-current\.pem) file doesn't exist",
        r"couldn't prepare ca\.crt",
        r"joinToken should not be empty when update bootstrap",
        r"certificate expired or deleted unintentionally",
        confirm="node",
    ),
    known_error(
        "yurthub.dummy-interface-fails",
        "The hub creates a dummy network interface for pods to reach the hub. The kernel or the pod's rights do not "
        "allow that, or the interface has lost its address.",
        "Load the kernel module dummy and give the hub NET_ADMIN, or start it with --enable-dummy-if=false.",
        r"(?:network manager|dummy interface).{0,100}operation not (?:supported|permitted)",
        r"ensure dummy interface failed.{0,100}",
        r"listen tcp 169\.254\.2\.1:\d+: bind: cannot assign requested address",
        confirm="node",
    ),
    known_error(
        "yurthub.cloud-unreachable",
        "The hub's heartbeat to the API server fails, so the hub answers from its cache. What is not cached fails, and "
        "the Node turns NotReady in the cloud.",
        "From the node, test the address in the hub's --server-addr. If that works, read the hub's log for why its "
        "Lease update fails: most often a certificate, or a Node that was deleted.",
        r"remote server \S+ (?:becomes unhealthy|in \w+ phase is unhealthy|is unhealthy)",
        r"cluster becomes unhealthy from",
        r"all (?:of )?remote servers are unhealthy",
        r"no healthy (?:remote server|backend)",
        r"could not proxy local for .{0,600}",
        r"when cluster is unhealthy",
        r"local proxy does not support request",
        r"could not pick one healthy backends|no backends can be used by lb",
        r"no healthy server for create bootstrap",
        r"backoff ensure lease error.{0,400}"
        r"(?:deadline exceeded|timeout exceeded|i/o timeout|refused|no route to host)",
        r"get a healthy cloud APIServer, all server are unhealthy",
        confirm="node",
        ended_by=r"(?:cluster|remote server \S+) becomes healthy",
    ),
    known_error(
        "yurthub.kubelet-silent",
        "The hub renews the node's Lease only while the kubelet sends its own heartbeats, and those have stopped.",
        "Start the kubelet, and check that its kubeconfig points at the hub.",
        r"kubelet does not post lease request for more than",
        confirm="node",
    ),
    known_error(
        "yurthub.object-not-cached",
        "The hub is offline, and no client read this object through it while it was online.",
        "Bring the node online, and restart the client so that the hub caches what it reads.",
        r"object not found for \S+ (?:get|list)",
        r'Failed to list \*v1\w*\.\w+: (?!customresource)[a-z]+(?:\.[a-z]+\.k8s\.io)? "" not found',
        symptoms=[r"specified key is not found"],
        confirm="node",
    ),
    known_error(
        "yurthub.lists-collide",
        "The hub keeps one list of a resource for each client. A second list with another selector or path is not "
        "cached.",
        "Give each list a client name of its own in its User-Agent, or list once with a wider selector.",
        r"list requests that (?:have the same path but with different selector|get the same resources but with "
        r"different)",
        severity=Severity.WARN,
        confirm="node",
    ),
    known_error(
        "yurthub.forbidden",
        "The hub logs in as the node, in the group openyurt:yurthub. The roles of the yurthub chart are missing, or of "
        "another release.",
        "Install or upgrade the yurthub chart of the hub's release, so that the group may {verb} {resource}.",
        r'User "system:node:[^"]+" cannot (?P<verb>list|watch|get) resource "(?P<resource>[^"]+)" in API group '
        r'"(?:\w+\.openyurt\.io|discovery\.k8s\.io)',
        r'configmaps "yurt-hub-cfg" is forbidden',
    ),
    known_error(
        "yurthub.update-refused",
        "The hub updates a pod over the air only when a newer version is waiting, its image is on the node, and the "
        "pod is the node's own.",
        "Read the pod's conditions PodNeedUpgrade and PodImageReady, and ask the hub on the pod's node while it is "
        "online.",
        r"Pod:? \S+ .{0,60}can not be updated",
        r"Pod: \S+ image is not ready, reason",
        r"Not support ota upgrade pod type",
    ),
    known_error(
        "yurthub.coordinator-unavailable",
        "The hub is told to use the pool's coordinator, which is not installed or has no certificates yet.",
        "Install the coordinator and enable its certificate controller in yurt-manager, or start the hub with "
        "--enable-coordinator=false.",
        r"timeout when waiting for coordinator client certificate",
        r"coordinator (?:could not|failed to) (?:create|get|parse) ",
        r"waiting for preparing certificates for coordinator client",
        r"request is from (?:pool|yurt)-coordinator but it.s currently not healthy",
        r'secrets? "(?:pool|yurt)-coordinator-[\w-]+-certs" not found',
        r"https://(?:pool|yurt)-coordinator-\w+\S* .{0,200}(?:no such host|refused|timeout|x509: .{0,100})",
        r"(?:failed to|could not) create etcd storage",
    ),
    known_error(
        "yurthub.ca-unreadable",
        "The hub needs the cluster's CA as a PEM file, and the file is missing, empty or not mounted into the hub's "
        "container.",
        "Put the cluster's CA at {file}, and mount its folder into the hub's pod.",
        r"(?:failed to|could not) load ca file\((?P<file>[^)]+)\)",
        r"ca cert (?:file|data) was not prepared when new trans?port",
    ),
    known_error(
        "yurthub.cannot-dial",
        "The hub cannot open a connection to the API server. In order of likelihood: the node is offline, "
        "--server-addr is an address that only the cloud's own network reaches, or a firewall closes the port.",
        "From the node, test the address in the hub's --server-addr. Correct that flag in the hub's manifest or "
        "unit, and in its YurtStaticSet.",
        r"dial tcp (?!127\.|169\.254\.|10\.96\.0\.1:)(?P<address>\S+:6?443): (?:i/o timeout|connect: [\w ]+)",
        context=_HUB,
        by="yurthub",
        confirm="node",
    ),
    known_error(
        "yurthub.certificates-of-earlier-cluster",
        "The hub keeps its CA and its certificates in /var/lib/yurthub, and a reset or a new join does not always "
        "replace them. They are of an earlier cluster, or have expired.",
        "Compare /var/lib/yurthub/pki/ca.crt with the cluster's CA. If they differ or the certificate has expired, "
        "move /var/lib/yurthub aside, give the hub a valid join token, and restart the hub while the node is online.",
        r"x509: certificate signed by unknown authority",
        r"(?:lease|probe).{0,200}\bUnauthorized\b",
        context=_HUB,
        by="yurthub",
        confirm="node",
    ),
    known_error(
        "yurthub.placeholder-left",
        "The hub's manifest still holds a placeholder of the template.",
        "Replace {placeholder} in the hub's manifest with the API server's address or a join token.",
        r"(?P<placeholder>__(?:kubernetes_(?:master_address|service_host|service_port_https)|bootstrap_token"
        r"|join_token)__).{0,200}(?:no such host|invalid|misbehaving|failure|was not of the form)",
        confirm="node",
    ),
    known_error(
        "yurthub.serving-certificate-refused",
        "Pods on an edge node reach the API server at the hub's HTTPS port, and the client refuses the hub's "
        "certificate. That certificate is left from an earlier cluster, or lacks the address that the client dials.",
        "Move the hub's yurthub-server-*.pem in /var/lib/yurthub/pki aside, and restart the hub while the node is "
        "online. Check that its new request is approved: `kubectl get csr`.",
        r"https://(?:169\.254\.2\.1|127\.0\.0\.1):10268\S* .{0,80}x509: .{0,400}",
        confirm="node",
    ),
    known_error(
        "yurthub.node-identity-too-weak",
        "A request with no token of its own goes through the hub with the node's identity, and a node may read only "
        "what its own pods use. The client uses the hub's HTTP port, or the roles of the yurthub chart are missing.",
        "Let a pod use its in-cluster configuration, which reaches the hub on port 10268 with the pod's own token. "
        "If the hub itself asks, install the yurthub chart of its release, so that the hub may {verb} {resource}.",
        r'User "system:node:[^"]+" cannot (?P<verb>list|watch) resource "(?P<resource>[^"]+)" in API group "'
        r"(?!\w+\.(?:openyurt|karmada)\.io|discovery)",
        context=r"yurt|\bedge|:1026[18]\b",
    ),
    known_error(
        "yurthub.too-many-requests",
        "The hub serves at most --max-requests-in-flight requests at once, and each open watch counts.",
        "Raise --max-requests-in-flight of the hub, and find the busy client in http://127.0.0.1:10267/metrics.",
        r"Too many requests, please try again later, \S+ (?:get|list|watch|create|update|patch) ",
        confirm="node",
    ),
    known_error(
        "yurthub.response-not-cached",
        "The hub passed an answer on, and could not decode or store that answer. The client works while the node is "
        "online, and lacks the object offline. Two writes of one object at once are harmless.",
        "If the error repeats for one resource, upgrade the hub to its newest patch, and check the cache with "
        "`doctor node`.",
        hints=[
            r"specified key is under accessing",
            r"(?:failed to|could not) create serializer in save\w+",
            r"(?:failed to|could not) decode response \S* ?in save\w+",
            r"response cache ended with error",
        ],
        severity=Severity.WARN,
        confirm="node",
    ),
    known_error(
        "yurthub.stopped-by-signal",
        "The hub did not crash: a signal stopped the hub. The kubelet sends that signal when the hub's liveness "
        "probe fails, its manifest changes, or its sandbox is restarted, as happens when the kubelet and the runtime "
        "use different cgroup drivers.",
        "Read the kubelet's log at that time for why the kubelet stopped the hub. Set SystemdCgroup in containerd to "
        "match the kubelet's cgroupDriver.",
        symptoms=[r"hub agent exited"],
        confirm="node",
    ),
    known_error(
        "yurthub.client-gets-offline-answer",
        "A client of the hub gets this answer when the hub counts the cloud as unreachable and cannot answer from "
        "its cache. The client is not in cache_agents, or did not read the object while the node was online.",
        "Read the hub's log for why its heartbeat fails. For offline use, add the client to cache_agents in "
        "ConfigMap kube-system/yurt-hub-cfg, and restart the client while the node is online.",
        r"the server rejected our request for an unknown reason",
        r'an error on the server \(""\) has prevented the request from succeeding \(get',
        r'error retrieving pod spec for \S+ pods "[^"]+" not found',
        context=r"yurt|\bedge|kubelet\[|flannel|:1026[18]\b",
        confirm="node",
    ),
    known_error(
        "yurthub.node-deleted",
        "The cloud has no Node of this name. That is normal until the kubelet has registered. Otherwise the Node was "
        "deleted, or the hub's --node-name differs from the kubelet's.",
        "Make --node-name of the hub equal the kubelet's node name {node}, and restart the kubelet so that the "
        "kubelet registers again.",
        hints=[r'set owner ref to the node lease: nodes "(?P<node>[^"]+)" not found'],
        confirm="node",
    ),
]
