import json
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctor import BadInput
from doctor.evidence.kubeconfig_format import parse_kubeconfig
from doctor.live import kubeconfig_files
from tests.support import cli
from tests.support.api_server import encoded
from tests.support.pki import issue
from tests.support.programs import program
from tests.support.site import TOKEN

USER = f"users:\n- name: me\n  user:\n    token: {TOKEN}\n"
ALIASES = "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(40))
MALFORMED = {
    "not valid YAML at line 4": USER.replace(TOKEN, f"{TOKEN}: x"),
    "allows no tab": USER.replace("    token", "\ttoken"),
    "remove the ``` lines": f"```yaml\n{USER}```\n",
    "replace the no-break space": f"apiVersion:\xa0v1\n{USER}",
    "not valid YAML at line 4, column 12": USER.replace(TOKEN, f"*{TOKEN}"),
    "does not fit its tag": USER.replace(TOKEN, f"!!bool {TOKEN}"),
    "users[0].user.token": USER.replace(TOKEN, f"[{TOKEN}]"),
    "no cluster and no context": USER,
    "not a kubeconfig": TOKEN,
    "its kind is not Config": f"kind: Secret\ndata: {{token: {TOKEN}}}",
    "not text": USER.replace(TOKEN, f'"{TOKEN}\\ud800"'),
    "not text in UTF-8": f"{USER}\0\1",
    "nested too deeply": "[" * 100_000,
    "expands to more than": ALIASES,
    "Expected object, got array": "users: &self [*self]",
    "200,000 YAML lines": "- a\n" * 1_000_000,
    "limit of 8 MiB": "#" * (9 << 20),
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_a_malformed_kubeconfig_is_refused_without_its_text(tmp_path, cause):
    (tmp_path / "config").write_text(MALFORMED[cause])
    result = cli.check(tmp_path / "config")
    result.assert_refused(str(tmp_path / "config"), cause)
    assert TOKEN not in result.stderr


@given(
    st.lists(st.tuples(st.integers(0, len(USER) - len(TOKEN)), st.sampled_from("\t\n :-[{*&!%\"'|>?#\0")), max_size=4)
)
def test_no_slip_of_the_finger_gives_a_traceback_or_the_token(slips):
    text = USER
    for position, character in slips:
        text = text[:position] + character + text[position:]
    try:
        outcome = parse_kubeconfig(text.encode()).kind
    except BadInput as error:
        outcome = str(error)
    assert TOKEN[4:] not in outcome
    assert "\n" not in outcome


def test_a_kubeconfig_or_context_that_is_not_there(site, tmp_path):
    cli.check(tmp_path / "absent").assert_refused("absent: No such file")
    cli.check(tmp_path).assert_refused("Is a directory")
    cli.check(None).assert_refused("no kubeconfig in ~/.kube/config")
    cli.check(site.kubeconfig("127.0.0.1:1"), "--context", "tset").assert_refused("no context 'tset'; it has test")


def test_a_missing_file_in_the_list_is_a_remark(site, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", f"{site.folder}/absent{os.pathsep}{site.kubeconfig(site.serve().url)}")
    result = cli.check(None)
    assert ([(f["code"], f["severity"]) for f in result.findings], result.status) == (
        [("kubeconfig.file-missing", "info")],
        0,
    )


def test_a_kubeconfig_copied_without_its_files_is_one_cause(site):
    url, user = site.serve().url, {"client-certificate": "me.crt", "client-key": "me.key"}
    settings = {"user": user, "certificate_authority_data": "", "certificate_authority": "site-ca.crt"}
    site.check(url, **settings).assert_cause("kubeconfig.file-missing", "site-ca.crt", "me.crt", "me.key")
    site.ca.write(site.folder, "site-ca")
    issue("me", site.ca).write(site.folder, "me")
    site.check(url, **settings).assert_silent()


@pytest.mark.parametrize("field", ["tokenFile", "client-key"])
@pytest.mark.parametrize("pasted", [TOKEN, "abc123.0123456789abcdef", encoded(issue("me").key_pem)], ids=len)
def test_a_credential_pasted_in_place_of_its_path_is_not_repeated(site, field, pasted):
    result = site.check(site.serve().url, user={field: pasted})
    result.assert_cause("kubeconfig.file-missing", "looks like data")
    assert pasted[-16:] not in result.stdout


@pytest.mark.parametrize("server", ["", "ftp://api.test", f"https://me:{TOKEN}@api.test:port", f"me:{TOKEN}@"])
def test_an_unusable_server(site, tmp_path, server):
    site.check(server).assert_cause("kubeconfig.invalid", "server")
    assert TOKEN not in cli.bundle_text(tmp_path, "--kubeconfig", tmp_path / "site.config")


@pytest.mark.parametrize("broken", ["current-context", "cluster", "user"])
def test_the_printed_fix_cures_a_misspelt_name(site, broken):
    path = site.kubeconfig(site.serve().url)
    config = json.loads(path.read_text())
    (config if broken == "current-context" else config["contexts"][0]["context"])[broken] = "tset"
    path.write_text(json.dumps(config))
    [command] = cli.check(path).assert_cause("kubeconfig.entry-missing", "'tset'")["fix"]["commands"]
    subprocess.run(command, shell=True, check=True, env={"PATH": os.path.dirname(program("kubectl"))})
    cli.check(path).assert_silent()


def test_in_cluster_login_applies_only_without_a_kubeconfig(site, monkeypatch):
    server, other = site.serve(host="::1"), site.serve()
    site.ca.write(site.folder, "ca")
    (site.folder / "token").write_text(TOKEN)
    monkeypatch.setattr(kubeconfig_files, "SERVICE_ACCOUNT", site.folder)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    site.check(other.url).assert_silent()
    assert server.seen == []
    cli.check(None).assert_silent()
    assert {r.headers["Authorization"] for r in server.seen if r.route == "/apis"} == {f"Bearer {TOKEN}"}
