import json
import shutil

import pytest

from tests.support.edge import CONFIG, CUT_OFF, NODE, PODS, column, roots

WIDGETS = "edge-app/widgets.v1.example.com"
BETA, DURATION = "node.beta.openyurt.io/autonomy", "node.openyurt.io/autonomy-duration"


def test_a_stray_folder_is_the_one_cause_of_all_that_it_hides(cache):
    cache.mkdir("lost+found")
    cache.write("kubelet/notes", "a file is no folder")
    assert roots(cache.diagnose()) == []

    cache.mkdir("kubelet/backup")
    report = cache.diagnose()
    assert roots(report) == ["fail cache.mixed-layout"]
    assert set(column(report, "pods", "Verdict").values()) == {"stays down"}


def test_a_wholly_legacy_cache_works(old):
    for folder in list(old.path.glob("[!_]*/*.*")):
        folder.rename(folder.with_name(folder.name.partition(".")[0]))
    assert (roots(old.diagnose()), old.ask("/api/v1/pods")) == ([], (200, 3))


def test_a_cache_with_nothing_in_it(old):
    old.remove(*(folder.name for folder in old.path.iterdir() if folder.name != "_internal"))
    assert roots(old.diagnose()) == ["fail cache.empty"]


def test_leftovers_are_judged_as_recovery_would_leave_them(cache):
    cache.rename(f"{PODS}/default/web", f"{PODS}/default/tmp_web")
    report = cache.diagnose()
    assert roots(report) == ["warn cache.backup-left"]
    assert column(report, "pods", "Verdict")["default/web"] == "returns"

    cache.write(f"{PODS}/shop/tmp_till", CUT_OFF)
    assert roots(cache.diagnose()) == ["fail cache.backup-left", "warn cache.backup-left"]


def test_an_empty_backup_folder_takes_all_pods_with_it(cache):
    cache.mkdir("kubelet/tmp_pods.v1.core")
    assert roots(cache.diagnose()) == ["fail cache.backup-left"]


def test_a_backup_of_another_type_stops_the_hub(cache):
    cache.mkdir(f"{PODS}/default/tmp_web")
    assert roots(cache.diagnose()) == ["fail cache.backup-stops-hub"]


@pytest.mark.parametrize(
    ("path", "content", "severity"),
    [
        (f"{WIDGETS}/default/alpha", CUT_OFF, "fail"),
        (f"{WIDGETS}/shop/gamma", CUT_OFF, "warn"),
        (f"{WIDGETS}/shop/gamma", b"\xff\xfe\x00", "warn"),
        (f"{WIDGETS}/shop/gamma", '{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"x"}}', "warn"),
        (f"{WIDGETS}/shop/gamma", '{"apiVersion":"example.com/v1","kind":"Widget","metadata":7}', "warn"),
        (f"{PODS}/shop/till", '{"apiVersion":"v1","kind":"Secret","metadata":{"name":"till"}}', "fail"),
        (f"{PODS}/shop/till", "{}", "fail"),
        ("kubelet/events.v1.core/default/a", "", "warn"),
        ("version", "", "warn"),
        (CONFIG, CUT_OFF, "fail"),
    ],
)
def test_a_corrupt_file_is_as_grave_as_its_effect(path, content, severity, cache):
    cache.write(path, content)
    report = cache.diagnose()
    assert (roots(report), report.root_causes[0].subject.name) == ([f"{severity} cache.file-corrupt"], path)


@pytest.mark.parametrize("path", ["kubelet", PODS, f"{PODS}/default", f"{PODS}/default/web", NODE, "yurthub"])
def test_a_file_and_a_folder_in_each_others_place(path, new):
    was_folder = (new.path / path).is_dir()
    new.remove(path)
    new.write(path, "{}") if was_folder else new.mkdir(path)
    report = new.diagnose()
    assert (roots(report), report.root_causes[0].subject.name) == (["fail cache.file-corrupt"], path)


def test_an_idle_node_has_no_pods_only_when_its_hub_is_no_pod(old, new):
    for cache in old, new:
        cache.remove(f"{PODS}/default", f"{PODS}/shop")
    assert roots(old.diagnose()) == ["fail cache.kubelet-data-missing"]
    assert roots(new.diagnose()) == ["warn cache.kubelet-data-missing"]


def test_service_data_is_needed_only_by_clients_that_are_there(old, new):
    old.remove("kube-proxy", "coredns")
    assert roots(old.diagnose()) == []

    new.remove("multiplexer-proxy-node1/endpointslices.v1.discovery.k8s.io")
    old.remove("kubelet/services.v1.core/default/kubernetes")
    assert roots(new.diagnose()) == roots(old.diagnose()) == ["fail cache.service-data-missing"]


def set_agents(cache, agents):
    with cache.edit(CONFIG) as config:
        config["data"]["cache_agents"] = agents


@pytest.mark.parametrize("entry", ["Edge-App", "edge-app/1.0", "edge-*", "edge-app;other", '"edge-app"'])
def test_an_entry_that_cannot_match_explains_its_refused_client(entry, old):
    set_agents(old, entry)
    report = old.diagnose()
    assert roots(report) == ["fail agents.entry-matches-nothing"]
    assert "agents.client-not-covered" in {finding.code for finding in report.findings}


