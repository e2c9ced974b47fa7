import json

import pytest

from tests.support.edge import CUT_OFF, MAPPER, NEW, NODE, OLD, PODS, column, roots, sound

CONFIG_MAPS = "kubelet/configmaps.v1.core"
PLAIN, WEB, TILL = ALL = "default/plain", "default/web", "shop/till"
LESSER = [
    f"kubelet/{name}"
    for name in (
        *("leases.v1.coordination.k8s.io", "csinodes.v1.storage.k8s.io"),
        *("csidrivers.v1.storage.k8s.io", "runtimeclasses.v1.node.k8s.io"),
    )
]
REFERENCE = ["fail cache.pod-reference-missing"]


def down(report):
    verdicts = column(report, "pods", "Verdict")
    assert set(verdicts) == set(ALL)
    assert set(verdicts.values()) <= {"returns", "stays down"}
    return {pod: column(report, "pods", "For want of")[pod] for pod in ALL if verdicts[pod] == "stays down"}


@pytest.mark.parametrize(
    ("version", "removed", "pods", "want", "causes"),
    [
        *((version, [], [], "", []) for version in (OLD, NEW)),
        *((version, LESSER, [], "", ["warn cache.kubelet-data-missing"] * 4) for version in (OLD, NEW)),
        *((version, [NODE], [TILL], "Node node1", ["fail cache.kubelet-data-missing"]) for version in (OLD, NEW)),
        (OLD, [f"{CONFIG_MAPS}/default/web-config"], [WEB], "ConfigMap default/web-config", REFERENCE),
        (OLD, ["kubelet/secrets.v1.core/shop/till-secret"], [TILL], "Secret shop/till-secret", REFERENCE),
        (OLD, [f"{CONFIG_MAPS}/default/kube-root-ca.crt"], [PLAIN, WEB], "kube-root-ca.crt", REFERENCE),
        (OLD, ["kubelet/services.v1.core"], ALL, "Service list", ["fail cache.service-data-missing"]),
        (NEW, ["kubelet/persistentvolumes.v1.core"], [TILL], "PersistentVolume till-pv", REFERENCE),
        (NEW, ["multiplexer-proxy-node1/services.v1.core"], ALL, "ready", ["fail cache.service-data-missing"]),
        (NEW, ["yurthub/configmaps.v1.core"], ALL, "ready", ["fail cache.hub-data-missing"]),
        (NEW, ["yurthub/nodepools.v1beta2.apps.openyurt.io"], ALL, "ready", ["fail cache.hub-data-missing"]),
        (OLD, ["yurthub/services.v1.core"], [], "", ["warn cache.hub-data-missing"]),
    ],
)
def test_pods_stay_down_for_want_of_what_was_removed(version, removed, pods, want, causes, tmp_path):
    cache = sound(version, tmp_path)
    cache.remove(*removed)
    report = cache.diagnose()

    assert list(down(report)) == list(pods)
    assert all(want in wanted for wanted in down(report).values())
    assert roots(report) == causes


def test_two_faults_stay_two_causes(new):
    new.remove("kubelet/persistentvolumes.v1.core/till-pv")
    new.write(f"{PODS}/{WEB}")
    report = new.diagnose()
    assert (list(down(report)), roots(report)) == ([WEB, TILL], ["fail cache.file-corrupt", *REFERENCE])


def test_an_empty_mapper_stops_pods_only_from_v1_6_1(old, new):
    old.write(MAPPER)
    new.write(MAPPER)
    assert (tuple(down(old.diagnose())), tuple(down(new.diagnose()))) == ((), ALL)


def test_a_corrupt_first_pod_keeps_all_down(cache):
    cache.write(f"{PODS}/{PLAIN}", CUT_OFF)
    report = cache.diagnose()
    assert (tuple(down(report)), roots(report)) == (ALL, ["fail cache.file-corrupt"])


def name_optional(cache, name):
    with cache.edit(f"{PODS}/{PLAIN}") as pod:
        pod["spec"]["volumes"].append({"name": "extra", "configMap": {"name": name, "optional": True}})


def test_the_wipe_is_foreseen_and_later_named_as_the_cause(cache):
    name_optional(cache, "absent")
    report = cache.diagnose()
    assert (down(report), roots(report)) == ({}, ["warn cache.optional-reference-wipes"])
    assert "kube-root-ca.crt, web-config" in report.findings[0].summary

    cache.remove(f"{CONFIG_MAPS}/default")
    report = cache.diagnose()
    assert (list(down(report)), roots(report)) == ([PLAIN, WEB], ["fail cache.optional-reference-wipes"])


def test_an_optional_reference_that_is_cached_is_harmless_unless_corrupt(cache):
    name_optional(cache, "web-config")
    assert roots(cache.diagnose()) == []

    cache.write(f"{CONFIG_MAPS}/default/web-config", CUT_OFF)
    report = cache.diagnose()
    assert (list(down(report)), roots(report)) == ([PLAIN, WEB], ["fail cache.file-corrupt"])


def test_a_pull_secret_only_warns(new):
    with new.edit(f"{PODS}/{PLAIN}") as pod:
        pod["spec"]["imagePullSecrets"] = [{"name": "registry"}]
    report = new.diagnose()
    assert (down(report), roots(report)) == ({}, ["warn cache.pod-reference-missing"])


def test_finished_and_static_pods_need_nothing(old):
    old.remove(f"{CONFIG_MAPS}/default/web-config", "kubelet/secrets.v1.core/shop")
    with old.edit(f"{PODS}/{WEB}") as pod:
        pod["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "abc"}
    with old.edit(f"{PODS}/{TILL}") as pod:
        pod["status"]["phase"] = "Succeeded"
    report = old.diagnose()
    assert (column(report, "pods", "Verdict"), roots(report)) == ({PLAIN: "returns", WEB: "returns"}, [])


def test_runtime_classes_and_csi_drivers_matter_to_the_pods_that_use_them(new):
    with new.edit(f"{PODS}/{PLAIN}") as pod:
        pod["spec"]["runtimeClassName"] = "kata"
    with new.edit("kubelet/persistentvolumes.v1.core/till-pv") as volume:
        volume["spec"]["csi"] = {"driver": "example.com"}
    assert down(new.diagnose()) == {PLAIN: "RuntimeClass kata"}

    kata = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata"}}
    new.write(f"{LESSER[3]}/kata", json.dumps(kata))
    new.remove(LESSER[2])
    report = new.diagnose()
    assert (down(report), roots(report)) == ({TILL: "CSIDriver"}, ["fail cache.kubelet-data-missing"])


def test_a_pod_that_always_pulls_is_at_risk(new):
    with new.edit(f"{PODS}/{WEB}") as pod:
        pod["spec"]["containers"][0]["imagePullPolicy"] = "Always"
    report = new.diagnose()
    assert (column(report, "pods", "Verdict")[WEB], roots(report)) == ("at risk", ["warn boot.image-pulled-always"])
