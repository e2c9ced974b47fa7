"""Edited recordings of the lab."""

from datetime import timedelta

import pytest

from doctor import HOST, MAIN
from doctor.kube.types import Lease, Secret
from tests.support.fleet import Fleet

DAY = 86400
WEBHOOK = ("karmada-webhook-cert", "tls.crt")


@pytest.fixture
def fleet():
    return Fleet()


@pytest.mark.parametrize(
    ("field", "seconds_ago", "code"),
    [
        ("not_after", 60, "certificate.expired"),
        ("not_after", -29 * DAY, "certificate.expiring"),
        ("not_after", -31 * DAY, None),
        ("not_before", -3600, "certificate.not-yet-valid"),
        ("not_before", -5, None),
    ],
)
def test_dates(fleet, field, seconds_ago, code):
    fleet.change_certificate(*WEBHOOK, **{field: fleet.ago(seconds_ago)})
    assert fleet.roots() == ([f"{code} Secret/karmada-webhook-cert"] if code else [])


def test_an_expired_entry_that_no_flag_names_is_no_fault(fleet):
    fleet.change_certificate("karmada-cert", "etcd-server.crt", not_after=fleet.ago(DAY))
    assert fleet.roots() == []


def test_a_short_lived_certificate_that_cert_manager_renews_is_no_warning(fleet):
    fleet.change_certificate(*WEBHOOK, not_before=fleet.ago(DAY), not_after=fleet.ago(-DAY))
    with fleet.edit(HOST, Secret, WEBHOOK[0]) as secret:
        secret["metadata"]["annotations"] = {"cert-manager.io/certificate-name": "webhook"}
    assert fleet.roots() == []


@pytest.mark.parametrize(
    ("name", "is_missing"),
    [
        ("karmada-webhook.karmada-system.svc.cluster.local", True),
        ("*.svc", True),
        ("*.karmada-system.svc", False),
        ("Karmada-Webhook.karmada-system.svc", False),
    ],
)
def test_the_name_that_the_api_server_dials_must_be_covered(fleet, name, is_missing):
    fleet.change_certificate(*WEBHOOK, dns_names=[name])
    assert fleet.roots() == (["certificate.name-missing Secret/karmada-webhook-cert"] if is_missing else [])


def test_the_reissue_keeps_the_old_names_and_takes_none_that_could_add_an_extension(fleet):
    fleet.change_certificate(*WEBHOOK, dns_names=["old.example", "x\nbasicConstraints=CA:TRUE"], ip_addresses=["::1"])
    script = "\n".join(fleet.findings("certificate.name-missing")[0].fix.commands)

    assert "subjectAltName=DNS:old.example,IP:::1,DNS:karmada-webhook.karmada-system.svc" in script
    assert "CA:TRUE" not in script


@pytest.mark.parametrize(
    ("secret", "key"),
    [("karmada-cert", "etcd-ca.crt"), ("etcd-cert", "etcd-ca.crt"), ("karmada-cert", "front-proxy-ca.crt")],
)
def test_a_reinstalled_ca_with_the_same_subject_is_blamed_where_it_is_held(fleet, secret, key):
    fleet.replace_with_stranger(secret, key)
    [root] = fleet.roots()
    assert root.endswith(f" Secret/{secret}")
    assert key.startswith("front") or root.startswith("certificate.ca-mismatch")


def test_a_client_certificate_needs_the_client_usage(fleet):
    fleet.change_certificate("karmada-cert", "etcd-client.crt", usages=["serverAuth"])
    assert fleet.roots() == ["certificate.client-untrusted Secret/karmada-cert"]


@pytest.mark.parametrize(
    ("names", "roots"),
    [
        ("other", ["certificate.client-untrusted Deployment/karmada-apiserver"]),
        ("other,front-proxy-client", []),
        (None, []),
    ],
)
def test_the_front_proxy_name_must_be_allowed(fleet, names, roots):
    fleet.set_flag("karmada-apiserver", "requestheader-allowed-names", names)
    assert fleet.roots() == roots


def test_an_entry_that_holds_no_certificate(fleet):
    with fleet.entry(*WEBHOOK) as content:
        del content["certificates"]
    fleet.crash("karmada-webhook", "tls: failed to find any PEM data in certificate input")
    assert fleet.roots() == ["certificate.unreadable Secret/karmada-webhook-cert"]


def test_a_key_of_another_certificate_is_put_right_from_a_copy(fleet):
    with fleet.entry("karmada-webhook-cert", "tls.key") as content:
        content["private_key"] = "0" * 64
    assert fleet.roots() == ["certificate.key-mismatch Secret/karmada-webhook-cert"]
    assert "karmada.key in Secret karmada-system/karmada-cert" in fleet.findings("certificate.key-mismatch")[0].fix.text


def test_certificates_are_judged_while_the_api_is_down():
    fleet = Fleet("etcd-not-running")
    fleet.change_certificate("karmada-cert", "apiserver.crt", not_after=fleet.ago(-DAY))
    assert fleet.roots() == ["certificate.expiring Secret/karmada-cert", "pod.zero-replicas StatefulSet/etcd"]


@pytest.mark.parametrize(
    ("subject", "roots"),
    [({}, ["certificate.not-reloaded Deployment/karmada-apiserver"]), ({"subject": "CN=lb", "public_key": "1"}, [])],
)
def test_a_load_balancers_own_certificate_is_not_taken_for_a_stale_one(fleet, subject, roots):
    fleet.change_certificate("karmada-cert", "apiserver.crt", **subject)
    with fleet.entry("karmada-cert", "apiserver.key") as content:
        content["private_key"] = subject.get("public_key", content["private_key"])
    assert fleet.roots() == roots


def test_the_view_lists_each_certificate_with_the_names_that_it_lacks(fleet):
    fleet.change_certificate(*WEBHOOK, dns_names=["other"])
    [view] = [view for view in fleet.run().views if view.name == "certificates"]
    [row] = [row for row in view.rows if row.key.startswith("tls.crt")]
    assert row.cells["Needed"].text == "karmada-webhook.karmada-system.svc (missing)"


@pytest.mark.parametrize(("days", "code"), [(350, "certificate.expiring"), (366, "certificate.expired")])
def test_the_certificates_of_one_install_run_out_as_one_cause_with_one_fix(fleet, days, code):
    fleet.recording.observed_at += timedelta(days=days)
    for lease in fleet.objects(MAIN, Lease):
        lease["spec"]["renewTime"] = fleet.ago(1)
        fleet.put(MAIN, Lease, lease)

    report = fleet.run(only=["kubernetes.*"])
    [root] = [finding for finding in report.root_causes if finding.subject.kind == "Secret"]
    assert root.code == code
    assert sum("openssl x509 -req" in line for line in root.fix.commands) == 5
    restarts = [line for line in root.fix.commands if " delete pod " in line]
    assert len(restarts) == len(set(restarts)) > 0
    assert root.fix.commands.index(restarts[0]) > max(
        i for i, line in enumerate(root.fix.commands) if "openssl" in line
    )
