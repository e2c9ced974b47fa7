"""The Job that checks from inside the host's pod network, and the DaemonSet for edge nodes."""

from collections.abc import Iterator, Sequence

from doctor.manifest.document import LABELS, NAME, Document, Json, api_object, as_yaml, own_namespace

KARMADA_LOGIN = f"{NAME}-karmada"
NODE_ROOT = "/host"
NODE_FOLDERS = ("/etc", "/lib/systemd", "/usr/lib/systemd", "/usr/local/bin", "/var/lib")
"""Every systemd machine has these. For a narrower path that is absent, the runtime would create a folder."""

_POD_VOLUMES = "/var/lib/kubelet/pods"
_KUBECONFIG_FOLDER = f"/etc/{NAME}"
_LOGIN_FOLDERS = {"host": "/var/run/secrets/kubernetes.io/serviceaccount", "karmada": f"/var/run/{KARMADA_LOGIN}"}
_NOBODY = 65532


def _pod(labels: Json, container: Json, volumes: Sequence[tuple[str, Json]], **spec: object) -> Json:
    """`volumes` are mount paths with their sources. Only /tmp can be written to."""
    named = {f"volume-{number}": volume for number, volume in enumerate([("/tmp", {"emptyDir": {}}), *volumes])}
    confined = {
        "imagePullPolicy": "IfNotPresent",
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumeMounts": [{"name": name, "mountPath": at, "readOnly": at != "/tmp"} for name, (at, _) in named.items()],
    }
    spec |= {
        "enableServiceLinks": False,
        "containers": [{"name": "doctor", **container, **confined}],
        "volumes": [{"name": name, **source} for name, (_, source) in named.items()],
    }
    return {"metadata": {"labels": labels}, "spec": spec}


def _literal(arguments: Sequence[str]) -> list[str]:
    """The kubelet expands $(NAME) in arguments, and reads $$ as $."""
    return [argument.replace("$", "$$") for argument in arguments]


def _kubeconfig(karmada_server: str) -> str:
    servers = {"karmada": karmada_server, "host": "https://kubernetes.default.svc"}
    clusters = [
        {"name": name, "cluster": {"server": server, "certificate-authority": f"{_LOGIN_FOLDERS[name]}/ca.crt"}}
        for name, server in servers.items()
    ]
    users = [{"name": name, "user": {"tokenFile": f"{_LOGIN_FOLDERS[name]}/token"}} for name in servers]
    contexts = [{"name": name, "context": {"cluster": name, "user": name}} for name in servers]
    header = {"apiVersion": "v1", "kind": "Config", "current-context": "karmada"}
    return as_yaml(header | {"clusters": clusters, "users": users, "contexts": contexts})


def job(
    image: str, namespace: str, karmada_server: str | None, schedule: str | None, arguments: Sequence[str]
) -> Iterator[Document]:
    """With no `karmada_server` it checks only the cluster that it runs in."""
    targets, volumes = list[str](), list[tuple[str, Json]]()
    comment = "Apply `doctor manifest rbac host` first. The pod's log is the report, and a finding fails the Job."
    if karmada_server:
        yield Document(
            api_object("v1", "ConfigMap", NAME, namespace, data={"kubeconfig": _kubeconfig(karmada_server)}),
            f"Holds no credential. Karmada's `token` and `ca.crt` come from the Secret {KARMADA_LOGIN}, which you "
            "create; docs/in-cluster.md has the command.",
        )
        targets = [f"--kubeconfig={_KUBECONFIG_FOLDER}/kubeconfig", "--host-context=host"]
        # Optional, so that without it the report names the missing file, where the pod would wait in silence.
        login = {"secret": {"secretName": KARMADA_LOGIN, "optional": True}}
        volumes = [(_KUBECONFIG_FOLDER, {"configMap": {"name": NAME}}), (_LOGIN_FOLDERS["karmada"], login)]
    container = {"image": image, "command": ["doctor", "check", *targets], "args": _literal(arguments)}
    pod = _pod(
        LABELS | {"app.kubernetes.io/component": "check"},
        container,
        volumes,
        restartPolicy="Never",
        serviceAccountName=NAME,
        automountServiceAccountToken=True,
        securityContext={"runAsNonRoot": True, "runAsUser": _NOBODY, "runAsGroup": _NOBODY},
    )
    spec = {"backoffLimit": 0, "activeDeadlineSeconds": 1800, "ttlSecondsAfterFinished": 86400, "template": pod}
    if schedule:
        spec = {"schedule": schedule, "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": spec}}
    yield Document(api_object("batch/v1", "CronJob" if schedule else "Job", NAME, namespace, spec=spec), comment)


def node_daemon(
    image: str, namespace: str, seconds: int, mounts: Sequence[str], arguments: Sequence[str]
) -> Iterator[Document]:
    yield from own_namespace(namespace, {"pod-security.kubernetes.io/enforce": "privileged"})
    labels = LABELS | {"app.kubernetes.io/component": "node"}
    # The container ends after each report, so that its log holds exactly one.
    script = f'doctor node --root {NODE_ROOT} "$@"; sleep {seconds}'
    folders = dict.fromkeys([*NODE_FOLDERS, *mounts])
    volumes: list[tuple[str, Json]] = [
        *((NODE_ROOT + folder, {"hostPath": {"path": folder, "type": "Directory"}}) for folder in folders),
        (NODE_ROOT + _POD_VOLUMES, {"emptyDir": {}}),
    ]
    pod = _pod(
        labels,
        {"image": image, "command": ["sh", "-c", script, "sh"], "args": _literal(arguments)},
        volumes,
        nodeSelector={"openyurt.io/is-edge-worker": "true"},
        tolerations=[{"operator": "Exists"}],
        automountServiceAccountToken=False,
        terminationGracePeriodSeconds=1,
        securityContext={"runAsUser": 0},
    )
    spec = {"selector": {"matchLabels": labels}, "template": pod}
    yield Document(
        api_object("apps/v1", "DaemonSet", f"{NAME}-node", namespace, spec=spec),
        "Runs as root, since only root can read YurtHub's files, but with no capability and no API login. It can read "
        f"the node's keys and cached Secrets; an empty folder covers the volumes of other pods in {_POD_VOLUMES}.",
    )
