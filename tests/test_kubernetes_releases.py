"""The Kubernetes pack against the oldest and the newest API server that it is run with."""

import json

import pytest

from tests.support import cli
from tests.support.api_server import api_server, certificate_user, encoded
from tests.support.pki import issue
from tests.support.programs import wait_until


@pytest.fixture(scope="module", params=["1.17", "1.34"])
def api(request, tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("api"), is_old=request.param == "1.17") as server:
        assert json.loads(server.kubectl("get", "--raw", "/version"))["gitVersion"].startswith(f"v{request.param}.")
        yield server


@pytest.fixture
def having(api):
    """Creates objects for the length of one test."""
    made = []
    yield lambda *objects: (made.extend(objects), api.apply(*objects))
    api.kubectl("delete", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": made}))


def test_healthy(api):
    result = cli.check(api.kubeconfig)
    result.assert_silent()
    assert result.statuses("endpoint-ready") == result.statuses("credentials-work") == {"pass"}


def test_the_way_in(api, tmp_path):
    def check(cluster=None, user=None):
        return cli.check(api.write_kubeconfig(tmp_path / "config", cluster, user))

    check(user=certificate_user(issue("me", api.ca, days=(-9, -2)))).assert_cause("kubeconfig.credential-expired")
    check(user=certificate_user(issue("me", issue("other")))).assert_cause("kubeconfig.credential-rejected")
    check({"tls-server-name": "other.test"}).assert_cause("certificate.name-missing", "other.test")
    check({"certificate-authority-data": encoded(issue("other").pem)}).assert_cause("certificate.untrusted")


def test_an_apiservice_whose_service_is_gone(api, having):
    spec = {"group": "gone.test", "version": "v1", "groupPriorityMinimum": 9, "versionPriority": 9}
    spec |= {"service": {"namespace": "default", "name": "gone"}, "insecureSkipTLSVerify": True}
    kind = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    having(kind | {"metadata": {"name": "v1.gone.test"}, "spec": spec})
    wait_until(lambda: "ServiceNotFound" in api.kubectl("get", "apiservice/v1.gone.test"), "it is judged")
    result = cli.check(api.kubeconfig)
    assert (result.roots, result.reasons("unknown")) == (["service.missing"], [])
    assert "apiservice.unavailable" in {finding["code"] for finding in result.findings}


def test_a_webhook_whose_service_has_no_pods(api, having):
    client = {"service": {"namespace": "default", "name": "gate"}, "caBundle": encoded(api.ca.pem)}
    rule = {"apiGroups": ["batch"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["jobs"]}
    hook = {"name": "a.gate.test", "clientConfig": client, "rules": [rule], "sideEffects": "None"}
    having(
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "gate", "namespace": "default"}}
        | {"spec": {"selector": {"app": "gate"}, "ports": [{"port": 443}]}},
        {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        | {"metadata": {"name": "gate"}, "webhooks": [hook | {"admissionReviewVersions": ["v1"]}]},
    )
    result = cli.check(api.kubeconfig)
    assert (result.roots, result.reasons("unknown")) == (["service.selects-nothing"], [])
