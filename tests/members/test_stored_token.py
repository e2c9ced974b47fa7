"""A real API server stands in for Karmada, with Clusters as a CRD. With no cluster proxy, stored tokens are used."""

import json

import pytest

from tests.support.api_server import crd, encoded
from tests.support.cli import bundle_text, check
from tests.support.pki import issue
from tests.support.servers import http_server, tls

NAMESPACE = "karmada-cluster"
TOKEN = "opaque-9f3c1d7e5b2a4c68"
READY = {"conditions": [{"type": kind, "status": "True"} for kind in ("Ready", "CompleteAPIEnablements")]}
MEMBER_CA = issue("kubernetes")
MEMBER_TLS = tls(issue("member", MEMBER_CA, names=["127.0.0.1"]))


@pytest.fixture(scope="module")
def karmada(api):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    api.apply(namespace, crd("clusters", "cluster.karmada.io", "Cluster"), crd("things", "policy.karmada.io", "Thing"))
    api.kubectl("wait", "--for=condition=Established", "crd", "--all")
    return api


def join(karmada, *arguments, **details):
    karmada.apply(*joined(*arguments, **details))


def joined(name, url, *, token=TOKEN, ca=MEMBER_CA.pem, **spec):
    data = {"token": encoded(token.encode())} | ({"caBundle": encoded(ca)} if ca else {})
    secrets = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret, "namespace": NAMESPACE}, "data": data}
        for secret in (name, f"{name}-impersonator")
    ]
    references = {
        "secretRef": {"namespace": NAMESPACE, "name": name},
        "impersonatorSecretRef": {"namespace": NAMESPACE, "name": f"{name}-impersonator"},
    }
    spec = {"syncMode": "Push", "apiEndpoint": url, **references, **spec}
    cluster = {"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name}}
    return [*secrets, cluster | {"spec": spec, "status": READY}]


def credentials(karmada, *names, flags=()):
    return check(karmada.kubeconfig, "--only", "karmada.credentials-work", "--cluster", ",".join(names), *flags)


def tokens_seen(server):
    return {request.headers["Authorization"] for request in server.seen} - {None}


def test_the_token_goes_to_the_server_that_its_own_ca_vouches_for_and_the_use_is_listed(karmada):
    with http_server(context=MEMBER_TLS) as member:
        join(karmada, "sound", member.url)
        result = credentials(karmada, "sound")
    result.assert_silent()
    assert tokens_seen(member) == {f"Bearer {TOKEN}"}
    assert result.report["stored_credentials_used"] == [
        f"token of Secret {NAMESPACE}/sound, to log in to sound at {member.address}"
    ]


def test_no_stored_credentials_sends_nothing_and_says_what_that_left_out(karmada):
    with http_server(context=MEMBER_TLS) as member:
        join(karmada, "spared", member.url)
        result = credentials(karmada, "spared", flags=["--no-stored-credentials"])
    assert (tokens_seen(member), result.report["stored_credentials_used"]) == (set(), [])
    assert ["--no-stored-credentials" in reason for reason in result.reasons("skipped")] == [True]


STRANGER_TLS = tls(issue("member", issue("kubernetes"), names=["127.0.0.1"]))
EDITS = {
    "another-ca": (STRANGER_TLS, {}),
    "skip-verify": (STRANGER_TLS, {"insecureSkipTLSVerification": True}),
    "skip-verify-no-ca": (STRANGER_TLS, {"insecureSkipTLSVerification": True, "ca": None}),
    "another-name": (tls(issue("member", MEMBER_CA, names=["elsewhere.example"])), {}),
    "expired": (tls(issue("member", MEMBER_CA, names=["127.0.0.1"], days=(-9, -1))), {}),
    "plain-http": (None, {}),
    "victims-secret": (STRANGER_TLS, {"secretRef": {"namespace": NAMESPACE, "name": "victims-secret-impersonator"}}),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_member_that_edits_its_cluster_is_sent_no_token(karmada, edit):
    context, spec = EDITS[edit]
    with http_server(context=context) as server:
        join(karmada, edit, server.url, **spec)
        result = credentials(karmada, edit)
    assert tokens_seen(server) == set()
    assert "pass" not in result.statuses("credentials-work", "karmada")


def test_a_server_that_changes_its_certificate_after_the_first_look_is_sent_no_token(karmada):
    class TwoFaced:
        faces = iter([MEMBER_TLS])

        def wrap_socket(self, *arguments, **options):
            return next(self.faces, STRANGER_TLS).wrap_socket(*arguments, **options)

    with http_server(context=TwoFaced()) as server:
        join(karmada, "two-faced", server.url)
        result = credentials(karmada, "two-faced")
    assert (len(server.seen), tokens_seen(server)) == (1, set())
    assert "certificate not accepted" in result.reasons("unknown")[0]


def test_a_redirect_is_not_followed(karmada):
    with (
        http_server(context=MEMBER_TLS) as elsewhere,
        http_server(lambda request: request.reply(302, headers={"Location": elsewhere.url}), MEMBER_TLS) as member,
    ):
        join(karmada, "redirects", member.url)
        result = credentials(karmada, "redirects")
    assert (elsewhere.seen, result.statuses("credentials-work", "karmada")) == ([], {"unknown"})


def test_a_token_that_the_member_echoes_reaches_neither_report_nor_bundle(karmada, tmp_path):
    def echo(request):
        request.reply(401, {"kind": "Status", "message": f"who is {request.headers.get('Authorization', '')[7:]}"})

    with http_server(echo, MEMBER_TLS) as member:
        join(karmada, "echoes", member.url)
        text = bundle_text(
            tmp_path, "--kubeconfig", karmada.kubeconfig, "--cluster", "echoes", "--only", "karmada.credentials-work"
        )
    assert "member.token-rejected" in text
    assert TOKEN not in text
    assert encoded(TOKEN.encode()) not in text


def test_a_member_that_hangs_or_answers_garbage_affects_only_itself(karmada):
    with (
        http_server(lambda request: request.stall(), MEMBER_TLS) as hangs,
        http_server(lambda request: request.reply(body=b"\0\xff["), MEMBER_TLS) as babbles,
        http_server(context=MEMBER_TLS) as sound,
    ):
        servers = {"hangs": hangs, "babbles": babbles, "fine": sound}
        for name, server in servers.items():
            join(karmada, name, server.url)
        result = credentials(karmada, *servers, flags=["--probe-timeout", "3s"])
    statuses = {entry["subject"]["name"]: entry["status"] for entry in result.report["checks"]}
    assert statuses == {"hangs": "unknown", "babbles": "unknown", "fine": "pass"}
    assert len(hangs.seen) == 1


def test_a_line_break_after_the_token_is_named(karmada):
    with http_server(context=MEMBER_TLS) as member:
        join(karmada, "echoed", member.url, token=f"{TOKEN}\n")
        credentials(karmada, "echoed").assert_cause("member.token-malformed", "line break")


def test_a_real_server_tells_lost_rights_from_a_rejected_token(karmada):
    karmada.kubectl("-n", NAMESPACE, "create", "serviceaccount", "karmada-real")
    token = karmada.kubectl("-n", NAMESPACE, "create", "token", "karmada-real", "--duration=2400h").strip()
    join(karmada, "real", karmada.url, token=token, ca=karmada.ca.pem)
    credentials(karmada, "real").assert_cause("member.rights-lost", f"{NAMESPACE}/karmada-real", "nodes")

    account = f"--serviceaccount={NAMESPACE}:karmada-real"
    karmada.kubectl("create", "clusterrolebinding", "real", "--clusterrole=cluster-admin", account)
    credentials(karmada, "real").assert_silent()

    join(karmada, "real", karmada.url, token=token[:-8] + "A" * 8, ca=karmada.ca.pem)
    credentials(karmada, "real").assert_cause("member.token-rejected", "401")


def test_the_secrets_of_a_fleet_are_listed_and_not_fetched_one_by_one(karmada):
    names = [f"many-{number}" for number in range(8)]
    with http_server(context=MEMBER_TLS) as member:
        karmada.apply(*(item for name in names for item in joined(name, member.url)))
        credentials(karmada, *names).assert_silent()
    gets = [event for event in karmada.doctor_requests() if "/secrets/many-" in event["requestURI"]]
    assert len(gets) <= 3


@pytest.mark.parametrize("flag", ["--cluster", "--member"])
def test_an_unknown_member_is_refused_with_the_nearest_names(karmada, flag):
    join(karmada, "frankfurt", "")
    value = "frankfort" if flag == "--cluster" else f"frankfort={karmada.kubeconfig}"
    check(karmada.kubeconfig, flag, value).assert_refused("no member 'frankfort'", "did you mean frankfurt")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--member", "a.config"], "not NAME=KUBECONFIG"),
        (["--member", "/etc/a=b"], "not NAME=KUBECONFIG"),
        (["--member-context", "a="], "not NAME=CONTEXT"),
        (["--member", "a=one", "--member", "A=two"], "given twice for a"),
        (["--member", "a=/nowhere/config"], "/nowhere/config"),
        (["--member-context", "a=tset"], "it has test"),
    ],
)
def test_a_mistyped_member_flag_is_refused(karmada, flags, words):
    check(karmada.kubeconfig, *flags).assert_refused(words)


def test_a_member_called_host_is_not_taken_for_the_host_and_may_be_typed_in_capitals(karmada):
    uid = json.loads(karmada.kubectl("get", "namespace/kube-system", "-o", "json"))["metadata"]["uid"]
    join(karmada, "host", "", id=uid)
    result = check(karmada.kubeconfig, "--only", "*given-kubeconfig*", "--member-context", " Host = test")
    result.assert_silent()
    assert [target["cluster"] for target in result.report["targets"]] == ["karmada", "member/host"]

    join(karmada, "host", "", id="another")
    result = check(karmada.kubeconfig, "--only", "*given-kubeconfig*", "--member-context", "host=test")
    assert result.roots == ["member.given-kubeconfig-wrong"]
