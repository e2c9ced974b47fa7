import json

import pytest

from tests.support.cli import run
from tests.support.edge import CAPTURES, CONFIG, CUT_OFF, MAPPER, NEW, NODE, OLD, PODS, captured

ROWS = [(v, row) for v in (OLD, NEW) for row in json.loads((CAPTURES / f"{v}-answers.json").read_text())]
METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
PROTOBUF = "application/vnd.kubernetes.protobuf"
WIDGETS = "/apis/example.com/v1/widgets"


@pytest.mark.parametrize(("version", "row"), ROWS, ids=[f"{version} {row['case']}" for version, row in ROWS])
def test_agrees_with_the_real_hub(version, row, tmp_path):
    cache, damage = captured(row.get("cache", version), tmp_path), dict(row["damage"] or {})
    if damage:
        getattr(cache, damage.pop("op").replace("truncate", "write"))(damage.pop("path"), **damage)

    facts = cache.facts(row["url"], row["user_agent"], row["accept"], hub_version=version if "cache" in row else None)

    assert facts["hub_version"] == version
    assert facts["hub_starts"] == str(row["hub_starts"]).lower()
    assert (facts["status"], facts["items"]) == (str(row["status"] or ""), str(row.get("items", "")))
    assert facts["kind"] == row.get("kind", "")


# From here on the expected answers come from the hub's source, not from a capture.
@pytest.mark.parametrize(
    ("url", "agent", "expected"),
    [
        ("/api/v1/namespaces/default/pods/web", "Kubelet/v1.34.3 (linux/amd64)", (200, None)),
        ("/api/v1/namespaces/default/pods/web/status", "kubelet", (200, None)),
        ("/api/v1/namespaces/default/pods/web/log", "kubelet", (400, None)),
        ("/api/v1/namespaces/default/pods/", "kubelet", (200, 2)),
        ("/api/v1/pods?watch=true", "stranger", (200, None)),
        ("/api/v1/watch/pods", "stranger", (200, None)),
        ("/api/v1/pods?watch=false", "stranger", (400, None)),
        ("/api/v1/pods", "", (400, None)),
        ("/api/v1/pods?labelSelector=a%20b", "kubelet", (400, None)),
        ("/api/v1/pods?limit=many", "kubelet", (400, None)),
        ("/api/v1/pods?limit=1", "kubelet", (200, 3)),
        ("/api/v1/namespaces/shop", "coredns", (200, None)),
        ("/api/v1/namespaces", "coredns", (200, 5)),
        ("/api/v1/nodes/node1", "kubelet", (200, None)),
        ("/api/v1/events", "kubelet", (404, None)),
        ("/apis/example.com/v1/namespaces/default/mice/jerry", "edge-app", (200, None)),
        ("/apis/example.com/v2/widgets", "edge-app", (404, None)),
        ("/apis/example.com/v1", "edge-app", (400, None)),
        ("/apis/discovery.k8s.io/v1", "stranger", (200, None)),
        ("/apis/discovery.k8s.io/v1beta1", "stranger", (404, None)),
    ],
)
@pytest.mark.parametrize("version", [OLD, NEW])
def test_rules_that_both_hubs_share(version, url, agent, expected, tmp_path):
    assert captured(version, tmp_path).ask(url, agent) == expected


@pytest.mark.parametrize(
    ("url", "before", "after"),
    [
        ("/api/v1/services?labelSelector=component%3Dapiserver", (200, 2), (200, 1)),
        ("/api/v1/services?labelSelector=!component,provider%20notin%20(a,b)", (200, 2), (200, 1)),
        ("/api/v1/services?fieldSelector=spec.clusterIP!%3DNone", (200, 2), (200, 2)),
        ("/api/v1/services?fieldSelector=spec.ports%3D1", (200, 2), (400, None)),
        ("/api/v1/namespaces/shop/services", (404, None), (200, 0)),
        ("/api/v1/namespaces/default/services?fieldSelector=metadata.name%3Dweb", (200, 1), (200, 1)),
        ("/api/v1/namespaces/default/services/web", (200, None), (404, None)),
        ("/api/v1/nodes/node2", (404, None), (500, None)),
        ("/apis/authorization.k8s.io/v1/subjectaccessreviews/x", (500, None), (502, None)),
        ("/apis/certificates.k8s.io/v1/certificatesigningrequests", (404, None), (400, None)),
    ],
)
def test_rules_that_changed(url, before, after, old, new):
    assert (old.ask(url), new.ask(url)) == (before, after)


