"""Anonymizing hides names and addresses, and keeps what a diagnosis rests on."""

import json
import re
from ipaddress import ip_address, ip_network

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctor import MAIN, Handshake, PodLog, Route
from doctor.bundle.anonymize import rewrite
from doctor.bundle.anonymize.addresses import Addresses
from doctor.bundle.anonymize.comparison import diagnosis
from doctor.bundle.anonymize.rewrite import anonymize
from doctor.bundle.read import read_bundle
from doctor.bundle.write import write_bundle
from doctor.cli.saved_reports import read_report
from doctor.engine.plugins import load_catalog
from doctor.evidence.descriptions import Certificate
from doctor.evidence.questions import Served
from doctor.evidence.target import Address, Target
from doctor.karmada.types.clusters import Cluster
from doctor.kube.types import Node
from doctor.model.errors import nearest
from doctor.testing import Replay, root_causes
from fixtures.faults import all_scenarios
from tests.support.bundles import FORMATS, RECORDED, RECORDINGS, diagnosed, invoke, unpack
from tests.support.cli import run
from tests.support.edge import CUT_OFF, NEW, NODE, OLD, Root

KEY = b"seeded"
WHY_RECORDED = sorted(path.name.removesuffix(".tar.gz") for path in RECORDINGS.glob("why/*.tar.gz"))
LAB_NAMES = re.compile(rb"(?<![a-z0-9])(?:member[123]|node1|lab\.invalid|192\.0\.2\.(?:10|2[123]))(?![a-z0-9])", re.I)
LOG = PodLog(Route(MAIN), "ns", "pod", "c")


def all_text(recording):
    objects = [list(items.values()) for items in recording.objects.values()]
    parts = [recording.targets, recording.options, list(recording.entries.values()), recording.stored_credentials_used]
    return msgspec.json.encode([*parts, list(recording.objects), objects])


@pytest.mark.parametrize("name", [*RECORDED, *(f"why/{name}" for name in WHY_RECORDED)])
def test_live_replayed_and_anonymized_runs_give_the_same_codes_and_causes(name):
    path, scenario = RECORDINGS / f"{name}.tar.gz", all_scenarios()[name.removeprefix("why/")]
    original, command = read_bundle(path), "why" if name.startswith("why/") else scenario.command
    anonymized = anonymize(original, key=KEY).recording
    only = load_catalog().commands["access"].only if command == "access" else ()
    live, replayed = read_report(path), diagnosed(original, command, only=only)

    assert diagnosis(diagnosed(anonymized, command, only=only)) == diagnosis(replayed)
    # By today's rules a root of that day may be intent, or have a cause above it.
    assert {finding.id for finding in live.root_causes if finding.severity != "info"} <= {
        finding.id for finding in replayed.findings
    }
    assert len(root_causes(replayed)) <= len(root_causes(live))
    assert {root.code for root in scenario.roots} <= {finding.code for finding in replayed.root_causes}
    assert not LAB_NAMES.findall(all_text(anonymized))


def test_a_helm_release_has_one_pseudonym_in_every_name():
    original = read_bundle(RECORDINGS / "helm-healthy.tar.gz")
    text = all_text(anonymize(original, key=KEY).recording)
    [release] = set(re.findall(rb'"meta.helm.sh/release-name": ?"(\w+)"', text))

    assert b'"prod-webhook"' in all_text(original)
    assert not re.search(rb"\bprod\b", text)
    assert b'"%s-apiserver"' % release in text
    assert b'"%s-webhook"' % release in text


def test_no_file_or_file_name_of_the_archive_holds_a_name(tmp_path):
    sample = tmp_path / "member1.tar.gz"
    sample.write_bytes((FORMATS / "bundle-1.tar.gz").read_bytes())
    result = invoke("bundle", "--from", sample, "--anonymize", "--hide", "Bookworm", "-f", tmp_path / "b.tar.gz")
    before, after = (b"\n".join(n.encode() + d for n, d in unpack(p).items()) for p in (sample, tmp_path / "b.tar.gz"))

    for secret in b"member1", b"node1", b"bookworm", re.search(rb'"fingerprint": "(\w+)"', before)[1]:
        assert (secret in before, secret in after) == (True, False)
    for line in "same codes and causes", "Not recognised", "before you post", "too generic to replace":
        assert line in result.stdout
    assert "anonymized" in read_bundle(tmp_path / "b.tar.gz").label


