"""One fault is one root cause, a second is not hidden by the first, and what harms nothing raises no failure."""

import shutil

import pytest

from tests.support.edge import CONFIG, MAPPER, NEW, OLD, PODS, captured, column, roots

CONFIG_MAPS = "kubelet/configmaps.v1.core"


def down(report):
    return {pod for pod, verdict in column(report, "pods", "Verdict").items() if verdict != "returns"}


@pytest.mark.parametrize(
    "folder", ["kubelet", "yurthub", CONFIG_MAPS, f"{CONFIG_MAPS}/default", "kubelet/secrets.v1.core"]
)
@pytest.mark.parametrize("is_left_empty", [False, True])
def test_a_lost_folder_is_one_cause(folder, is_left_empty, cache):
    cache.remove(folder)
    if is_left_empty:
        cache.mkdir(folder)
    report = cache.diagnose()
    assert (roots(report), report.root_causes[0].subject.name) == (["fail cache.folder-missing"], folder)
    assert column(report, "hub", "Value")["Node"] == "node1"


def test_a_lost_multiplexer_is_one_cause(new):
    new.remove("multiplexer-proxy-node1")
    assert roots(new.diagnose()) == ["fail cache.folder-missing"]


def test_files_lost_from_folders_that_are_still_there_stay_apart(cache):
    cache.remove(f"{CONFIG_MAPS}/default/web-config", f"{CONFIG_MAPS}/shop/till-env")
    assert roots(cache.diagnose()) == ["fail cache.pod-reference-missing"] * 2


def test_a_wipe_is_not_blamed_when_it_would_have_taken_more(cache):
    with cache.edit(f"{PODS}/default/plain") as pod:
        pod["spec"]["volumes"].append({"name": "extra", "configMap": {"name": "extra", "optional": True}})
    cache.remove(f"{CONFIG_MAPS}/default/web-config")
    assert roots(cache.diagnose()) == ["fail cache.pod-reference-missing", "warn cache.optional-reference-wipes"]


@pytest.mark.parametrize("agents", [None, "Cilium-Agent,edge-app"])
def test_lost_or_mistyped_agents_do_not_hide_ciliums_list(agents, tmp_path):
    cache = captured(OLD, tmp_path)
    with cache.edit(CONFIG) as config:
        config["data"]["cache_agents"] = agents
    if agents is None:
        cache.remove(CONFIG)
    assert "fail mapper.metadata-list-mislabelled" in roots(cache.diagnose())


def test_empty_legacy_folders_are_strays(cache):
    cache.mkdir("kubelet/pods")
    cache.mkdir("kubelet/nodes")
    report = cache.diagnose()
    assert (roots(report), len(down(report))) == (["fail cache.mixed-layout"], 3)


def test_a_legacy_layout_that_is_half_filled_is_one_cause(cache):
    for resource in "pods", "nodes":
        shutil.copytree(cache.path / f"kubelet/{resource}.v1.core", cache.path / f"kubelet/{resource}")
    assert roots(cache.diagnose()) == ["fail cache.mixed-layout"]


@pytest.mark.parametrize(
    ("folder", "suffix"),
    [
        (PODS, ".bak"),
        (PODS, "-monday"),
        ("kubelet", ".old"),
        ("edge-app/widgets.v1.example.com", ".20260101"),
        ("edge-app/gadgets.v1.example.com", ".bak"),
    ],
)
def test_a_copy_that_no_request_leads_to_is_no_fault(folder, suffix, cache):
    shutil.copytree(cache.path / folder, cache.path / (folder + suffix))
    assert cache.diagnose().findings == []


def test_a_copy_of_a_pod_beside_it_only_warns(cache):
    shutil.copy(cache.path / PODS / "default/web", cache.path / PODS / "default/web.bak")
    report = cache.diagnose()
    assert (roots(report), down(report)) == (["warn cache.file-corrupt"], set())


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (f"{PODS}/default/plain", f"{PODS}/default/web"),
        (f"{CONFIG_MAPS}/default/kube-root-ca.crt", f"{CONFIG_MAPS}/default/web-config"),
    ],
)
def test_a_file_that_holds_its_neighbour_keeps_the_pod_down(source, target, cache):
    shutil.copy(cache.path / source, cache.path / target)
    report = cache.diagnose()
    assert (roots(report), down(report)) == (["fail cache.file-corrupt"], {"default/web"})


def test_a_pod_that_the_hub_drops_from_its_list_stays_down(cache):
    with cache.edit(f"{PODS}/default/web") as pod:
        del pod["apiVersion"]
    assert (cache.ask("/api/v1/pods"), down(cache.diagnose())) == ((200, 2), {"default/web"})


@pytest.mark.parametrize("path", ["kubelet/leases.v1.coordination.k8s.io/kube-node-lease/node1", f"{CONFIG_MAPS}/a/a"])
def test_a_bad_first_file_spoils_no_list_that_is_never_made(path, cache):
    cache.write(path)
    assert roots(cache.diagnose()) == ["warn cache.file-corrupt"]


def test_sound_files_are_not_blamed_for_a_wrong_kind_in_the_mapper(cache):
    with cache.edit(MAPPER) as mapper:
        mapper["example.com/v1/widgets"] = "Gadget"
    assert (cache.ask("/apis/example.com/v1/widgets", "edge-app"), cache.diagnose().findings) == ((200, 3), [])


def test_the_fix_keeps_a_backup_that_is_the_only_good_copy(new):
    new.rename(f"{PODS}/default/web", f"{PODS}/default/tmp_web")
    new.write(f"{PODS}/default/web")
    [finding] = new.diagnose().findings
    assert list(finding.fix.commands) == ["systemctl restart yurthub"]


def test_a_node_with_endpoints_is_not_idle(tmp_path):
    cache = captured(NEW, tmp_path)
    cache.remove(f"{PODS}/default", f"{PODS}/shop")
    assert "fail cache.kubelet-data-missing" in roots(cache.diagnose())


def test_a_hub_that_has_not_been_online_since_its_upgrade_is_one_cause(old):
    [cause] = old.diagnose(hub_version=NEW).root_causes
    assert "v1.7.0 has not been online since" in cause.summary
