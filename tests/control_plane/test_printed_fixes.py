"""Fixes for a Helm install, run as printed against real API servers and a real etcd.

The objects are our own, in the chart's shape: one certificate for every server and client, a copy of it in a
kubeconfig and in the webhook's Secret, and a front-proxy CA whose key was thrown away.
"""

import json
import os
import ssl
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support import installer_faults
from tests.support.api_server import certificate_user, encoded, etcd, kubeconfig
from tests.support.cli import check
from tests.support.installed import Installed
from tests.support.pki import issue
from tests.support.programs import free_port, program, running, wait_until

EXPIRED, VALID = (-367, -2), (-367, 1400)
ETCD_FLAGS = ["--cert-file=/pki/karmada.crt", "--key-file=/pki/karmada.key", "--trusted-ca-file=/pki/server-ca.crt"]
API_FLAGS = [
    *("--tls-cert-file=/pki/karmada.crt", "--tls-private-key-file=/pki/karmada.key"),
    *("--etcd-cafile=/pki/server-ca.crt", "--etcd-certfile=/pki/karmada.crt", "--etcd-keyfile=/pki/karmada.key"),
    *("--proxy-client-cert-file=/pki/front-proxy-client.crt", "--proxy-client-key-file=/pki/front-proxy-client.key"),
    *("--client-ca-file=/pki/server-ca.crt", "--requestheader-client-ca-file=/pki/front-proxy-ca.crt"),
    *("--requestheader-allowed-names=front-proxy-client", "--requestheader-username-headers=X-Remote-User"),
    *("--service-account-key-file=/pki/karmada.crt", "--service-account-signing-key-file=/pki/karmada.key"),
    "--service-account-issuer=https://kubernetes.default.svc",
]
WORKLOADS = {
    "etcd": ["etcd", "--client-cert-auth=true", *ETCD_FLAGS],
    "prod-apiserver": ["kube-apiserver", *API_FLAGS],
    "prod-webhook": ["karmada-webhook", "--kubeconfig=/config/kubeconfig", "--cert-dir=/serving"],
}
MOUNTS = {"pki": "prod-cert", "config": "prod-kubeconfig", "serving": "prod-webhook-cert"}


def run_as_printed(commands, folder, preamble=""):
    path = f"{Path(program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
    for line in commands:
        variables = {"PATH": path, "HOME": str(folder)}
        done = subprocess.run(["bash", "-c", preamble + line], cwd=folder, env=variables, capture_output=True)
        assert done.returncode == 0, (line, done.stderr)


def secrets(namespace, ca_days, leaf_days):
    ca, front_ca = issue("ca", days=ca_days), issue("ca", days=ca_days)
    names = [f"*.{namespace}.svc.cluster.local", f"*.{namespace}.svc", "127.0.0.1"]
    leaf = issue("system:admin", ca, group="system:masters", names=names, days=leaf_days)
    front = issue("front-proxy-client", front_ca, days=leaf_days)
    cluster = {"server": f"https://prod-apiserver.{namespace}.svc:5443", "certificate-authority-data": encoded(ca.pem)}
    files = {"front-proxy-ca.crt": front_ca.pem}
    for name, pair in ("server-ca", ca), ("karmada", leaf), ("front-proxy-client", front):
        files |= {f"{name}.crt": pair.pem, f"{name}.key": pair.key_pem}
    return {
        "prod-cert": files,
        "prod-webhook-cert": {"tls.crt": leaf.pem, "tls.key": leaf.key_pem},
        "prod-kubeconfig": {"kubeconfig": json.dumps(kubeconfig(cluster, certificate_user(leaf))).encode()},
    }


