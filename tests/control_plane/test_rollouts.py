"""Edited recordings of the lab: nodes that take no pod, rollouts that hang, and what may be rolled back."""

import copy

import pytest

from doctor import HOST
from doctor.kube.types import Deployment, Node, Pod, ReplicaSet, Secret
from tests.support.fleet import Fleet

API, SCHEDULER, WEBHOOK = "karmada-apiserver", "karmada-scheduler", "karmada-webhook"
REPELLED = "0/1 nodes are available: 1 node(s) didn't match pod anti-affinity rules."


@pytest.fixture
def fleet():
    return Fleet()


def add_pod(fleet, name, suffix, waits_for=None):
    pod = next(pod for pod in fleet.objects(HOST, Pod) if pod["metadata"]["name"].startswith(f"{name}-"))
    pod["metadata"] |= {"name": pod["metadata"]["name"] + suffix, "creationTimestamp": fleet.ago(600)}
    if waits_for:
        del pod["spec"]["nodeName"]
        pod["spec"]["tolerations"] = []
        condition = {"type": "PodScheduled", "status": "False", "message": waits_for}
        pod["status"] = {"phase": "Pending", "conditions": [condition]}
    fleet.put(HOST, Pod, pod)


def add_earlier_revision(fleet, name, rolled_out_ago, **container):
    with fleet.edit(HOST, Deployment, name) as workload:
        done = {"type": "Progressing", "reason": "NewReplicaSetAvailable", "lastUpdateTime": fleet.ago(rolled_out_ago)}
        workload["status"]["conditions"] = [done]
    spec = copy.deepcopy(workload["spec"])
    spec["template"]["spec"]["containers"][0] |= container
    metadata = {
        "name": f"{name}-old",
        "namespace": workload["metadata"]["namespace"],
        "annotations": {"deployment.kubernetes.io/revision": "1"},
    }
    owner = {"kind": "Deployment", "name": name, "uid": workload["metadata"]["uid"]}
    fleet.put(HOST, ReplicaSet, {"metadata": metadata | {"ownerReferences": [owner]}, "spec": spec})


def commands(fleet, code):
    return " ".join(fleet.findings(code)[0].fix.commands)


@pytest.mark.parametrize(
    ("node", "reason", "root", "command"),
    [
        ({"spec": {"unschedulable": True}}, "were unschedulable", "node.unschedulable", "uncordon node1"),
        (
            {"spec": {"taints": [{"key": "repair", "effect": "NoSchedule"}]}},
            "had untolerated taint {repair: }",
            "node.unschedulable",
            "taint node node1 repair:NoSchedule-",
        ),
        (
            {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}},
            "had untolerated taint",
            "node.not-ready",
            "",
        ),
    ],
)
def test_a_node_that_takes_no_pod_is_one_cause_for_all_that_wait(fleet, node, reason, root, command):
    for name in SCHEDULER, WEBHOOK:
        add_pod(fleet, name, "x", f"0/1 nodes are available: 1 node(s) {reason}.")
    with fleet.edit(HOST, Node, "node1") as stored:
        stored |= node
    assert fleet.roots() == [f"{root} Node/node1"]
    assert command in commands(fleet, root)


def test_a_cordoned_node_that_the_pod_could_not_use_anyway_is_not_blamed(fleet):
    add_pod(fleet, SCHEDULER, "x", "0/1 nodes are available: 1 node(s) were unschedulable.")
    [name] = [p["metadata"]["name"] for p in fleet.objects(HOST, Pod) if p["status"]["phase"] == "Pending"]
    with fleet.edit(HOST, Pod, name) as pod:
        pod["spec"]["nodeSelector"] = {"disk": "ssd"}
    with fleet.edit(HOST, Node, "node1") as node:
        node["spec"]["unschedulable"] = True
    assert fleet.roots() == [f"pod.unschedulable Deployment/{SCHEDULER}"]


def test_a_pod_that_cannot_end_on_a_lost_node_is_blamed_on_the_node(fleet):
    with fleet.edit(HOST, Pod, "etcd-0") as pod:
        pod["metadata"]["deletionTimestamp"] = fleet.ago(600)
    with fleet.edit(HOST, Node, "node1") as node:
        node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    assert fleet.roots() == ["node.not-ready Node/node1"]


