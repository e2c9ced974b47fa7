"""A real kube-apiserver with its etcd. No controller runs, so a test sets the statuses that it needs."""

import json
import subprocess
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.pki import Pair, issue
from tests.support.programs import free_port, program, running, wait_until

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}


def encoded(data):
    return b64encode(data).decode()


def kubeconfig(cluster, user, name="test"):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }


def certificate_user(pair):
    return {"client-certificate-data": encoded(pair.pem), "client-key-data": encoded(pair.key_pem)}


@dataclass
class ApiServer:
    folder: Path
    url: str
    ca: Pair
    admin: Pair
    etcd_url: str = ""

    @property
    def cluster_entry(self):
        return {"server": self.url, "certificate-authority-data": encoded(self.ca.pem)}

    @property
    def kubeconfig(self):
        return self.folder / "admin.config"

    def write_kubeconfig(self, path, cluster=None, user=None, name="test"):
        """`cluster` is laid over the working entry; `user` replaces the administrator."""
        login = certificate_user(self.admin) if user is None else user
        path.write_text(json.dumps(kubeconfig(self.cluster_entry | (cluster or {}), login, name)))
        return path

    def kubectl(self, *arguments, stdin=None, check=True):
        line = [program("kubectl"), "--kubeconfig", self.kubeconfig, "--cache-dir", self.folder / "cache", *arguments]
        result = subprocess.run(line, input=stdin, capture_output=True, text=True, timeout=120)
        assert not check or result.returncode == 0, result.stderr
        return result.stdout

    def apply(self, *objects):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl("apply", "--validate=false", "-f", "-", stdin=listed)

    def doctor_requests(self):
        events = map(json.loads, (self.folder / "audit.log").read_text().splitlines())
        return [event for event in events if event.get("userAgent", "").startswith("fleet-doctor/")]


@contextmanager
def etcd(folder, *flags, scheme="http"):
    url, peer = f"{scheme}://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    listeners = [f"--listen-client-urls={url}", f"--advertise-client-urls={url}", f"--listen-peer-urls={peer}"]
    # Each etcd reserves 128 MB for its log, so its data must not outlive it.
    with (
        TemporaryDirectory(dir=folder) as data,
        running([program("etcd"), f"--data-dir={data}", *listeners, *flags], folder / "etcd.log"),
    ):
        yield url


@contextmanager
def api_server(folder, *flags, is_old=False, has_controllers=False):
    """Kubernetes 1.34, or with `is_old` 1.17."""
    ca, port = issue("kubernetes"), free_port()
    server = ApiServer(folder, f"https://127.0.0.1:{port}", ca, issue("admin", ca, group="system:masters"))
    certificate, key = issue("apiserver", ca, names=["127.0.0.1", "localhost", "kubernetes"]).write(folder, "serving")
    server.write_kubeconfig(server.kubeconfig)
    (folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
    with etcd(folder) as server.etcd_url:
        arguments = [
            program("kube-apiserver-1.17" if is_old else "kube-apiserver"),
            *(["--insecure-port=0"] if is_old else []),
            *(f"--etcd-servers={server.etcd_url}", "--bind-address=127.0.0.1", f"--secure-port={port}"),
            *("--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none"),
            *(f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"),
            *(f"--client-ca-file={ca.write(folder, 'ca')[0]}", "--authorization-mode=RBAC"),
            *(f"--service-account-key-file={certificate}", f"--service-account-signing-key-file={key}"),
            *("--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.96.0.0/16"),
            # Else it dials the ClusterIP of an APIService or a webhook, which is not on loopback.
            "--enable-aggregator-routing",
            *(f"--audit-policy-file={folder}/audit.json", f"--audit-log-path={folder}/audit.log"),
            *([] if has_controllers else ["--disable-admission-plugins=ServiceAccount"]),
            *flags,
        ]
        with running(arguments, folder / "apiserver.log"):
            wait_until(lambda: server.kubectl("get", "--raw", "/readyz", check=False) == "ok", "the API is ready")
            yield server


def crd(plural, group, kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": schema}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": "Cluster", "names": {"plural": plural, "kind": kind}, "versions": [version]},
    }