def deployment(namespace, name, command):
    container = {"name": name, "image": f"{command[0]}:v1", "command": command}
    container["volumeMounts"] = [{"name": volume, "mountPath": f"/{volume}"} for volume in MOUNTS]
    volumes = [{"name": volume, "secret": {"secretName": secret}} for volume, secret in MOUNTS.items()]
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], "volumes": volumes}}
    marks = {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-name": "prod"}}
    metadata = {"name": name, "namespace": namespace, **marks}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": pod}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


@contextmanager
def release(api, namespace, stored):
    """It has no Service and no pod, so there is nothing to dial."""
    api.kubectl("create", "namespace", namespace)
    for name, files in stored.items():
        metadata, data = {"name": name, "namespace": namespace}, {key: encoded(v) for key, v in files.items()}
        api.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
    api.apply(*(deployment(namespace, name, command) for name, command in WORKLOADS.items()))
    yield
    api.kubectl("-n", namespace, "delete", "deployments", "--all")


def read_back(api, namespace):
    items = json.loads(api.kubectl("-n", namespace, "get", "secrets", "-o", "json"))["items"]
    return {key: b64decode(value) for item in items for key, value in item["data"].items()}


@contextmanager
def karmada_from(folder):
    """The process and URL of an API server that runs, as its etcd does, on the files in `folder`."""
    etcd_flags, api_flags = ([word.replace("/pki", str(folder)) for word in words] for words in (ETCD_FLAGS, API_FLAGS))
    with etcd(folder, "--client-cert-auth=true", *etcd_flags, scheme="https") as etcd_url:
        local = ["--bind-address=127.0.0.1", f"--secure-port={(port := free_port())}", f"--etcd-servers={etcd_url}"]
        local += ["--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none"]
        with running([program("kube-apiserver"), *api_flags, *local], folder / "apiserver.log") as server:
            yield server, f"https://127.0.0.1:{port}"


@pytest.mark.parametrize(("namespace", "ca_days", "leaf_days"), [("leaves", VALID, EXPIRED), ("cas", EXPIRED, VALID)])
def test_karmada_starts_from_the_renewed_certificates(api, tmp_path, namespace, ca_days, leaf_days):
    program("openssl")
    with release(api, namespace, secrets(namespace, ca_days, leaf_days)):
        before = read_back(api, namespace)
        lasts = f"The next upgrade of Helm release {namespace}/prod keeps this."
        root = check(api.kubeconfig, "--only", "kubernetes.certificates-*").assert_cause("certificate.expired", lasts)
        run_as_printed(root["fix"]["commands"], tmp_path)
        check(api.kubeconfig, "--only", "kubernetes.certificates-*").assert_silent()
        files = read_back(api, namespace)
    assert all(files[key] == before[key] for key in before if key.endswith(".key"))
    assert files["tls.crt"] == files["karmada.crt"]

    for key, content in files.items():
        (tmp_path / key).write_bytes(content)
    with karmada_from(tmp_path) as (server, url):
        login = [program("kubectl"), "--kubeconfig", tmp_path / "kubeconfig", "--server", url]
        whoami = [*login, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"]

        def user():
            assert server.poll() is None, (tmp_path / "apiserver.log").read_text()[-2000:]
            return subprocess.run(whoami, capture_output=True, text=True).stdout

        assert wait_until(user, "the stored kubeconfig logs in") == "system:admin"
        front_proxy = ssl.create_default_context(cafile=tmp_path / "server-ca.crt")
        front_proxy.verify_flags &= ~ssl.VERIFY_X509_STRICT
        front_proxy.load_cert_chain(tmp_path / "front-proxy-client.crt", tmp_path / "front-proxy-client.key")
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        reviews = f"{url}/apis/authentication.k8s.io/v1/selfsubjectreviews"
        answer = httpx.post(reviews, json=review, headers={"X-Remote-User": "alice"}, verify=front_proxy, timeout=60)
        assert answer.json()["status"]["userInfo"]["username"] == "alice"


def test_an_etcd_that_is_full_of_old_revisions_takes_writes_again(tmp_path):
    """The commands are those for an edited recording; the shell's `kubectl` runs what they would run in the pod."""
    lab = Installed("helm")
    installer_faults.etcd_alarm(lab)
    [alarm] = lab.findings("etcd.alarm")
    with etcd(tmp_path, f"--quota-backend-bytes={2**21}") as url:
        etcdctl = [program("etcdctl"), f"--endpoints={url}"]

        def put(value):
            return subprocess.run([*etcdctl, "put", "key"], input=value, capture_output=True, text=True)

        wait_until(lambda: "space exceeded" in put("x" * 2**18).stderr, "etcd is full")
        in_pod = f'kubectl() {{ until [[ $1 == --key=* ]]; do shift; done; {" ".join(etcdctl)} "${{@:2}}"; }}; '
        run_as_printed(alarm.fix.commands, tmp_path, in_pod)
        assert put("x" * 2**18).stdout == "OK\n"
