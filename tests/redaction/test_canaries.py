"""A credential in every place that a cluster has for one, followed through a real API server into every output."""

import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from doctor import MAIN, PodLog, Resource, Route
from doctor.bundle.write import write_bundle
from doctor.evidence.questions import ListObjects
from doctor.kube.types import ConfigMap, Pod, Secret
from tests.support import cli
from tests.support.api_server import certificate_user, encoded, kubeconfig
from tests.support.asking import asking
from tests.support.pki import issue
from tests.support.programs import wait_until
from tests.support.servers import empty_cluster

CANARY = "Zq7canary4Xv9K2mW"
KEY = issue("canary").key_pem
WIDGETS = Resource("example.com", "v1", "widgets", "Widget")


def assert_no_canary(text):
    for secret in CANARY.encode(), KEY.splitlines()[2]:
        in_base64 = [b64encode(secret[skipped:][:12]).decode() for skipped in range(3)]
        for spelling in secret.decode(), quote(secret, safe=""), secret.hex(), *in_base64:
            at = text.find(spelling)
            assert at < 0, text[max(at - 200, 0) : at + 50]


def canary(place):
    """Each place has its own, so that none is hidden merely because another was seen first."""
    return f"{CANARY}{place}"


def planted(kind, name, version="v1", **fields):
    annotations = {"example.com/note": canary("a"), "kubernetes.io/change-cause": f"set env X={canary('b')}"}
    metadata = {"name": name, "namespace": "default", "annotations": annotations, "labels": {"app": "scheduler"}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def plant(api):
    cluster = {"server": f"https://me:{canary('c')}@api.test", "proxy-url": f"http://me:{canary('d')}@proxy.test"}
    stored = json.dumps(kubeconfig(cluster, {"token": canary("e"), "client-key-data": encoded(KEY)}))
    container = {
        "name": "scheduler",
        "image": "kube-scheduler:v1.34.3",
        "command": ["kube-scheduler", "--kubeconfig=/c/config", f"--token={canary('f')}", "--password", canary("g")],
        "args": [f"--master=https://me:{canary('h')}@api.test", "--tls-cert-file=/c/tls.crt"],
        "env": [{"name": "PLAIN", "value": canary("i")}],
        "volumeMounts": [{"name": "c", "mountPath": "/c"}, {"name": "m", "mountPath": "/m"}],
    }
    volumes = [{"name": "c", "secret": {"secretName": "login"}}, {"name": "m", "configMap": {"name": "settings"}}]
    pod, labels = {"containers": [container], "volumes": volumes}, {"app": "scheduler"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    schema = {"type": "object", "description": canary("j"), "x-kubernetes-preserve-unknown-fields": True}
    definition = {"group": WIDGETS.group, "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"}}
    definition["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}]
    api.apply(
        planted("CustomResourceDefinition", str(WIDGETS), "apiextensions.k8s.io/v1", spec=definition),
        planted("Secret", "login", stringData={"config": stored, "tls.crt": KEY.decode(), "other": canary("k")}),
        planted("ConfigMap", "settings", data={"a": canary("l")}, binaryData={"b": encoded(canary("m").encode())}),
        planted("Deployment", "scheduler", "apps/v1", spec=spec),
        planted("Pod", "scheduler-1", spec=pod),
        planted("Event", "e", involvedObject={"namespace": "default"}, message=f"bad token={canary('n')}"),
    )
    widget = json.dumps(planted("Widget", "w", "example.com/v1", spec={"deep": [{"any": canary("o")}]}))
    path = "/apis/example.com/v1/namespaces/default/widgets"
    wait_until(lambda: api.kubectl("create", "--raw", path, "-f", "-", stdin=widget, check=False), "widgets are served")


def test_no_canary_reaches_a_report_or_a_bundle(api, tmp_path):
    plant(api)
    user = certificate_user(api.admin) | {"token": canary("p")}
    config = api.write_kubeconfig(tmp_path / "config", user=user)
    bundle = cli.bundle_text(tmp_path, "--kubeconfig", config)
    report = cli.check(config)
    outputs = bundle + report.stdout + cli.run("check", "--from", tmp_path / "bundle.tar.gz", "-v").stdout
    assert_no_canary(outputs)
    assert api.admin.key_pem.decode().splitlines()[2] not in outputs
    assert user["client-key-data"][60:120] not in outputs
    assert "certificate.unreadable" in report.roots
    for kept in (
        "--tls-cert-file=/c/tls.crt",
        "https://<redacted>@api.test",
        "bad token=<redacted>",
        "PLAIN",
        "settings",
    ):
        assert kept in bundle

    async def everything(see):
        for resource in WIDGETS, Secret.resource, ConfigMap.resource, Pod.resource:
            assert (await see.ask(ListObjects(Route(MAIN), resource))).items
        write_bundle(tmp_path / "all.tar.gz", see.recording, {}, overwrite=False)

    asking(config, everything)
    assert_no_canary(cli.unpacked(tmp_path / "all.tar.gz"))


def test_a_log_loses_the_credentials_of_its_pod_and_keeps_its_errors(site):
    error = 'dial tcp 10.96.0.1:443: i/o timeout; secret "karmada-cert" not found'
    container = {"args": [f"--token={canary('a')}"], "env": [{"name": "DB_PASSWORD", "value": canary("b")}]}
    lines = [f"starting with {canary('a')}", encoded(f"me:{canary('b')}".encode()), *KEY.decode().splitlines(), error]
    stamp = f"{datetime.now(UTC) - timedelta(seconds=5):%FT%TZ}"

    def answer(request):
        if request.route.endswith("/log"):
            return request.reply(body="".join(f"{stamp} {line}\n" for line in lines))
        if request.route.endswith("/pods"):
            return request.reply(body={"items": [{"metadata": {"name": "p"}, "spec": {"containers": [container]}}]})
        return empty_cluster(request)

    async def log(see):
        await see.ask(ListObjects(Route(MAIN), Pod.resource))
        return await see.ask(PodLog(Route(MAIN), "default", "p", "c"))

    text = asking(site.kubeconfig(site.serve(answer).url), log)
    assert_no_canary(text)
    assert text.splitlines()[-1] == f"{stamp} {error}"