@pytest.mark.parametrize("agents", ["*", "Edge-App,*", " edge-app ,, unused", "edge-app,Edge-App", "edge-app,Kubelet"])
def test_untidy_agents_that_work_are_no_fault(agents, old):
    set_agents(old, agents)
    assert roots(old.diagnose()) == []


def test_a_dropped_client_warns_and_a_running_cilium_fails(old):
    set_agents(old, "")
    assert roots(old.diagnose()) == ["warn agents.client-not-covered"]

    set_agents(old, "edge-app")
    with old.edit(f"{PODS}/default/plain") as pod:
        pod["spec"]["containers"][0]["image"] = "example.com/cilium/cilium:v1.15.0"
    assert roots(old.diagnose()) == ["fail agents.client-not-covered"]


def test_a_lost_hub_config_drops_the_extra_clients(cache):
    cache.remove(CONFIG)
    assert roots(cache.diagnose()) == ["fail agents.config-not-cached"]


def test_only_v1_7_needs_the_label(old, new):
    for cache in old, new:
        with cache.edit(CONFIG) as config:
            config["metadata"]["labels"] = {}
    assert (roots(old.diagnose()), roots(new.diagnose())) == ([], ["fail agents.config-unlabelled"])


@pytest.mark.parametrize(
    ("annotations", "tolerated", "hours", "expected"),
    [
        ({}, 300, None, ["warn autonomy.not-enabled"]),
        ({}, 300, 72, ["fail autonomy.not-enabled"]),
        ({}, 7200, 1, []),
        ({BETA: "false"}, None, 72, []),
        ({BETA: "true"}, None, 72, []),
        ({BETA: "true"}, 300, None, ["warn autonomy.tolerations-not-applied"]),
        ({BETA: "True"}, 300, None, ["fail autonomy.annotation-invalid"]),
        ({DURATION: "3d"}, 300, None, ["fail autonomy.annotation-invalid"]),
        ({DURATION: "1h30m"}, 5400, 72, ["fail autonomy.shorter-than-outage"]),
        ({DURATION: "1h30m"}, 5400, 1, []),
        ({DURATION: "1h30m"}, 5400, None, []),
        ({DURATION: "0"}, None, 72, []),
    ],
)
def test_eviction(annotations, tolerated, hours, expected, new):
    with new.edit(NODE) as node:
        node["metadata"]["annotations"] |= annotations
    with new.edit(f"{PODS}/default/web") as pod:
        pod["spec"]["tolerations"][1]["tolerationSeconds"] = tolerated
    assert roots(new.diagnose(outage_seconds=hours and hours * 3600)) == expected


def test_daemon_pods_are_never_evicted(new):
    with new.edit(f"{PODS}/default/web") as pod:
        pod["spec"]["tolerations"] = []
        pod["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "web"}]
    assert roots(new.diagnose()) == []


@pytest.mark.parametrize(("args", "expected"), [([], ["warn boot.needs-default-route"]), (["--iface=eth0"], [])])
def test_flannel_needs_an_interface(args, expected, new):
    shutil.copytree(new.path / "kube-proxy/nodes.v1.core", new.path / "flanneld/nodes.v1.core")
    with new.edit(f"{PODS}/default/plain") as pod:
        pod["spec"]["containers"][0] |= {"command": ["/opt/bin/flanneld"], "args": ["--ip-masq", *args]}
    assert roots(new.diagnose()) == expected


@pytest.mark.parametrize(("host_network", "expected"), [(False, ["warn boot.endpoints-go-stale"]), (True, [])])
def test_endpoints_of_local_pods_go_stale(host_network, expected, new):
    [file] = new.path.glob("*/endpointslices*/default/web-*")
    with new.edit(file) as endpoints:
        endpoints["endpoints"][0] |= {"nodeName": "node1", "targetRef": {"kind": "Pod", "name": "web"}}
    with new.edit(f"{PODS}/default/web") as pod:
        pod["spec"]["hostNetwork"] = host_network
    assert roots(new.diagnose()) == expected


def test_the_version_is_told_from_traces_and_mirror_pods(old, new):
    def version(cache, **options):
        return column(cache.diagnose(**options), "hub", "Value")["Hub version"]

    new.rename("yurthub/nodepools.v1beta2.apps.openyurt.io", "yurthub/nodepools.v1beta1.apps.openyurt.io")
    assert version(new).startswith("v1.6.1, inferred from")
    old.write("_apis_raven.openyurt.io_v1beta1", "{}")
    assert version(old).startswith("v1.5.0, inferred from _apis_raven")

    metadata = {"name": "hub", "namespace": "kube-system", "annotations": {"kubernetes.io/config.mirror": "a"}}
    spec = {"containers": [{"name": "hub", "image": "localhost:5000/openyurt/yurthub:v1.5.1"}]}
    old.write(
        f"{PODS}/kube-system/hub", json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    )
    assert version(old) == "v1.5.1, from the image of the cached pod kube-system/hub"
    assert version(old, hub_version=" V1.3 ") == "v1.3.0, from --hub-version"
