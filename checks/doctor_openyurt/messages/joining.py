"""Errors of yurtadm, of the conversion of a node, and of YurtHub as it starts."""

from doctor.model.problem import known_error

PROBLEMS = [
    known_error(
        "yurtadm.version-differs",
        "The node has a kubelet or kubeadm of another release than the cluster, and yurtadm replaces neither. Or "
        "this release of the command does not support that Kubernetes or kind.",
        "Install the cluster's release of the kubelet and kubeadm, or remove both so that yurtadm downloads them. "
        "Otherwise use a release of OpenYurt that supports the cluster's release.",
        r"existing kube(?:let|adm) version \S+ (?:of the node is inconsistent with cluster version|is not supported)",
        r"the kubelet version is higher than the control plane version",
        r"server version\(\S+\) is not supported, valid server versions",
        r"this version of kubeadm only supports deploying clusters",
        r"is not a valid openyurt version|existing sealer version \S+ is not supported",
        r"your configuration file uses an? (?:old|deprecated) API spec.{0,80}Please use kubeadm",
        r"invalid kind version: |failed to get node image by kind version|unsupported kubernetes version: ",
    ),
    known_error(
        "yurtadm.download-failed",
        "yurtadm downloads the kubelet, kubeadm, the CNI plugins and, from v1.7, YurtHub. The node cannot reach "
        "their servers. A 404 means that the server has no such version, as with a cluster version that has a "
        "vendor's suffix.",
        "Put the programs on the node beforehand, or name a mirror with --kubernetes-resource-server. Add "
        "--reuse-cni-bin for plugins that are there.",
        r"download (?:kubelet|kuelet|kubeadm|yurthub|sealer) fail.{0,400}",
        r"server return(?:ed)? non-200 status",
        r"cannot reuse the CNI binaries",
        r'Get "?https://\S+/(?:cni-plugins-linux-|bin/linux/\w+/kube|yurthub-v)\S+ .{1,300}',
        r"no binary file named \S+ found in the archive",
    ),
    known_error(
        "yurtadm.options-wrong",
        "yurtadm refuses its options before it changes the node.",
        "Correct the flag that the error names. Give either --discovery-token-ca-cert-hash or "
        "--discovery-token-unsafe-skip-ca-verification.",
        r"when --discovery-token-ca-cert-hash is (?:not )?specified",
        r"join token is empty, so unable to bootstrap",
        r"node type\(\S*\) is invalid",
        r"apiServer endpoint is empty",
        r"so unable to (?:download and )?run systemd yurthub in local mode",
        r"--static-pods \(.{0,200}\) format is invalid",
        r"bootstrap token \S+ was not of the form",
        r"node labels\(.{0,200}\) format is invalid",
        r"unknown provider: \S+ valid providers are",
        r"join token\(bootstrap token\) is empty|nodepool name is empty",
        r"workingMode must be pointed out as cloud or edge",
        r"Subnet can.t be empty, you must specify",
        r"The .--cloud-nodes. parameter cannot be empty",
        r"static-pods (?:is empty|\(\S*\) (?:value|format) is invalid)",
        r"bootstrap token is empty|yurthub version should not be empty",
    ),
    known_error(
        "yurtadm.pool-unreadable",
        "yurtadm reads the NodePool with the join token, and says this both when the pool is missing and when the "
        "token may not read it.",
        "Create the NodePool first, and let the group system:bootstrappers get nodepools.apps.openyurt.io.",
        r"when --nodepool-name is specified, the specified nodePool should be exist",
        r'User "system:bootstrap:\w+" cannot \w+ resource "nodepools"',
    ),
    known_error(
        "yurtadm.template-unreadable",
        "yurtadm takes the hub's manifest from the ConfigMap of a YurtStaticSet, which the yurthub chart and "
        "yurt-manager create.",
        "Install yurt-manager and then the yurthub chart, in the namespace that --namespace names, and join again.",
        r"could not get configmap of \S+ yurtstaticset",
        r"could not get yurthub template from kube-apiserver",
        r"the specified yurtstaticset and configmap should be exist",
        r'configmaps "yurt-static-set-[\w-]+" (?:not found|is forbidden)',
    ),
    known_error(
        "yurtadm.cluster-not-kubeadm",
        "Joining reads kube-public/cluster-info and kubeadm's ConfigMaps. A cluster that kubeadm did not create lacks "
        "them, or refuses the anonymous request for cluster-info.",
        "Create the ConfigMap and the Role that lets bootstrap tokens read it, or join the node in the cluster's own "
        "way and convert it.",
        r'configmaps "(?:kubeadm-config|kubelet-config[\d.-]*)" (?:not found|is forbidden)',
        r"no kubeconfig in cluster-info configmap|more than one cluster setting in cluster-info",
        r"(?:failed to|could not) get cluster-info configmap, configmaps \S+ (?:not found|is forbidden)",
        r"unexpected error when reading kubeadm-config ConfigMap",
        r"validate the identity of the API Server: "
        r'(?:configmaps "cluster-info" (?:not found|is forbidden.{0,200})|Unauthorized)',
        r'configmaps "cluster-info" is forbidden: User "system:anonymous" cannot .{0,100}',
        by="yurtadm yurthub",
    ),
    known_error(
        "yurtadm.token-invalid",
        "The join token has expired or belongs to another cluster. Tokens last 24 hours by default.",
        "Create one with `kubeadm token create`, and give it to yurtadm or to the hub.",
        r'is invalid for this cluster or it has expired\. Use "kubeadm token create"',
        r"token\.go:\d+\] .{0,120}(?:could not find|does not yet contain) a JWS signature",
        r"(?:cert_mgr|certificate_manager|token)\.go:\d+\] .{0,300}Unauthorized",
        r"error execution phase .{0,200}could not find a JWS signature",
        r'User "system:anonymous" cannot create resource "certificatesigningrequests"',
        r"unable to fetch the kubeadm-config ConfigMap.{0,60}Unauthorized",
        r"validate the identity of the API Server: could not find a JWS signature",
        by="yurtadm yurthub kubelet raven",
    ),
    known_error(
        "yurtadm.earlier-certificates-remain",
        "The join reached the API server with a certificate that the cluster does not accept. The certificates of "
        "the kubelet or of YurtHub are left from an earlier cluster.",
        "Run `yurtadm reset`, move /var/lib/yurthub and /var/lib/kubelet/pki aside, and join again with a new token.",
        r"error uploading crisocket: .{0,200}(?:Unauthorized|signed by unknown authority)",
        confirm="node",
    ),
    known_error(
        "yurtadm.hub-not-answering",
        "The kubelet and the pods of an edge node reach the API server through YurtHub, and nothing listens at the "
        "hub's port. The hub has not started, or still waits for its certificates. The kubelet starts a hub that is "
        "a static pod, so a kubelet or container runtime that fails has the same effect.",
        "Read the hub's log with `crictl logs`, or `journalctl -u yurthub` from v1.7. Check that its image can be "
        "pulled and that `kubectl get csr` shows its requests as Issued. If there is no hub container, read "
        "`journalctl -u kubelet`.",
        r"dial tcp (?P<hub>(?:127\.0\.0\.1|169\.254\.2\.1|\[::1\]):1026[1789]): (?:connect: connection refused|i/o "
        r"timeout)",
        r"yurt-?hub (?:service )?is not (?:active|ready)",
        r"https?://(?P<hub>(?:127\.0\.0\.1|169\.254\.2\.1):1026[178])/\S* "
        r".{0,40}(?:Timeout exceeded|deadline exceeded)",
        r"(?:start|enable) yurthub service failed",
        symptoms=[r"waiting (?:hub agent|yurt hub) ready"],
        confirm="node",
    ),
    known_error(
        "yurtadm.hub-wait-ran-out",
        "The conversion waits a fixed time for YurtHub, and that time ran out. The hub may only be slow, because of "
        "its image or its certificates. Otherwise the hub crashes, or its certificate requests are not approved.",
        "Look at the hub now. If the hub runs, convert again with a newer release or a longer "
        "--yurthub-healthcheck-timeout. Otherwise read the hub's log on the node, and check its image and `kubectl "
        "get csr`.",
        r"convert the kubernetes node to a yurt node: (?:context deadline exceeded|timed out waiting)",
        r"yurt-hub-\S+ failed, after retry \d+ times",
        r"check yurthub status fail",
        confirm="node",
    ),
    known_error(
        "yurtadm.conversion-failed",
        "A Job on the node installs YurtHub and points the kubelet at it. That Job failed, or the node was not fit "
        "for it.",
        "Read the log of the node-servant Job's pod in kube-system. Make the node Ready, and delete the Jobs of an "
        "earlier attempt.",
        r"fail to run servant job(?!\S*: wait for job)",
        r"the status of nodes: .{1,200} is not 'Ready'",
        r"has already been labeled as a OpenYurt node",
        r"may conflict with the conversion job name",
        r"keep node \S+ cordoned after failed",
        r"node-servant-image is empty",
        r"Cannot do the (?:convert|revert), the status of",
        symptoms=[
            r"(?:could not|fail to) (?:convert the kubernetes|revert the yurt) node to a",
            r"(?:could not|fail to) (?:validate|complete) the revert option",
        ],
    ),
    known_error(
        "yurtadm.kubelet-files-differ",
        "The conversion reads the kubelet's drop-in file and kubeconfig as kubeadm writes them. On this node, one of "
        "the files is in another place or has another form.",
        "Find the files with `systemctl cat kubelet`, and name the drop-in file with --kubeadm-conf-path if your "
        "release has that flag. Otherwise convert the node by hand, or add the node with `yurtadm join`.",
        r"get (?:apiserverAddr|apiServerAddress|kubeletConfPath) (?:format err|err|empty)",
        r"kubeadm-flags\.env error format|no matching string .{1,100} in file \S*kube",
        r"kubelet config path format incorrect|podManifestPath format incorrect",
        confirm="node",
    ),
    known_error(
        "yurtadm.not-converted",
        "A revert undoes the files that a conversion wrote, and one of them is missing. The conversion of this node "
        "never finished, or was undone before.",
        "See which server the kubelet's kubeconfig names. If that is the API server and not YurtHub, the kubelet "
        "needs no revert.",
        r"revert the yurt node to a kubernetes node: .{0,200}no such file or directory",
    ),
    known_error(
        "yurtadm.locked",
        "Another yurtctl holds the lock, or an interrupted one has left it.",
        "Wait five minutes, or delete ConfigMap kube-system/yurtctl-lock if no yurtctl runs.",
        r"the lock is held by others",
        r"fail to acquire lock configmap/yurtctl-lock",
    ),
    known_error(
        "yurtadm.node-not-edge",
        "The command works only on nodes with the label openyurt.io/is-edge-worker=true.",
        "Name an edge node, or label the node first if it is one.",
        r"can.t make cloud node\((?P<node>[^)]+)\) autonomous",
        r"there is no edge nodes, please label the edge node first",
        r"is not a Yurt edge node",
    ),
    known_error(
        "yurtadm.ca-hash-wrong",
        "The hash in --discovery-token-ca-cert-hash is not that of the cluster's CA. The command is of another "
        "cluster, or of an earlier install.",
        "Print the command again with `kubeadm token create --print-join-command` on the control plane, and use its "
        "hash.",
        r"none of the public keys .{0,400} are pinned",
        by="yurtadm yurthub",
    ),
    known_error(
        "yurtadm.conversion-timed-out",
        "The Job that converts the node did not end in time. Its pod cannot pull the servant image, keeps failing, "
        "waits for a YurtHub that does not become ready, or is only slow.",
        "Describe the pod of Job {job} in kube-system. If its image is not pulled, name one that the node can reach. "
        "Otherwise read that pod's log, and then YurtHub's. If the Job has succeeded since, only the wait was too "
        "short: raise --wait-servant-job-timeout.",
        r"fail to run servant job\((?P<job>[^)\s]+)\): wait for job to be complete timeout",
    ),
    known_error(
        "yurtadm.cluster-info-has-other-address",
        "After its first request, the join dials the address in kube-public/cluster-info, and not the address in the "
        "command. That address is private to the cloud, or its name does not resolve on the node.",
        "Set `server` in ConfigMap kube-public/cluster-info to an address that edge nodes reach and that the API "
        "server's certificate has. Or make the node resolve or route that address.",
        r"/configmaps/(?:kubeadm-config|kubelet-config|yurt-static-set)\S* .{0,60}(?:i/o timeout|refused|no route "
        r"to host|no such host|Timeout exceeded|deadline exceeded|network is unreachable)",
    ),
    known_error(
        "yurtadm.earlier-conversion-remains",
        "An earlier conversion stopped halfway, and left some of OpenYurt's objects in the cluster.",
        "Run `yurtctl revert`, delete the object that the error names if it stays, and convert again.",
        r'fail to create the \w+/(?:yurt|x-tunnel)\S* .{0,100}" already exists',
        r'fail to run servant job\S* jobs\.batch "[^"]+" already exists',
    ),
    known_error(
        "yurtadm.command-removed",
        "Newer releases have no `yurtctl convert` or `revert`, and `join` has moved to yurtadm.",
        "Install OpenYurt with its charts, and add nodes with `yurtadm join`. From v1.7, a node is converted when it "
        "gets the label of a NodePool.",
        r'unknown command "(?:convert|revert|join|init|reset)" for "yurt(?:ctl|adm)"',
    ),
    known_error(
        "yurtadm.sealer-failed",
        "`yurtadm init` lets sealer install the cluster over SSH, from a cluster image. The login failed, or that "
        "image is not available for this release.",
        "Check the address and --passwd of the machine. Or create the cluster with kubeadm, and install OpenYurt's "
        "charts.",
        r"ssh: handshake failed: ssh: unable to authenticate",
        r"Can.t get the existing sealer version",
    ),
    known_error(
        "yurtadm.join-timed-out",
        "`yurtadm join` waited for the kubelet or for YurtHub. In order of likelihood: the hub's image is not "
        "pulled, the hub's certificate requests are not approved, the kubelet does not start, or the node does not "
        "reach the API server.",
        "On the node, read `journalctl -u kubelet` and the hub's log. In the cloud, check `kubectl get csr` and that "
        "yurt-manager runs.",
        symptoms=[r"(?:timed out waiting for the condition|context deadline(?: exceeded)?)$"],
        context=r"yurt(?:adm|ctl) join",
        by="yurtadm",
        confirm="node",
    ),
]
