"""Errors of yurt-manager, and of the tunnels between the cloud and the edge: raven and the older yurt-tunnel."""

from doctor import Severity
from doctor.model.problem import known_error

PROBLEMS = [
    known_error(
        "tunnel.kubelet-unreachable",
        "For logs, exec and metrics the cloud dials the node's kubelet. An edge node has no address that the cloud "
        "reaches, so the request must go through raven or yurt-tunnel, and does not.",
        "Check that the tunnel's agent runs on the node. With raven, each Gateway needs an active proxy endpoint. "
        "Let the API server resolve node names by the DNS of raven or yurt-tunnel, with Hostname first in "
        "--kubelet-preferred-address-types. Outside OpenYurt, open port 10250 of {node}.",
        r"https://(?P<node>[\w.-]+):10250/\w+.{0,400}(?:timeout|timed out|refused|no route|no such host|EOF"
        r"|exceeded).{0,40}",
        r"error dialing backend: (?!dial tcp \S+:[568]?443:|tls: |x509: ).{0,200}",
        r"unable to handle the request \( ?(?:get )?pods/(?:log|exec)",
        r"https://(?P<node>[\w.-]+):10250/\S* (?:Service Unavailable|Bad Gateway)",
        r"prevented the request from succeeding \( ?(?:get )?pods/(?:log|exec)",
    ),
    known_error(
        "tunnel.agent-not-connected",
        "The request reached the tunnel's server, which has no connection from the agent for that node.",
        "Read the log of the tunnel's agent for the node, and open the server's public address and port to the edge. "
        "Check that an agent runs on that node: the node needs the label openyurt.io/is-edge-worker=true. For a "
        "cloud node, check that the API server does not resolve its name to the tunnel.",
        r"No (?:backend|agent) available",
        r"proxy err(?:or)? (?:from \S+ )?while dialing \S+ code \d+",
        r"(?:anpagent|clientset)\.go:\d+\] .{0,40}cannot sync once",
        r"can not find gateway node for node",
        r"fail to setup (?:the tunnel|TLS handshake through the Tunnel).{0,200}",
        r"currently no tunnels available",
        r"Error while dialing:? dial tcp \S+:10262: .{0,60}",
        r"interceptor-proxier\.sock: write: broken pipe",
    ),
    known_error(
        "tunnel.gateway-has-no-address",
        "raven needs the public address of each Gateway's endpoint. None is set, and the agent could not learn one "
        "from the internet.",
        "Set publicIP in the endpoints of Gateway {gateway}, and exposeType on the cloud's Gateway.",
        r'no (?:public IP|public port|nat type) for gateway, waiting for sync(?:" gateway="(?P<gateway>[^"]+))?',
        r"error get (?:public ip|public port|nat type) by any of the apis",
        r"dest address is empty, will not connected it",
    ),
    known_error(
        "tunnel.gateway-has-no-endpoint",
        "The node belongs to no Gateway, or its Gateway has no Ready node to act as its endpoint.",
        "Label the node raven.openyurt.io/gateway=NAME, and name a Ready node with that label in the Gateway's "
        "endpoints.",
        r"no active endpoints? (?:, waiting for sync|for gw)",
        r"(?:no own|unknown) gateway for node",
        r"is found in Endpoint but not existed in NodeInfo",
        r"miss available node address or port",
    ),
    known_error(
        "tunnel.driver-fails",
        "raven cannot set up its VPN or its routes. The node's kernel lacks WireGuard, IPsec, vxlan or ipset, or "
        "another program has their ports.",
        "Load the kernel module that the error names, or choose the other vpn.driver. Open UDP 4500 between the "
        "gateways.",
        r"fail to (?:create|initialize) (?:vpn|route) driver",
        r"error (?:apply (?:vpn|route) driver|whacking with|start pluto|ensure VPN tunnels|ensuring vxlan)",
        r"failed to (?:add|setup) WireGuard device",
        r"STATE_\w+: retransmission; will wait",
    ),
    known_error(
        "tunnel.server-has-no-address",
        "The tunnel's agent takes the server's address from its Service, which has none that the edge can use.",
        "Give the agent --tunnelserver-addr and the server --cert-ips, or label a cloud node "
        "openyurt.io/is-edge-worker=false.",
        r"there is no (?:cloud node|available ip)",
        r"load balancer is not ready",
        r"waiting for LB ingress sync",
        r"failed to get proxy server address",
        r'services "x-tunnel-server-svc" not found',
        r"get service: x-tunnel-server\S* not found|annotation \S+ of \S+ service is not ip",
        r"(?:fail to|could not) get the port number|can.t find node IP",
    ),
    known_error(
        "tunnel.node-address-ambiguous",
        "The tunnel finds a node by its IP, and edge sites may use the same private addresses.",
        "Dial nodes by name: put Hostname first in --kubelet-preferred-address-types, and use the tunnel's DNS.",
        r"more than one node with (?:the same )?IP\(",
        r"node (?:name for node )?ip\(\S+\) is not exist in cluster",
    ),
    known_error(
        "tunnel.gateway-refused",
        "yurt-manager refuses the Gateway's spec.",
        "Correct the field that the error names. An exposed Gateway has underNAT: false, and each endpoint a nodeName.",
        r"the '(?:underNAT|publicIP|nodeName|exposeType|Replicas|type)' field ",
        r"missing required field .endpoints.|gateway name can not change",
    ),
    known_error(
        "yurt-manager.crd-missing",
        "The cluster does not serve this OpenYurt kind at that version. Helm installs a chart's CRDs once, and never "
        "upgrades them.",
        "Install the yurt-manager chart before the other charts. After an upgrade, apply the CRDs of yurt-manager's "
        "release, and use an apiVersion that `kubectl api-resources` lists.",
        r'no matches for kind "(?P<kind>\w+)" in version "(?P<version>\w+\.openyurt\.io/\w+)"',
        r"could not find the requested resource \(\w+ \w+\.\w+\.openyurt\.io",
        r"doesn't have a resource type \"(?:nodepools?|np|yurt\w+|gateways?)\"",
        r"(?:list|watch) \*v\w+\.(?:NodePool|NodeBucket|Gateway|Yurt\w+): the server could not find",
        r"\.openyurt\.io/(?P<version>\w+), Resource=(?P<kind>\w+): the server could not find",
        symptoms=[r"failed to wait for (?:nodepool|yurt|gateway|platform)\S* caches to sync"],
    ),
    known_error(
        "yurt-manager.webhook-unreachable",
        "Each write to an OpenYurt object passes yurt-manager's webhook. The API server cannot reach it: the pod is "
        "not ready, runs on an edge node, or lies behind a broken pod network or a proxy.",
        "Run yurt-manager on a cloud node, wait until it is ready, and add .svc to the API server's NO_PROXY. Just "
        "after an install, wait a minute and try again.",
        r"(?:failed calling|conversion) webhook .{0,200}https://yurt-(?:app-)?(?:manager|webhook)[\w.-]*\.svc.{0,300}"
        r"(?:refused|timeout|exceeded|Unavailable|EOF|no route to host|no endpoints).{0,60}",
    ),
    known_error(
        "yurt-manager.webhook-not-set-up",
        "yurt-manager writes its certificate into its Secret, webhook configurations and CRDs as it starts. One of "
        "them is missing, yurt-manager may not write there, or a caBundle is still that of an earlier install.",
        "Upgrade the yurt-manager release with the same values, and restart yurt-manager.",
        r"not found (?:Mutating|Validating)WebhookConfiguration",
        r"Wait For Cache sync webhook-controller fail",
        r"(?:failed to|could not) prepare certificate for webhook within",
        r"failed to start webhook controller for waiting more than",
        r"https://yurt-(?:app-)?(?:manager|webhook)[\w.-]*\.svc\S* .{0,80}x509: certificate signed by unknown "
        r"authority.{0,160}",
    ),
    known_error(
        "yurt-manager.webhook-of-earlier-install",
        "A CRD or a webhook configuration still calls the Service of yurt-app-manager. yurt-manager has replaced "
        "that component, and Helm does not remove or update CRDs.",
        "Apply the CRDs of yurt-manager's release, and delete the webhook configurations of yurt-app-manager. Then "
        "restart yurt-manager. If you still use yurt-app-manager, install its Service again.",
        r"webhook .{0,200}https://yurt-app-[\w.-]+\.svc\S* (?:service \S+ not found|.{0,60}certificate is valid for "
        r"yurt-manager.{0,400})",
    ),
    known_error(
        "yurt-manager.pool-is-fixed",
        "A node does not move between pools, and a pool's type and hostNetwork do not change.",
        "Create a new NodePool, and join the node to that pool. From v1.7, you can instead drain the node, remove its "
        "pool label, wait for the revert, and add the new label. The revert removes the node's hub and cache.",
        r"apps\.openyurt\.io/nodepool can (?:not be changed|only be added or removed)",
        r"pool (?:type|hostNetwork) can't be changed",
        r"hostnetwork can not be changed",
        r"not allowed to change the NodePoolLabel",
        r"pool type should be Edge or Cloud",
        r"nodepool\.openyurt\.io/type can not be changed|Cloud NodePool cloud not support hostNetwork",
    ),
    known_error(
        "yurt-manager.pool-in-use",
        "A NodePool that still has nodes cannot be deleted, and neither can a default pool.",
        "Drain and delete the pool's Nodes first, if they are no longer needed. From v1.7, removing a node's pool "
        "label also removes its hub and cache.",
        r"cannot remove nonempty pool",
        r"default nodepool \S+ forbidden to delete",
    ),
    known_error(
        "yurt-manager.workload-has-no-pool",
        "The YurtAppSet's pools and nodepoolSelector match no NodePool, so it creates nothing.",
        "Compare both with `kubectl get nodepools --show-labels`.",
        r"No NodePools found for YurtAppSet",
        r"There are no matched nodepools for YurtAppSet",
        severity=Severity.WARN,
    ),
    known_error(
        "yurt-manager.workload-refused",
        "A YurtAppSet has exactly one workload template, whose kind does not change.",
        "Keep one of deploymentTemplate and statefulSetTemplate, with a selector that matches its pods' labels.",
        r"(?:no|only one) workload template (?:is|should be) configured",
        r"the kind of workload template should not be changed",
        r"should provide (?:only )?one of \(statefulSetTemplate/deploymentTemplate\)",
        r"unable to bind multiple yurtappoverriders",
        r"need specific WorkloadTemplate|WorkloadTemplate exist wrong template",
        r"updates to statefulsetTemplate spec for fields other than",
        r"should provide (?:only )?one of \(statefulSetTemplate/deploymentTemplate/daemonSetTemplate\)",
    ),
    known_error(
        "yurt-manager.eviction-withheld",
        "OpenYurt refuses to evict pods while too few nodes of the pool are ready, since the pool may only be offline.",
        "Bring the pool's nodes back. Delete the Node of a machine that is permanently gone.",
        r"nodePool has too few ready nodes",
    ),
    known_error(
        "yurt-manager.edgex-fails",
        "yurt-iot-dock cannot write to the pool's EdgeX, or the PlatformAdmin names a version or pool that cannot be "
        "used.",
        "Check EdgeX's core-metadata pod in the pool, and keep one PlatformAdmin for each pool, with a supported "
        "version.",
        r"on edgex foundry failed",
        r"unsupported Edgex version",
        r"already used by other platformadmin instance",
        r"(?:create|delete) edgex device\w* err|edgex BaseWithIdResponse count mismatch",
        r"https?://edgex-[\w.:-]+/\S* .{0,200}(?:no such host|refused|timeout)",
    ),
    known_error(
        "yurt-manager.no-leader-elected",
        "A pool's leader hub must be on a Ready node, and with the strategy `mark` on a node that "
        "leaderNodeLabelSelector matches.",
        "Label a Ready node of pool {pool} to match, or correct leaderElectionStrategy.",
        r"failed to elect a leader for NodePool (?P<pool>[\w.-]+)",
        r"Unknown leader election strategy",
    ),
    known_error(
        "yurt-manager.patch-fails",
        "The workload's template, with the patch or tweak for one pool, is not a valid workload.",
        "Correct that pool's patch or tweak in the YurtAppSet. A container is matched by its name.",
        r"strategic merge by patch .{0,400}error",
        r"(?:could not|faild to) apply template, when create deployment",
        r"the appropriate WorkloadTemplate was not found",
    ),
    known_error(
        "yurt-manager.device-unusable",
        "EdgeX refuses the request for the device, because the device is locked or down, or its profile has no such "
        "command.",
        "Set the Device's adminState to UNLOCKED, check its device service, and compare the property with the "
        "DeviceProfile.",
        r"the device is locked \(AdminState\) or down",
        r"corresponding command is not found|property read command not found",
    ),
    known_error(
        "tunnel.certificate-lacks-node",
        "The API server's request for a kubelet ends at the tunnel, which answers with a certificate of its own. That "
        "certificate does not hold the node's name or address.",
        "Upgrade the tunnel, or add {name} to its --cert-ips or --cert-dns-names, and let it request a new "
        "certificate. With no tunnel, issue the kubelet's serving certificate again.",
        r":10250/(?:containerLogs|exec|attach|portForward)\S* .{0,60}"
        r"x509: certificate is valid for .{1,1800}?, not (?P<name>[\w.:-]+)",
    ),
    known_error(
        "tunnel.certificate-lacks-server",
        "The agent dials the tunnel's server at an address that the server's certificate lacks, such as a public "
        "address behind NAT.",
        "Add {name} to --cert-ips or --cert-dns-names of the server. Then move the server's old certificate aside, "
        "and restart the server.",
        r"(?:cannot sync once|authentication handshake failed).{0,200}certificate is valid for .{1,1800}?, not "
        r"(?P<name>[\w.:-]+)",
        context=r"cannot sync once|tunnel|raven",
    ),
    known_error(
        "yurt-manager.pool-missing",
        "The node or the object names a NodePool that does not exist, or the node is in no pool.",
        "Create the NodePool, or correct its name. Put a node into a pool with the label apps.openyurt.io/nodepool; "
        "before v1.4, the label is apps.openyurt.io/desired-nodepool.",
        r"can not find the nodepool",
        r'nodepools?\.apps\.openyurt\.io "(?P<pool>[^"]+)" not found',
        r"node \S+ doesn.t add to a nodepool|there is no node bucket for pool",
    ),
    known_error(
        "yurt-manager.pod-evicted",
        "The node was offline for longer than the pod tolerates, so the cloud deleted the pod. The node is not "
        "marked as autonomous, or Kubernetes' own nodelifecycle controller still runs.",
        "Annotate the node with node.openyurt.io/autonomy-duration, or before v1.6 with "
        "node.beta.openyurt.io/autonomy=true. Add -nodelifecycle to --controllers of kube-controller-manager, and "
        "check that yurt-manager runs.",
        r"Marking for deletion Pod",
        r"NoExecuteTaintManager is deleting pod",
        context=r"yurt|\bedge",
    ),
    known_error(
        "tunnel.kubelet-cannot-answer",
        "The request reached the node, and the kubelet could not serve that request. The kubelet or the tunnel has "
        "no serving certificate yet, or the kubelet cannot ask the API server, through YurtHub, whether the client "
        "is allowed.",
        "Look for a Pending request of the node or the tunnel with `kubectl get csr`. Then check that the node's "
        "YurtHub is online.",
        r":10250/\S* remote error: tls: internal error",
        r"Authorization error \(user=\S+ verb=\w+, resource=nodes",
    ),
    known_error(
        "yurt-manager.node-offline-taint",
        "OpenYurt taints a node that has lost the cloud while its pool's leader still reports for that node. The "
        "node keeps its pods and takes no new ones.",
        "Bring the node online. If the taint stays on a connected node, upgrade to v1.3.0 or later, and remove the "
        "taint.",
        r"taint \{node\.openyurt\.io/unschedulable",
    ),
    known_error(
        "yurt-manager.may-not-approve",
        "To approve a certificate request, an account needs the verb `approve` on the request's signer. The "
        "controller's role lacks that signer, so the hub or the tunnel gets no certificate.",
        "Add {signer} to the rule for `signers` in the controller's ClusterRole, or apply the RBAC of its release.",
        r'user not permitted to approve requests with signerName "(?P<signer>[^"]+)"',
    ),
    known_error(
        "yurt-manager.overrider-refused",
        "A YurtAppOverrider keeps its name and its subject, and cannot be deleted before that subject.",
        "Edit only its entries. For another subject, create another YurtAppOverrider.",
        r"unable to (?:change metadata|modify subject) after \S+ is created",
        r"unable to delete YurtAppOverrider when subject resource exists",
    ),
]
