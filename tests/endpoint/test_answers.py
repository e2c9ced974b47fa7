import pytest

from tests.support import cli
from tests.support.api_server import certificate_user
from tests.support.pki import issue
from tests.support.servers import empty_cluster, http_server, tls
from tests.support.site import TOKEN

PAGE = {"Content-Type": "text/html"}
DAY = 86400


def not_ready(request):
    if request.route != "/readyz":
        return empty_cluster(request)
    return request.reply(500, "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed\n")


@pytest.mark.parametrize("status", [200, 401, 403, 404])
def test_a_login_page_is_no_api_server_but_a_fine_endpoint(site, status):
    url = site.serve(lambda request: request.reply(status, "<html>Sign in</html>", PAGE)).url
    site.check(url).assert_cause("endpoint.not-an-api-server", "an HTML page")
    result = site.endpoint(url)
    result.assert_silent()
    assert result.statuses("endpoint-ready") == {"skipped"}


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_never_followed(site, status):
    elsewhere = site.serve()
    url = site.serve(lambda request: request.reply(status, "", {"Location": f"{elsewhere.url}/in?code=Canary"})).url
    result = site.check(url)
    result.assert_cause("endpoint.not-an-api-server", f"redirect to {elsewhere.url}/in")
    site.endpoint(url).assert_silent()
    assert elsewhere.seen == []
    assert "Canary" not in result.stdout


@pytest.mark.parametrize("command", ["endpoint", "check"])
@pytest.mark.parametrize("status", [500, 502, 503])
def test_a_gateway_with_nothing_behind_it(site, command, status):
    url = site.serve(lambda request: request.reply(status, "no healthy upstream")).url
    getattr(site, command)(url).assert_cause("endpoint.http-error", f"HTTP {status}", "no healthy upstream")


def test_an_error_of_the_api_server_itself_is_unknown(site):
    result = site.check(site.serve(lambda request: request.reply(500, {"kind": "Status", "message": "boom"})).url)
    assert (result.status, result.findings, result.statuses("endpoint-http")) == (3, [], {"unknown"})


def test_a_server_that_repeats_the_token_does_not_get_it_printed(site):
    url = site.serve(lambda request: request.reply(502, f"no route for {TOKEN}")).url
    site.check(url).assert_cause("endpoint.http-error", "no route for <redacted>")


@pytest.mark.parametrize("command", ["endpoint", "check"])
def test_not_ready(site, command):
    getattr(site, command)(site.serve(not_ready).url).assert_cause("endpoint.not-ready", "etcd failed")


def test_a_real_api_server(api, tmp_path):
    ca_file = api.ca.write(tmp_path, "ca")[0]
    result = cli.endpoint(api.url.removeprefix("https://"), "--ca-file", ca_file)
    result.assert_silent()
    assert result.statuses("endpoint-ready") == {"pass"}
    cli.endpoint(api.url).assert_cause("certificate.untrusted", "--ca-file")

    plain = api.url.replace("https", "http")
    cli.endpoint(plain).assert_cause("endpoint.http-error", "wants https")
    result = cli.check(api.write_kubeconfig(tmp_path / "config", {"server": plain}))
    result.assert_cause("endpoint.not-an-api-server", "wants https")
    result = cli.check(api.write_kubeconfig(tmp_path / "config", {"server": f"{api.url}/wrong/prefix"}))
    result.assert_cause("endpoint.not-an-api-server")


@pytest.mark.parametrize(("skew", "words"), [(630, "10 minutes ahead of"), (-630, "10 minutes behind")])
def test_clock_skew_is_a_warning(site, skew, words):
    url = site.serve(skew=skew).url
    assert site.endpoint(url).status == 0
    site.check(url, "--fail-on", "warn").assert_cause("endpoint.clock-skew", words)


def test_a_small_skew_is_silent(site):
    site.endpoint(site.serve(skew=40).url).assert_silent()


@pytest.mark.parametrize(("days", "skew"), [((2, 300), 3 * DAY), ((-300, -2), -3 * DAY)])
def test_a_wrong_clock_explains_a_certificate_that_seems_out_of_date(site, days, skew):
    result = site.endpoint(site.serve(context=tls(site.leaf(days=days)), skew=skew).url)
    result.assert_cause("endpoint.clock-skew")
    assert len(result.findings) == 2


def test_a_wrong_clock_here_does_not_make_the_client_certificate_a_second_cause(site):
    url = site.serve(context=tls(site.leaf(days=(2, 300))), skew=3 * DAY).url
    site.check(url, user=certificate_user(issue("admin", site.ca, days=(2, 300)))).assert_cause("endpoint.clock-skew")


def test_a_wrong_clock_does_not_explain_a_certificate_that_expired_by_both(site):
    result = site.endpoint(site.serve(context=tls(site.leaf(days=(-300, -2))), skew=600).url)
    assert result.roots == ["certificate.expired", "endpoint.clock-skew"]


def test_a_stall_after_tls_is_unknown(site):
    url = site.serve(lambda request: request.stall()).url
    result = site.endpoint(url, "--probe-timeout", "1.5")
    assert (result.status, result.findings, result.report["complete"]) == (3, [], False)
    assert (result.statuses("endpoint-tls"), result.statuses("endpoint-http")) == ({"pass"}, {"unknown"})
    assert site.endpoint(url, "--timeout", "0.3", "--allow-unknown").status == 0


def test_a_path_and_query_are_sent_and_the_query_is_not_shown(site):
    server = site.start(http_server(lambda request: request.reply(503)))
    result = cli.endpoint(f" HTTP://{server.address}/hook?k=Canary#top ")
    result.assert_cause("endpoint.http-error")
    assert {request.path for request in server.seen} == {"/hook?k=Canary"}
    assert "Canary" not in result.stdout


@pytest.mark.parametrize(
    "url",
    [
        *("", "https://", "ftp://api.test", "https://api.test:port", "https://api.test:99999", "https://[::1"),
        *("https://api..test", "https://a b", "https://api.test/\n/x", "https://me:Canary@api.test"),
        *("me:Canary@api.test:port", "https://me:Can/ary@api.test", "ftp://api.test/?k=Canary"),
    ],
)
def test_a_malformed_url_is_refused(url):
    result = cli.endpoint(url)
    result.assert_refused("URL")
    assert "Can" not in result.stderr


def test_an_unusable_ca_file_is_refused(site, tmp_path):
    (tmp_path / "key").write_bytes(site.ca.key_pem)
    (tmp_path / "cut").write_bytes(site.ca.pem[:200] + site.ca.pem[-40:])
    (tmp_path / "huge").write_bytes(bytes(9 << 20))
    causes = {"key": "no PEM", "cut": "no PEM", "huge": "limit of 8 MiB", "absent": "No such file", ".": "directory"}
    for name, cause in causes.items():
        cli.endpoint("127.0.0.1:1", "--ca-file", tmp_path / name).assert_refused(str(tmp_path / name), cause)


@pytest.mark.parametrize(
    "saved",
    [
        lambda pem: b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"),
        lambda pem: "# Café's CA\n\n".encode() + pem.strip(),
        lambda pem: b"-----BEGIN CERTIFICATE-----\nZGFtYWdlZA==\n-----END CERTIFICATE-----\n" + pem,
    ],
)
def test_a_ca_file_as_people_save_it(site, tmp_path, saved):
    (tmp_path / "saved.crt").write_bytes(saved(site.ca.pem))
    cli.endpoint(site.serve().url, "--ca-file", tmp_path / "saved.crt").assert_silent()
