"""Each kubeconfig is given to real kubectl and to the doctor, and the server must see the same from both."""

import json
import os
import ssl
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support import cli
from tests.support.api_server import certificate_user, encoded, kubeconfig
from tests.support.pki import issue
from tests.support.plugins import issuing, plugin
from tests.support.programs import program
from tests.support.servers import connect_proxy, empty_cluster, http_server, tls
from tests.support.site import TOKEN

BEARER = {"authorization": f"Bearer {TOKEN}"}


class Bench:
    def __init__(self, site, monkeypatch):
        self.site, self.folder, self.monkeypatch, self.logins = site, site.folder, monkeypatch, []
        self.server = site.serve(self.answer, tls(site.leaf(), client_ca=site.ca, client_mode=ssl.CERT_OPTIONAL))
        self.admin = issue("admin", site.ca)
        (self.folder / "cwd").mkdir()
        monkeypatch.chdir(self.folder / "cwd")

    def answer(self, request):
        if request.route.endswith("/apis"):
            headers = {name.lower(): ",".join(request.headers.get_all(name)) for name in request.headers}
            login = {name: value for name, value in headers.items() if name.startswith(("authoriz", "impersonate"))}
            if peer := getattr(request.connection, "getpeercert", dict)():
                login["certificate"] = peer["subject"][0][0][1]
            self.logins.append(login | ({} if request.route == "/apis" else {"path": request.route}))
        request.path = request.path.removeprefix("/prefix")
        empty_cluster(request)

    def config(self, user=None, name="test", **cluster):
        written = json.loads(self.site.kubeconfig(self.server.url, user, **cluster).read_text())
        return kubeconfig(written["clusters"][0]["cluster"], written["users"][0]["user"], name)

    def run(self, files):
        paths = [self.folder / f"{number}/config" for number in range(len(files))]
        for path, content in zip(paths, files, strict=True):
            path.parent.mkdir(exist_ok=True)
            if content is not None:
                path.write_bytes(content if isinstance(content, bytes) else yaml.safe_dump(content).encode())
        self.monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
        line = [program("kubectl"), "get", "--raw", "/apis"]
        kubectl = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        result = cli.check(None, "--only", "kubernetes.kubeconfig-*", "--only", "kubernetes.credentials-*")
        assert TOKEN not in result.stdout + result.stderr
        return kubectl, result

    def both_send(self, login, *files):
        kubectl, result = self.run(files)
        assert (kubectl.returncode, result.status) == (0, 0), kubectl.stderr + result.stdout + result.stderr
        assert self.logins == [login, login]

    def both_refuse(self, *files):
        kubectl, result = self.run(files)
        assert kubectl.returncode != 0
        assert self.logins == []
        return result


@pytest.fixture
def bench(site, monkeypatch):
    return Bench(site, monkeypatch)


@pytest.mark.parametrize(
    "saved",
    [
        lambda config: b"\xef\xbb\xbf" + yaml.safe_dump(config).replace("\n", "\r\n").encode(),
        lambda config: yaml.safe_dump(config).encode("utf-16"),
        lambda config: json.dumps(config, indent="\t").encode(),
        lambda config: (yaml.safe_dump(config) + "---\ncurrent-context: other\n").encode(),
        lambda config: yaml.safe_dump(config).replace(": test", ": 2024-01-02").encode(),
        lambda config: yaml.safe_dump(config | {"preferences": None, "extensions": None}).encode(),
    ],
    ids=["bom-crlf", "utf-16", "tabbed-json", "second-document", "date-name", "nulls"],
)
def test_a_file_as_people_save_it(bench, saved):
    bench.both_send(BEARER, saved(bench.config()))


def test_anchors_and_merge_keys(bench):
    users = f"users:\n- {{name: base, user: &login {{token: {TOKEN}}}}}\n- {{name: test, user: {{<<: *login}}}}\n"
    config = {key: value for key, value in bench.config().items() if key != "users"}
    bench.both_send(BEARER, (yaml.safe_dump(config) + users).encode())


def test_a_server_without_a_scheme_is_plain_http(bench):
    bench.server = bench.site.start(http_server(bench.answer))
    bench.both_send({}, bench.config(server=bench.server.address))


def test_the_first_file_wins_and_missing_or_empty_ones_are_passed_over(bench):
    other = {"token": "another"}
    bench.both_send(BEARER, None, b"", bench.config(), bench.config(other), bench.config(other, "second"))


def test_paths_are_relative_to_the_file_that_defines_the_entry(bench):
    for number, pair in enumerate([bench.site.ca, bench.admin]):
        (bench.folder / str(number)).mkdir()
        pair.write(bench.folder / str(number), "own")
    user = {"client-certificate": "own.crt", "client-key": "own.key"}
    config = bench.config(user, certificate_authority_data="", certificate_authority="own.crt")
    bench.both_send({"certificate": "admin"}, config | {"users": []}, {"users": config["users"]})


@pytest.mark.parametrize("inline", ["", "stale"])
def test_a_token_file_is_trimmed_and_wins(bench, inline):
    (bench.folder / "token").write_text(f"{TOKEN}\r\n")
    bench.both_send(BEARER, bench.config({"tokenFile": "../token", "token": inline}))


def test_basic_login(bench):
    bench.both_send({"authorization": f"Basic {encoded(b'me:pw')}"}, bench.config({"username": "me", "password": "pw"}))