@pytest.mark.parametrize("version", [OLD, NEW])
@pytest.mark.parametrize("is_damaged", [False, True])
def test_an_edge_node_keeps_its_diagnosis_and_loses_its_name(tmp_path, version, is_damaged):
    node = Root(version, tmp_path / "node")
    node.cache.rename(NODE, NODE.replace("node1", "lisbon"))
    for file in (path for path in node.path.rglob("*") if path.is_file() and not path.is_symlink()):
        file.write_bytes(file.read_bytes().replace(b"node1", b"lisbon"))
    if is_damaged:
        node.cache.write(NODE.replace("node1", "lisbon"), CUT_OFF)
    result = invoke("bundle", "--root", node.path, "--anonymize", "-f", tmp_path / "b.tar.gz")

    assert "same codes and causes" in result.stdout
    assert not re.findall(rb".{40}(?:lisbon|192\.0\.2\.10\b)", b"".join(unpack(tmp_path / "b.tar.gz").values()), re.S)


def test_the_user_is_told_when_the_diagnosis_changed(tmp_path):
    path = tmp_path / "b.tar.gz"
    result = invoke("bundle", "--from", FORMATS / "bundle-1.tar.gz", "--anonymize", "--hide", "v1", "-f", path)
    assert "anonymizing changed the diagnosis: lost" in result.stdout
    assert "changed the diagnosis" in read_bundle(path).flaws[0]


@pytest.mark.parametrize("flags", [["--hide", "acme"], ["--anonymize", "--hide", "a"], ["--anonymize", "--hide", ""]])
def test_a_name_that_would_not_be_hidden_is_refused(tmp_path, flags):
    run("bundle", "--from", FORMATS / "bundle-1.tar.gz", "-f", tmp_path / "b.tar.gz", *flags).assert_refused("--hide")


def fleet_of(*members, log=""):
    recorded = Replay()
    recorded.put(MAIN, Cluster, *({"kind": "Cluster", "metadata": {"name": name}} for name in members))
    recorded.answer(LOG, log)
    return recorded


def anonymized_log(log, *members):
    return anonymize(fleet_of(*members, log=log).recording, key=KEY).recording.recall(LOG)


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("sync karmada-es-berlin-7/web failed", "berlin"),
        (r'{"msg":"a\nfrankfurt\u003e"}', "frankfurt"),
        ("GET /x?labelSelector=name%3Dfrankfurt", "frankfurt"),
        ("Add cache for cluster tokyo2", "tokyo"),
        ("set $FRANKFURT_KUBECONFIG", "FRANKFURT"),
        ("dial tcp: lookup vault.globex.wtf on 10.96.0.10:53", "globex"),
        ("pulling registry.initech.com/shop/web:1", "initech"),
        ("Get https://gateway.hooli:8443/x", "hooli"),
        ("lookup etcd.karmada-system.svc.umbrella.k8s", "umbrella"),
        (r"User \"alice\" cannot list", "alice"),
        ("by bob.builder@wayne.org,", "builder"),
        ("open /home/carol/.kube/config", "carol"),
        (r"open C:\Users\dave\.kube\config", "dave"),
        ("on ip-10-20-30-40.ec2.internal", "10-20-30-40"),
        ("to 52.14.200.7.", "52.14.200.7"),
        (r"x\n52.14.200.7:443", "52.14.200.7"),
        ("[2a01:4f8:c17:b8f::2]:6443", "c17:b8f"),
        ("from 2a01:4f8:c17:b8f::2: refused", "c17:b8f"),
        ("addr:2a01:4f8:c17:b8f::2", "c17:b8f"),
        ("peer ::ffff:52.14.200.7", "52.14.200.7"),
        ("-----BEGIN CERTIFICATE-----\nMIIBszCC\n-----END CERTIFICATE-----", "MIIB"),
        (r"ca: -----BEGIN CERTIFICATE-----\nMIIBszCC", "MIIB"),
    ],
)
def test_names_and_addresses_are_found_in_free_text(line, secret):
    assert secret not in anonymized_log(line, "frankfurt")


@pytest.mark.parametrize(
    "line",
    [
        "2026-12-25T15:16:32.417395058Z I1225 15:16:32.417222 1 controller.go:82] v1.34.3 std::map",
        "lookup karmada-webhook.karmada-system.svc.cluster.local on 127.0.0.1:53 from [::1]:80, 0.0.0.0/0",
        'User "system:serviceaccount:shop:web" cannot get works.work.karmada.io at 169.254.169.254',
        "k8s.io/client-go/tools/cache: frankfurter is not ready: connection refused",
    ],
)
def test_text_that_names_nobody_stays(line):
    assert anonymized_log(line, "frankfurt", "ready") == line


def test_near_misses_stay_near_and_distinct():
    recorded = fleet_of("frankfurt-1", "frankfurt-2", "singapore")
    typed = ["frankfurt-1", "Frankfurt-1", "frankfurt1", "frankfrut-1", "singapor"]
    recorded.put(MAIN, Node, {"metadata": {"name": "n"}, "spec": {"anything": typed}})
    recorded.recording = anonymize(recorded.recording, key=KEY).recording
    members = [member["metadata"]["name"] for member in recorded.objects(MAIN, Cluster)]
    same, *slips = recorded.objects(MAIN, Node)[0]["spec"]["anything"]

    assert not re.search(rb"rankf|ingap", all_text(recorded.recording))
    assert same == members[0]
    assert not {*slips} & {*members}
    assert [nearest(slip, members, 1) for slip in slips] == [[members[0]]] * 3 + [[members[2]]]


