"""A Helm install that does not finish. Recordings of the labs, edited into states that need a real node."""

import msgspec
import pytest

from doctor import HOST, MAIN, PodLog, Route, Severity
from doctor.kube.types import Deployment, EndpointSlice, Job, Namespace, Node, Pod, ServiceAccount
from tests.support.fleet import Fleet

HOOK, FILLER = "prod-pre-install", "prod-static-resource"
AFTER_THE_JOB = (
    "aggregated-apiserver",
    "controller-manager",
    "kube-controller-manager",
    "scheduler",
    "search",
    "webhook",
)
NO_CONFIG_MAP = 'Error from server (NotFound): configmaps "karmada-version" not found'
NO_API = "dial tcp 10.96.0.5:5443: connect: connection refused"


def say(fleet, pod, container, *lines):
    asked = PodLog(Route(MAIN), pod["metadata"]["namespace"], pod["metadata"]["name"], container)
    fleet.answer(asked, "\n".join(f"{fleet.ago(5)} {line}" for line in lines))


def set_job_pod(fleet, name, phase, state, *log, age=120):
    with fleet.edit(MAIN, Pod, f"{name}-") as pod:
        container = pod["spec"]["containers"][0]["name"]
        pod["metadata"]["creationTimestamp"] = fleet.ago(age)
        pod["status"] = {"phase": phase, "containerStatuses": [{"name": container, "state": state}]}
    say(fleet, pod, container, *log)


@pytest.fixture
def hook():
    """The first hook has a pod, and nothing else exists."""
    fleet = Fleet("bare-hook-unschedulable")
    with fleet.edit(MAIN, Node, "standin") as node:
        del node["spec"]["taints"]
    return fleet


@pytest.fixture
def stalled():
    """Seen with the host's kubeconfig alone: etcd and the API server run, and the rest waits for the chart's Job."""
    fleet = Fleet("helm-healthy")
    recording, entries = fleet.recording, list(fleet.recording.entries.values())
    recording.targets = {MAIN: msgspec.structs.replace(recording.targets[HOST], cluster=MAIN)}
    recording.objects = {
        msgspec.structs.replace(key, cluster=MAIN): dict(items)
        for key, items in recording.objects.items()
        if key.cluster == HOST
    }
    recording.entries = {}
    for entry in entries:
        if b'"main"' not in (fields := msgspec.json.encode(entry.fields)):
            entry.fields = msgspec.json.decode(fields.replace(b':"host"', b':"main"'))
            recording.add_entry(entry)
    for name in AFTER_THE_JOB:
        hold(fleet, f"prod-{name}", NO_CONFIG_MAP)
    fleet.put(MAIN, Job)
    return fleet


def hold(fleet, name, *log):
    with fleet.edit(MAIN, Deployment, name) as workload:
        progress = {"type": "Progressing", "status": "True", "reason": "ReplicaSetUpdated"}
        workload["status"] = {"replicas": 1, "conditions": [progress]}
    with fleet.edit(MAIN, Pod, f"{name}-") as pod:
        unmet = [{"type": t, "status": "False", "lastTransitionTime": fleet.ago(120)} for t in ("Initialized", "Ready")]
        waiting = {"name": "wait", "state": {"running": {"startedAt": fleet.ago(120)}}}
        pod["status"] |= {"phase": "Pending", "conditions": unmet, "initContainerStatuses": [waiting]}
        pod["status"]["containerStatuses"] = []
    say(fleet, pod, "wait", *log)
    for found in fleet.objects(MAIN, EndpointSlice):
        if found["metadata"]["labels"]["kubernetes.io/service-name"] == name:
            fleet.put(MAIN, EndpointSlice, found | {"endpoints": []})


def add_filler(fleet, phase, state, *log, age=120):
    mounts = [{"name": path[1:], "mountPath": path} for path in ("/crds", "/static-resources", "/etc/kubeconfig")]
    labels, spec = {"job-name": FILLER}, {"containers": [{"name": "post-install", "volumeMounts": mounts}]}
    template = {"metadata": {"labels": labels}, "spec": spec}
    metadata = {"name": FILLER, "namespace": "fleet", "uid": "job", "creationTimestamp": fleet.ago(age)}
    fleet.put(MAIN, Job, {"metadata": metadata, "spec": {"selector": {"matchLabels": labels}, "template": template}})
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": FILLER, "uid": "job", "controller": True}
    pod = {"name": f"{FILLER}-x", "namespace": "fleet", "labels": labels, "ownerReferences": [owner]}
    fleet.put(MAIN, Pod, {"metadata": pod, "spec": spec})
    set_job_pod(fleet, FILLER, phase, state, *log, age=age)


