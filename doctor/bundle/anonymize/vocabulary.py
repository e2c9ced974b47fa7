"""Words and domains that identify nobody, and that checks or readers depend on."""

PRODUCT_WORDS = frozenset(
    """
    admin agent aggregated adapter api apiserver ca cert client controller coredns default descheduler dns es estimator
    etcd front healthcheck host impersonator k8s karmada kube kubeadm kubelet kubernetes local localhost manager masters
    metrics openyurt operator peer proxy redacted scheduler search server super svc system webhook yurt yurthub
    bootstrappers generator rbac serviceaccount serviceaccounts com net org io
    """.split()  # noqa: SIM905
)
"""Kept wherever they stand, also inside a longer name."""

PLAIN_WORDS = frozenset(
    """
    access account address all and anonymous any apps available batch bootstrap cache certificate cloud cluster clusters
    config connection container context core data deployment dial direct edge endpoint error failed false for from get
    group health healthy healthz here http https in-cluster info internal join key lease list livez lookup main master
    member members name namespace network node nodes none not object pod pods policy port pull push ready readyz refused
    register resource root secret service spec status stored tcp the timeout tls token true udp unknown user version
    work
    """.split()  # noqa: SIM905
)
"""A name that is just one of these is kept: replacing it everywhere would garble paths and error messages."""

PUBLIC_DOMAINS = (
    *("k8s.io", "x-k8s.io", "kubernetes.io", "karmada.io", "openyurt.io", "etcd.io", "cert-manager.io", "helm.sh"),
    *("docker.io", "gcr.io", "ghcr.io", "quay.io", "github.com", "golang.org", "uber.org", "coreos.com"),
    *("argoproj.io", "fluxcd.io", "istio.io", "kruise.io", "kyverno.io", "kubebuilder.io", "cluster.local"),
)

TOP_LEVEL_DOMAINS = frozenset(
    """
    com net org edu gov mil biz io ai co dev cloud tech xyz corp internal intranet lan local localdomain
    example invalid test at au be br ca ch cn cz de dk es eu fi fr hk ie il it jp kr mx nl no nz pl ru se sg tw uk us za
    """.split()  # noqa: SIM905
)
"""What makes a dotted word in free text a host name. In a URL or a certificate, any ending does."""