@pytest.mark.parametrize("name", ["healthy", RECORDED[0], RECORDED[-1]])
def test_objects_rewritten_as_text_equal_those_that_are_walked(name, monkeypatch):
    original = read_bundle(RECORDINGS / f"{name}.tar.gz")
    as_text = all_text(anonymize(original, key=KEY).recording)
    monkeypatch.setattr(rewrite._Rewriter, "_as_text", lambda *_: None)
    assert json.loads(as_text) == json.loads(all_text(anonymize(original, key=KEY).recording))


@pytest.mark.parametrize("name", ["0a1b2c3d-1111-2222-3333-cafe00001234", "123456789012"])
def test_a_name_with_the_shape_of_a_uid_or_a_version_is_replaced_there_too(name):
    recorded = fleet_of(name)
    recorded.put(MAIN, Node, {"metadata": {"name": "n", "uid": name, "labels": {"owner": name}}})
    assert name.encode() not in all_text(anonymize(recorded.recording, key=KEY).recording)


def test_a_member_named_like_a_field_or_a_phase_changes_neither():
    recorded = fleet_of("pending", "replicas")
    recorded.put(MAIN, Node, {"metadata": {"name": "n"}, "status": {"phase": "Pending", "replicas": 1}})
    recorded.recording = anonymize(recorded.recording, key=KEY).recording
    assert recorded.objects(MAIN, Node)[0]["status"] == {"phase": "Pending", "replicas": 1}
    assert not {member["metadata"]["name"] for member in recorded.objects(MAIN, Cluster)} & {"pending", "replicas"}


@pytest.mark.parametrize(
    ("host", "is_covered"),
    [("gate.eu.acme.com", True), ("a.gate.eu.acme.com", False), ("gate.eu.acne.com", False), ("52.1.2.3", True)],
)
def test_a_certificate_covers_what_it_covered(host, is_covered, tmp_path):
    recorded, subject = Replay(), r"CN=Erin Example,O=Acme\, Widgets"
    now, arn = recorded.recording.observed_at, "arn:aws:eks:eu-west-1:123456789012:cluster/payments"
    leaf = Certificate("a" * 64, "b" * 64, subject, subject, now, now, dns_names=("*.eu.acme.com",))
    leaf = msgspec.structs.replace(leaf, ip_addresses=("52.1.2.3",))
    recorded.recording.targets[MAIN] = Target(cluster=MAIN, server=f"https://{host}", context=arn, user_name="frank")
    recorded.answer(Handshake(Address(host, 443), host, MAIN), Served((leaf,)))
    write_bundle(tmp_path / "b.tar.gz", anonymize(recorded.recording, key=KEY).recording, {})

    recording = read_bundle(tmp_path / "b.tar.gz")
    address = recording.targets[MAIN].address
    assert recording.recall(Handshake(address, address.host, MAIN)).chain[0].covers(address.host) is is_covered
    assert not re.search(rb"(?i)acme|erin|widgets|frank|payments|123456789012|52\.1\.2", all_text(recording))


def test_each_bundle_has_pseudonyms_of_its_own():
    recording = fleet_of("frankfurt", log="frankfurt").recording
    assert len({anonymize(recording).recording.recall(LOG) for _ in range(4)}) > 1


NETWORKS = ["10.0.0.0/8", "172.0.0.0/8", "192.168.0.0/15", "100.0.0.0/8", "0.0.0.0/0", "fc00::/6", "2001::/16", "::/0"]
ADDRESSES = st.sampled_from(NETWORKS).flatmap(lambda network: st.ip_addresses(network=network))


@given(ADDRESSES, st.binary(min_size=1, max_size=4), st.integers(0, 31))
def test_an_address_keeps_its_class_and_its_distance_to_others(address, key, bit):
    addresses, other = Addresses(key), type(address)(int(address) ^ 1 << bit)
    new = addresses.of(address)
    for quality in "version", "is_global", "is_private", "is_loopback", "is_link_local", "is_multicast":
        assert getattr(new, quality) == getattr(address, quality)
    assert (int(new) ^ int(addresses.of(other))).bit_length() == bit + 1


def test_a_network_still_holds_its_addresses():
    network, inside, outside = json.loads(anonymized_log('["10.244.0.0/16", "10.244.3.9", "10.245.3.9"]'))
    assert network != "10.244.0.0/16"
    assert [ip_address(address) in ip_network(network) for address in (inside, outside)] == [True, False]