def test_impersonation(bench):
    user = {"token": TOKEN, "as": "jo", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
    sent = {"user": "jo", "uid": "7", "group": "a,b", "extra-x%2fy": "z"}
    bench.both_send(BEARER | {f"impersonate-{name}": value for name, value in sent.items()}, bench.config(user))


def test_plain_http_gets_impersonation_but_no_credential(bench):
    bench.server = bench.site.start(http_server(bench.answer))
    bench.both_send({"impersonate-user": "jo"}, bench.config({"token": TOKEN, "as": "jo"}))


def test_tls_server_name(bench):
    bench.server = bench.site.serve(bench.answer, tls(bench.site.leaf(["api.test"])))
    bench.both_send(BEARER, bench.config(tls_server_name="api.test"))


def test_insecure(bench):
    bench.both_send(BEARER, bench.config(certificate_authority_data="", insecure_skip_tls_verify=True))


def test_a_path_prefix(bench):
    bench.both_send(BEARER | {"path": "/prefix/apis"}, bench.config(server=f"{bench.server.url}/prefix/"))


def test_proxy_url_overrules_no_proxy(bench, monkeypatch):
    proxy = bench.site.start(connect_proxy())
    monkeypatch.setenv("NO_PROXY", "*")
    bench.both_send(BEARER, bench.config(proxy_url=f"http://{proxy.address}"))
    assert len(proxy.seen) == len({request.client_address for request in bench.server.seen})


def test_loopback_bypasses_the_proxy_of_the_environment(bench, monkeypatch):
    proxy = bench.site.start(connect_proxy())
    monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
    bench.both_send(BEARER, bench.config())
    assert proxy.seen == []


def test_a_plugin_that_returns_a_token_and_a_certificate(bench):
    script = issuing(
        token=TOKEN, clientCertificateData=bench.admin.pem.decode(), clientKeyData=bench.admin.key_pem.decode()
    )
    bench.both_send(BEARER | {"certificate": "admin"}, bench.config(plugin(bench.folder, script)))


def test_a_static_certificate_wins_over_a_plugin(bench):
    user = plugin(bench.folder, issuing(token=TOKEN)) | certificate_user(bench.admin)
    bench.both_send({"certificate": "admin"}, bench.config(user))


def test_a_plugin_gets_the_same_folder_arguments_and_cluster(bench):
    script = f'echo "$1 $SET" >> calls; echo "$KUBERNETES_EXEC_INFO" >> info; {issuing(token=TOKEN)}'
    user = plugin(bench.folder, script, args=["a b"], env=[{"name": "SET", "value": "c"}], provideClusterInfo=True)
    user["exec"]["command"] = "../plugin"
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "fleet"}}
    bench.both_send(BEARER, bench.config(user, extensions=[extension]))
    assert Path("calls").read_text() == "a b c\n" * 2
    from_kubectl, from_doctor = (json.loads(line) for line in Path("info").read_text().split("\n") if line)
    assert from_kubectl == from_doctor


@pytest.mark.parametrize(
    ("script", "settings", "code", "words"),
    [
        ("echo 'log in first' >&2; exit 3", {}, "plugin-failed", "status 3: log in first"),
        ("", {"command": "absent-plugin", "installHint": "Get it\nhere"}, "plugin-failed", "Get it here"),
        (issuing(token=TOKEN), {"interactiveMode": "Always"}, "plugin-failed", "needs a terminal"),
        (f"echo {TOKEN}", {}, "plugin-failed", "did not print an ExecCredential"),
        (issuing(), {}, "plugin-failed", "neither a token nor"),
        (issuing(token=f"{TOKEN}\nx"), {}, "plugin-failed", "line break"),
        (issuing(token=TOKEN), {"apiVersion": "client.authentication.k8s.io/v1beta1"}, "plugin-failed", "asks for"),
        (issuing(token=TOKEN), {"apiVersion": "client.authentication.k8s.io/v1alpha1"}, "invalid", "v1alpha1"),
        (issuing(token=TOKEN), {"interactiveMode": None}, "invalid", "interactiveMode"),
        ("", {"command": ""}, "invalid", "exec.command"),
    ],
)
def test_a_failing_plugin_never_means_an_anonymous_request(bench, script, settings, code, words):
    bench.both_refuse(bench.config(plugin(bench.folder, script, **settings))).assert_cause(f"kubeconfig.{code}", words)


@pytest.mark.parametrize(
    ("user", "cluster", "words"),
    [
        (None, {"insecure_skip_tls_verify": True}, "together with insecure-skip-tls-verify"),
        (None, {"certificate_authority": "../site-ca.crt"}, "both as a file and as data"),
        (None, {"certificate_authority_data": "not base64!"}, "is not base64"),
        (None, {"certificate_authority_data": encoded(b"text")}, "holds no PEM certificate"),
        (None, {"tls_server_name": "https://api.test"}, "tls-server-name"),
        ({"token": TOKEN, "username": "me", "password": "pw"}, {}, "together with a username"),
        ({"token": TOKEN, "as-groups": ["a"]}, {}, "as-groups"),
        ({"token": TOKEN, "as": "jo\nX: y"}, {}, "line break"),
        ({"token": f"{TOKEN}\nx"}, {}, "line break"),
        ({"auth-provider": {"name": "gcp"}}, {}, "exec plugin"),
    ],
)
def test_settings_that_cannot_work(bench, user, cluster, words):
    bench.site.ca.write(bench.folder, "site-ca")
    bench.both_refuse(bench.config(user, **cluster)).assert_cause("kubeconfig.invalid", words)


def test_an_undefined_user(bench):
    bench.both_refuse(bench.config() | {"users": []}).assert_cause("kubeconfig.entry-missing", "names user 'test'")


def test_a_name_that_is_defined_twice(bench):
    config = bench.config()
    bench.both_refuse(config | {"users": config["users"] * 2}).assert_refused(
        "0/config", "user 'test' is defined twice"
    )
