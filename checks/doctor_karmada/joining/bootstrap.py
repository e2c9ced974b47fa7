"""What `karmadactl register` needs to find in Karmada."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from doctor import MAIN, Evidence, Finding, Fix, Problem, Quote, Severity, Skip, Subject, check, kube, shell
from doctor.evidence.logins import Permission, User
from doctor.evidence.target import Address
from doctor.karmada.install import find_install, karmada_api
from doctor.kube import rbac
from doctor.kube.bootstrap import CLUSTER_INFO
from doctor.kube.fixes.kubectl import Kubectl
from doctor.kube.fixes.objects import file_name, save
from doctor.kube.rbac import Grantee
from doctor.kube.types import ConfigMap
from doctor.text import listing

BOOTSTRAP_MISSING = Problem(
    "joining.bootstrap-object-missing",
    severity=Severity.WARN,
    why="`karmadactl register` reads kube-public/cluster-info with no credentials, and then has two certificates "
    "issued for its token. Without that ConfigMap and a few bindings it waits with no message, or fails halfway. "
    "Members that have joined are not affected. The operator creates none of them.",
    fix="Create kube-public/cluster-info and the bootstrap bindings in Karmada, as `karmadactl init` does. Or "
    "install the agent with the chart, which needs no token.",
    signatures=[
        r"couldn't validate the identity of the API Server: configmaps \W+cluster-info.{0,200}",
        r'configmaps "cluster-info" is forbidden: User "system:anonymous" cannot .{0,100}',
        r"there is no kubeconfig key in the cluster-info ConfigMap",
    ],
    symptoms=[r"Waiting to perform the TLS Bootstrap"],
    confirm="preflight register {endpoint} --discovery-token-ca-cert-hash {ca_hash}",
    speakers=["karmadactl"],
    ended_by="Waiting to construct karmada-agent kubeconfig",
)

TOKEN_GROUP = "system:bootstrappers:karmada:default-cluster-token"
_CSR = ("certificates.k8s.io", "certificatesigningrequests")
_TOKEN = User("system:bootstrap:token", ("system:bootstrappers", TOKEN_GROUP, "system:authenticated"))
_GENERATOR = "system:karmada:agent:rbac-generator"
OLD_APPROVAL = Permission("create", _CSR[0], f"{_CSR[1]}/nodeclient")
"""Before v1.12 an agent's certificate was a kubelet's, and nothing generated its roles."""


@dataclass(frozen=True)
class Need:
    """A right that the installers give with one binding."""

    binding: str
    role: str
    grantee: Grantee
    user: User
    permissions: tuple[Permission, ...]
    purpose: str
    widens: str

    @property
    def subject(self) -> Subject:
        space = self.permissions[0].namespace
        return (rbac.RoleBinding if space else rbac.ClusterRoleBinding).named(MAIN, self.binding, space)

    def command(self, see: Evidence) -> shell.Shell:
        return kube.grant(admin(see), self.role, self.permissions, [self.grantee], self.binding)


READ_INFO = Need(
    "system:karmada:bootstrap-signer-clusterinfo",
    "system:karmada:bootstrap-signer-clusterinfo",
    Grantee.of("system:anonymous"),
    User("system:anonymous", ("system:unauthenticated",)),
    (Permission("get", "", "configmaps", "cluster-info", "kube-public"),),
    "read cluster-info without logging in",
    "anyone who can dial Karmada read its address and its CA's certificate",
)
REQUEST = Need(
    "system:karmada:agent-bootstrap",
    "system:node-bootstrapper",
    Grantee.group(TOKEN_GROUP),
    _TOKEN,
    (Permission("create", *_CSR), Permission("get", *_CSR)),
    "request a certificate",
    "holders of a bootstrap token request certificates",
)
APPROVAL = Need(
    "system:karmada:agent-autoapprove-bootstrap",
    "system:karmada:certificatesigningrequest:autoapprover",
    Grantee.group(TOKEN_GROUP),
    _TOKEN,
    (Permission("create", _CSR[0], f"{_CSR[1]}/clusteragent"),),
    "have its certificate approved",
    "holders of a bootstrap token get an agent's certificate without anyone's approval",
)
GENERATE = Need(
    "system:karmada:agent-rbac-generator",
    "system:karmada:agent-rbac-generator",
    Grantee.of(_GENERATOR),
    User(_GENERATOR, ("system:karmada:agents", "system:authenticated")),
    (rbac.EVERYTHING,),
    "create the agent's roles",
    "holders of a bootstrap token get a certificate with every right in Karmada",
)


def admin(see: Evidence) -> Kubectl:
    return kube.kubectl_for(see, MAIN if MAIN in see.targets else "karmada")


async def is_met(see: Evidence, need: Need) -> bool:
    # An administrator may have narrowed the generator's role to what it does.
    wanted = [Permission("create", rbac.GROUP, "clusterrolebindings")] if need is GENERATE else need.permissions
    if all([await rbac.is_granted(see, MAIN, need.user, permission) for permission in wanted]):
        return True
    return need in (APPROVAL, GENERATE) and await rbac.is_granted(see, MAIN, _TOKEN, OLD_APPROVAL)


def need_missing(see: Evidence, need: Need, evidence: Quote, severity: Severity | None = None) -> Finding:
    return BOOTSTRAP_MISSING.found(
        need,
        f"`karmadactl register` cannot {need.purpose}: {need.subject} or its role is missing or altered",
        evidence=[evidence],
        fix=Fix(f"Create the binding and its role as the installers do. They let {need.widens}.", [need.command(see)]),
        severity=severity,
    )


def not_granted(need: Need) -> Quote:
    return Quote("roles and bindings", MAIN, f"none lets {need.grantee} {listing(map(str, need.permissions))}")


def publish_info(see: Evidence, address: Address) -> Fix:
    karmada, place = admin(see), ("-n", "kube-public")
    view = ("config", "view", "--raw", "--minify", "--flatten")
    authority = karmada(*view, "-o", "jsonpath={.clusters[0].cluster.certificate-authority-data}")
    cluster = r"  cluster:\n    server: %s\n    certificate-authority-data: %s\n"
    config = r'apiVersion: v1\nkind: Config\nclusters:\n- name: ""\n' + cluster
    make = ("create", "configmap", "cluster-info", "--from-file=kubeconfig=/dev/stdin", "--dry-run=client")
    old = karmada(*place, "get", "configmap/cluster-info", "--ignore-not-found", "-o", "yaml")
    publish = shell.pipeline(
        shell.command("printf", config, f"https://{address}", shell.Shell('"$ca"')),
        karmada(*make, "-o", "json"),
        karmada(*place, "apply", "-f", "-"),
    )
    has_authority = shell.command("test", "-n", shell.Shell('"$ca"'))
    return Fix(
        f"Publish the CA of Karmada's kubeconfig, with {address} as the address that members dial.",
        [
            save(old, f"./{file_name(see, 'karmada', 'cluster-info')}.yaml"),
            shell.all_of(shell.assign("ca", shell.output_of(authority)), has_authority, publish),
        ],
    )


def info_missing(see: Evidence, address: Address, evidence: Quote, severity: Severity | None = None) -> Finding:
    return BOOTSTRAP_MISSING.found(
        CLUSTER_INFO,
        f"`karmadactl register` cannot find Karmada's CA: {CLUSTER_INFO} is missing or holds no kubeconfig",
        evidence=[evidence],
        fix=publish_info(see, address),
        severity=severity,
    )


async def _skip_if_never_installed(see: Evidence, has_none: bool) -> None:
    try:
        install = await find_install(see)
    except Skip:
        if has_none:
            raise Skip(
                "Karmada has no bootstrap objects, which is normal if karmada-operator installed it; give "
                "--host-kubeconfig to check"
            ) from None
        return
    managers = {component.owner.metadata.labels.get("app.kubernetes.io/managed-by") for component in install.components}
    if "karmada-operator" in managers:
        raise Skip("karmada-operator creates no bootstrap objects, and only `karmadactl register` needs them")
    if has_none and install.releases and min(install.releases.values()) < (1, 4):
        raise Skip("installers of this release create none")


@check
async def bootstrap_objects_exist(see: Evidence) -> AsyncIterator[Finding]:
    """Karmada has the ConfigMap and the bindings that `karmadactl register` needs."""
    karmada, needs = await karmada_api(see), (READ_INFO, REQUEST, APPROVAL, GENERATE)
    info = await see.get(karmada, ConfigMap, "cluster-info", "kube-public")
    has_info = bool(info and "kubeconfig" in info.described and info.described["kubeconfig"].kubeconfig)
    unmet = [need for need in needs if not await is_met(see, need)]
    if has_info and not unmet:
        return
    await _skip_if_never_installed(see, has_none=not info and len(unmet) == len(needs))
    own = see.targets[karmada].address
    if not has_info and own:
        address = Address.parse(see.options.external_address or "", own.port) or own
        yield info_missing(see, address, Quote(str(CLUSTER_INFO), MAIN, "holds no kubeconfig" if info else "not found"))
    for need in unmet:
        yield need_missing(see, need, not_granted(need))