def test_only_built_in_kinds_can_be_written_as_protobuf(cache):
    assert cache.ask("/api/v1/pods", accept=PROTOBUF) == (200, 3)
    assert cache.ask(WIDGETS, "edge-app", PROTOBUF) == (406, None)
    assert cache.ask(WIDGETS, "edge-app", f"{PROTOBUF}, */*") == (200, 3)
    assert cache.ask("/api/v1/pods", accept="application/json;as=Table;g=meta.k8s.io;v=v1") == (406, None)


def test_a_metadata_list_has_its_own_folder_from_v1_6(old, new):
    assert old.ask(WIDGETS, "edge-app", f"{METADATA},application/json") == (200, 3)
    assert new.ask(WIDGETS, "edge-app", f"{METADATA},application/json") == (404, None)
    assert new.ask(WIDGETS, "edge-app", f"{METADATA};q=0.5,application/json") == (200, 3)


def test_a_first_file_with_no_kind_spoils_only_a_built_in_list(cache):
    cache.write(f"{PODS}/default/plain", "{}")
    cache.write("edge-app/widgets.v1.example.com/default/alpha", "{}")
    assert (cache.ask("/api/v1/pods"), cache.ask(WIDGETS, "edge-app")) == ((500, None), (200, 2))


def test_files_are_read_in_the_order_of_their_whole_paths(cache):
    cache.write(f"{PODS}/default-2/zeta", CUT_OFF)
    assert cache.ask("/api/v1/pods") == (500, None)


@pytest.mark.parametrize(
    ("content", "starts"),
    [("null", True), ("{}\r\n", True), ('{"a":null}', True), ("[]", False), (" ", False), ('{"a":1}', False)],
)
def test_the_mapper_is_decoded_as_go_does(content, starts, old):
    old.write(MAPPER, content)
    assert old.ask("/api/v1/pods") == ((200, 3) if starts else (None, None))


@pytest.mark.parametrize(
    ("agents", "status"), [("*", 200), (" x , edge-app ", 200), ("Edge-App", 400), ("edge-*", 400)]
)
def test_cache_agents_match_exactly(agents, status, cache):
    with cache.edit(CONFIG) as config:
        config["data"]["cache_agents"] = agents
    assert cache.ask(WIDGETS, "edge-app/1.0")[0] == status


def test_an_unready_hub_still_serves_cached_discovery(new):
    new.write(MAPPER)
    assert (new.ask("/version"), new.ask("/apis")) == ((200, None), (503, None))


def test_the_node_is_withheld_while_its_autonomy_condition_is_out_of_date(new):
    with new.edit(NODE) as node:
        node["metadata"]["annotations"]["node.beta.openyurt.io/autonomy"] = "true"
    assert new.ask("/api/v1/nodes/node1") == (500, None)


def test_the_command_prints_json_and_exits_0_whatever_the_answer():
    asked = ("--cache-dir", CAPTURES / f"{OLD}-cache.tar.gz", "--user-agent", "edge-app/1.0")
    served, refused = (run("node", "ask", url, *asked, "-o", "json") for url in (WIDGETS, "/api/v1/pods"))

    assert (served.status, refused.status) == (0, 0)
    assert json.loads(served.stdout).items() >= {"status": 200, "items": 3, "hub_starts": True}.items()
    assert json.loads(refused.stdout).items() >= {"status": 404, "items": None, "rule": "path-absent"}.items()
    assert "200 WidgetList with 3 items" in run("node", "ask", WIDGETS, *asked).stdout
    assert run("node", "ask", "pods", *asked).status == 2
    run("node", *asked[:2], "ask", WIDGETS, *asked[2:]).assert_refused("options go after")