def test_a_failed_hook_quotes_its_log_without_the_shells_trace(hook):
    log = "+ openssl req -newkey rsa:64", "key size too small", "+ exit 1"
    set_job_pod(hook, HOOK, "Failed", {"terminated": {"exitCode": 1}}, *log)
    assert hook.roots() == [f"job.failed Job/{HOOK}"]
    [finding] = hook.findings("job.failed")
    assert finding.evidence[-1].text == "key size too small"
    assert "uninstall Helm release prod with --no-hooks" in finding.fix.text


@pytest.mark.parametrize(("age", "roots"), [(400, [f"job.hangs Job/{HOOK}"]), (200, [])])
def test_a_hook_hangs_after_five_minutes(hook, age, roots):
    set_job_pod(hook, HOOK, "Running", {"running": {}}, "waiting", age=age)
    assert hook.roots() == roots


def test_a_hook_that_cannot_pull_its_image(hook):
    set_job_pod(hook, HOOK, "Pending", {"waiting": {"reason": "ImagePullBackOff"}})
    assert hook.roots() == [f"pod.image-pull Job/{HOOK}"]


@pytest.mark.parametrize("change", ["completed", "another chart"])
def test_a_failed_pod_is_no_fault_of_a_job_that_has_completed_or_is_not_karmadas(hook, change):
    set_job_pod(hook, HOOK, "Failed", {"terminated": {"exitCode": 1}})
    with hook.edit(MAIN, Job, HOOK) as job:
        if change == "completed":
            job["status"]["conditions"] = [{"type": "Complete", "status": "True"}]
        else:
            job["metadata"]["labels"]["helm.sh/chart"] = "karmada-dashboard-0.1.0"
            job["spec"]["template"]["metadata"]["labels"]["helm.sh/chart"] = "karmada-dashboard-0.1.0"
    assert hook.findings("job.failed") == []


def test_a_security_level_that_was_lowered_since_is_not_blamed():
    fleet = Fleet("bare-hook-breaks-security-level")
    with fleet.edit(MAIN, Namespace, "trial") as namespace:
        namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "privileged"
    assert fleet.findings("pod.creation-refused") == []


def test_an_account_that_was_created_since_is_not_blamed():
    fleet = Fleet("bare-operator-account-missing")
    fleet.put(MAIN, ServiceAccount, {"metadata": {"name": "karmada-operator", "namespace": "karmada-system"}})
    assert fleet.findings("pod.account-missing") == []


def test_pods_that_wait_for_a_job_that_is_gone(stalled):
    assert stalled.roots() == [f"install.setup-job-gone Job/{FILLER}"]
    assert len([f for f in stalled.findings("pod.not-ready") if "init container wait" in f.summary]) == 6


def test_pods_that_cannot_reach_the_api_prove_nothing_about_the_job(stalled):
    for name in AFTER_THE_JOB:
        hold(stalled, f"prod-{name}", NO_API)
    assert stalled.findings("install.setup-job-gone") == []


def test_pods_that_wait_for_a_failing_job_stand_beneath_it(stalled):
    add_filler(stalled, "Failed", {"terminated": {"exitCode": 1}}, "error: accumulating resources")
    assert stalled.roots() == [f"job.failed Job/{FILLER}"]
    assert stalled.findings("job.failed")[0].severity is Severity.FAIL


def test_pods_that_wait_for_a_job_at_work_are_no_fault(stalled):
    add_filler(stalled, "Running", {"running": {}}, "crd/works.work.karmada.io created", age=100)
    assert stalled.roots() == []


def test_the_whole_chain_of_waits_stands_beneath_etcd(stalled):
    with stalled.edit(MAIN, Pod, "etcd-0") as pod:
        pod["status"]["conditions"] = [{"type": "Ready", "status": "False", "lastTransitionTime": stalled.ago(400)}]
        pod["status"]["containerStatuses"] = [{"name": "etcd", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]
    hold(stalled, "prod-apiserver", "failed to connect to 10.96.0.4:2379")
    for name in AFTER_THE_JOB:
        hold(stalled, f"prod-{name}", NO_API)
    add_filler(stalled, "Running", {"running": {}}, "Waiting for deployment rollout to finish", age=400)
    assert stalled.roots() == ["pod.image-pull StatefulSet/etcd"]
