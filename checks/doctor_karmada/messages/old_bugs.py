"""Bugs of Karmada that its history shows as fixed, and that only their error or their stack gives away."""

from doctor.model.problem import known_bug

_MANAGER = "karmada-controller-manager"

PROBLEMS = [
    known_bug(
        "webhook-port-panic",
        "karmada-webhook",
        "1.10.9 1.11.5 1.12.2",
        "The webhook panics on a ResourceInterpreterWebhookConfiguration whose clientConfig.service has no port. "
        "Setting the port avoids the panic.",
        r"pkg/webhook/configuration\.validateWebhook\(",
    ),
    known_bug(
        "webhook-component-panic",
        "karmada-webhook",
        "1.15.3",
        "The webhook panics on a binding with a component that has no replicaRequirements.",
        r"pkg/webhook/resourcebinding\.isQuotaRelevantFieldChanged\(",
    ),
    known_bug(
        "operator-names-panic",
        "karmada-operator",
        "1.12.0",
        "The operator panics while it lists a certificate's names, when the Karmada resource leaves etcd or the API "
        "server out.",
        r"operator/pkg/certs\.(?:etcdServer|apiServer)AltNamesMutator\(",
    ),
    known_bug(
        "remedy-affinity-panic",
        _MANAGER,
        "1.9.0",
        "The controller panics when a Remedy's clusterAffinity is removed.",
        r"controllers/remediation\.\(\*remedyEventHandler\)\.Update\(",
    ),
    known_bug(
        "autoscaler-policy-panic",
        _MANAGER,
        "1.6.4 1.7.1",
        "The controller panics on a FederatedHPA whose behavior has no selectPolicy. karmada-webhook fills that "
        "field in, so its webhook is missing.",
        r"controllers/federatedhpa\.calculateScale(?:Up|Down)LimitWith\w+\(",
    ),
    known_bug(
        "cron-job-status-panic",
        _MANAGER,
        "1.6.1",
        "The controller panics while it adds up the status of a CronJob that has not succeeded yet.",
        r"\.aggregateCronJobStatus\(",
    ),
    known_bug(
        "resource-grades-panic",
        _MANAGER,
        "1.4.4 1.5.2",
        "The controller panics when a Cluster's resourceModels has fewer grades than resources.",
        r"karmada/pkg/modeling\.InitSummary\(",
    ),
    known_bug(
        "impersonator-missing-panic",
        _MANAGER,
        "1.4.0",
        "The controller panics on a Cluster that has no impersonatorSecretRef.",
        r"controllers/unifiedauth\.\(\*Controller\)\.(?:Reconcile|buildImpersonationClusterRoleBinding)\(",
    ),
    known_bug(
        "interpreter-no-patch-panic",
        _MANAGER,
        "1.2.0",
        "The controller panics when an interpreter webhook answers with no patch.",
        r"customizedinterpreter\.applyPatch\(",
    ),
    known_bug(
        "no-members-panic",
        _MANAGER,
        "0.9.0",
        "The controller panics when it divides replicas and the policy's weights match no member.",
        r"controllers/binding\.calculateReplicas\(",
    ),
    known_bug(
        "foreign-copy-panic",
        _MANAGER,
        "0.4.0",
        "The controller panics on a member's object that carries the labels of another Karmada.",
        r"WorkStatusController\)\.getObjectFromCache\(",
    ),
    known_bug(
        "no-weights-panic",
        "karmada-scheduler",
        "1.3.0",
        "The scheduler panics on a policy with replicaDivisionPreference: Weighted and no weightPreference.",
        r"spreadconstraint\.isTopologyIgnored\(",
    ),
    known_bug(
        "search-cache-panic",
        "karmada-search",
        "1.4.5 1.5.4 1.6.3",
        "karmada-search writes the member's name into its cached objects, and crashes when two requests do so at once.",
        r"search/storage\.addAnnotationWithClusterName\(",
    ),
    known_bug(
        "search-proxy-list-panic",
        "karmada-search",
        "1.4.0",
        "The proxy of karmada-search crashes when two requests list the same kind at once.",
        r"proxy/store\.addCacheSourceAnnotation\(",
    ),
    known_bug(
        "search-deletion-panic",
        "karmada-search",
        "1.6.0",
        "karmada-search panics when its watch missed the deletion of a Cluster or a ResourceRegistry.",
        r"pkg/search\.\(\*Controller\)\.delete(?:Cluster|ResourceRegistry)\(",
    ),
    known_bug(
        "search-handler-panic",
        "karmada-search",
        "1.3.0",
        "karmada-search panics when it watches a kind of a member for the second time.",
        r"comparing uncomparable type cache\.ResourceEventHandlerFuncs",
    ),
    known_bug(
        "promote-annotation-panic",
        "karmadactl",
        "1.2.0",
        "`karmadactl promote` panics on an object with no annotations.",
        r"karmadactl\.addOverwriteAnnotation\(",
    ),
    known_bug(
        "chart-estimator-ca-path",
        "chart",
        "1.11.0",
        "The chart tells the scheduler and the estimator to read ca.crt, and its Secret calls that file server-ca.crt.",
        r"(?:estimator|grpc|scheduler).{0,300}open /etc/karmada/pki/ca\.crt: no such file or directory",
    ),
    known_bug(
        "chart-custom-certs-no-key",
        "chart",
        "1.4.0",
        "With certs.mode=custom, the chart leaves the CA's key out of its Secret, and kube-controller-manager exits.",
        r"open /etc/karmada/pki/server-ca\.key: no such file or directory",
    ),
    known_bug(
        "chart-hook-secret-removed",
        "chart",
        "1.11.0",
        "The chart's pods mount a Secret of its hook Jobs, which Helm removes after the install. A pod that is "
        "created later cannot start.",
        r'MountVolume\.SetUp failed for volume "init-sa-secret" ?: secrets? "[\w-]+-hook-job" not found',
    ),
    known_bug(
        "agent-may-not-create-works",
        "karmadactl",
        "1.4.0",
        "`karmadactl init` does not allow registered agents to create Works, so they report no EndpointSlices.",
        r'User "system:node:\S+" cannot create resource "works" in API group "work\.karmada\.io',
        repair="The upgrade does not change an installed Karmada: add the missing right to ClusterRole "
        "system:karmada:agent there.",
    ),
    known_bug(
        "overrider-needs-parent",
        _MANAGER,
        "1.4.2",
        "labelsOverrider and annotationsOverrider cannot add to an object that has no labels or no annotations.",
        r'add operation does not apply: doc is missing path: "/metadata/(?:labels|annotations)/',
    ),
    known_bug(
        "search-proxy-version-too-large",
        "karmada-search",
        "1.16.0",
        "The proxy of karmada-search waits for its cache to reach a member's newest version, and the list times out.",
        r"(?:multi_cluster_cache|cluster_cache|proxying/karmada).{0,400}Too large resource version",
    ),
    known_bug(
        "search-backend-secret-panic",
        "karmada-search",
        "1.3.0",
        "karmada-search panics when it cannot read the Secret of a ResourceRegistry's OpenSearch backend.",
        r"backendstore\.\(\*OpenSearch\)\.initClient\b",
    ),
    known_bug(
        "join-refusal-panic",
        "karmadactl",
        "0.10.0",
        "`karmadactl join` panics when Karmada does not create the Cluster, and so hides the reason.",
        r"pkg/karmadactl\.CreateCluster\(",
    ),
]