@pytest.mark.parametrize(("replicas", "command"), [(1, "--replicas=0"), (2, '"maxUnavailable":1')])
def test_a_hanging_rollout_stops_all_pods_only_when_there_is_just_one(fleet, replicas, command):
    for number in range(1, replicas):
        add_pod(fleet, WEBHOOK, str(number))
    add_pod(fleet, WEBHOOK, "x", REPELLED)
    with fleet.edit(HOST, Deployment, WEBHOOK) as workload:
        workload["spec"]["replicas"] = replicas
    assert fleet.roots() == [f"pod.unschedulable Deployment/{WEBHOOK}"]
    assert command in fleet.findings("pod.unschedulable")[0].fix.commands[0]


@pytest.mark.parametrize(
    ("flag", "value", "root"),
    [
        ("etcd-servers", "https://etcd-0.etcd.karmada-system.svc:2479", f"etcd.address-wrong Deployment/{API}"),
        ("etcd-cafile", "/etc/karmada/pki/absent.crt", "pod.reference-missing Secret/karmada-cert"),
        ("etcd-cafile", "/elsewhere/etcd-ca.crt", f"pod.file-not-mounted Deployment/{API}"),
    ],
)
def test_a_faulty_template_is_not_seen_through_while_the_old_pod_works(fleet, flag, value, root):
    fleet.set_flag(API, flag, value)
    add_pod(fleet, API, "x", REPELLED)
    assert fleet.roots() == [root]


@pytest.mark.parametrize(("seconds", "is_undone"), [(600, True), (30 * 86400, False)])
def test_a_crash_is_rolled_back_only_when_the_rollout_is_recent(fleet, seconds, is_undone):
    add_earlier_revision(fleet, SCHEDULER, seconds, image="karmada-scheduler:v1.17.0")
    fleet.crash(SCHEDULER, "panic: nil map")
    assert ("rollout undo" in commands(fleet, "pod.crash-loop")) == is_undone


@pytest.mark.parametrize(
    ("secret", "key"),
    [(f"{WEBHOOK}-cert", "tls.crt"), (f"{WEBHOOK}-cert", "tls.key"), (f"{WEBHOOK}-config", "karmada.config")],
)
def test_a_renamed_key_is_copied_back_and_an_upgrade_is_not_undone_for_it(fleet, secret, key):
    add_earlier_revision(fleet, WEBHOOK, 600, image="karmada-webhook:v1.17.0")
    with fleet.edit(HOST, Secret, secret) as stored:
        stored["described"]["renamed"] = stored["described"].pop(key)
    assert fleet.roots() == [f"pod.reference-missing Secret/{secret}"]
    assert "{.data.renamed}" in commands(fleet, "pod.reference-missing")


def test_a_key_lost_under_a_running_pod_is_copied_back_and_nothing_is_rolled_back():
    [finding] = Fleet("pod-secret-key-missing").findings("pod.reference-missing")
    assert "patch secret/karmada-scheduler-config" in finding.fix.commands[0]
    assert "rollout undo" not in " ".join(finding.fix.commands)


def test_a_crash_behind_a_dead_server_has_no_command_of_its_own():
    crashes = Fleet("etcd-not-running").findings("pod.crash-loop")
    assert crashes
    assert not [line for finding in crashes for line in finding.fix.commands]


@pytest.mark.parametrize(
    "name",
    [
        "etcd-not-running",
        "etcd-service-missing",
        "etcd-address-wrong",
        "via-host-etcd-not-running",
        "certificate-client-untrusted",
    ],
)
@pytest.mark.parametrize("restarts", [0, 1])
def test_an_api_server_that_is_starting_does_not_part_its_symptoms_from_its_etcd_fault(name, restarts):
    fleet = Fleet(name)
    [cause] = fleet.roots()
    last = fleet.ended() if restarts else None
    fleet.set_pod(API, {"running": {"startedAt": fleet.ago(5)}}, last=last, restarts=restarts, since=28)
    assert fleet.findings("pod.rolling-out")
    assert fleet.roots() == [cause]


def test_a_refusal_that_only_the_start_of_the_server_explains_says_so():
    fleet = Fleet("etcd-port-filtered")
    assert "just starting" not in fleet.findings("endpoint.refused")[0].fix.text
    fleet.running(API, since=8)
    [refusal] = fleet.findings("endpoint.refused")
    assert (refusal.caused_by, f"{API} is only just starting" in refusal.fix.text) == ([], True)
