"""Fixes at a member's door keep what runs, and go to the right place. The recording is edited: see `World`."""

import msgspec
import pytest

from doctor import MAIN, HttpGet, Route
from doctor.evidence.questions import HttpAnswer
from doctor.karmada.members.routes import LOGIN_PATH
from doctor.karmada.types.bindings import ResourceBinding
from doctor.karmada.types.clusters import Cluster
from doctor.karmada.types.works import Work
from doctor.kube.types import Deployment, Namespace
from doctor.model.subject import member_cluster
from doctor.testing import root_causes
from doctor_karmada.propagation.delivery.works import SKIP_LABEL
from fixtures.faults.workloads import on

CONFLICT = "Karmada will not manage this resource"
OVER_QUOTA = (
    "is forbidden: exceeded quota: objects, requested: count/deployments.apps=1, used: count/deployments.apps=2,"
)


def test_a_takeover_saves_the_members_object_first_and_says_that_it_destroys(world):
    world.propagate()
    world.refuse(CONFLICT)
    fix = world.fault("conflict", "Rename one").fix
    backup, takeover = fix.commands
    assert ("clusters/member1/proxy" in backup, "umask 077" in backup) == (True, True)
    assert ("conflict-resolution=overwrite" in takeover, fix.destroys) == (True, True)


def test_no_command_uses_a_member_kubeconfig_that_leads_to_another_cluster(world):
    world.propagate()
    world.member("member1", id="the-real-one")
    targets, name = world.recording.targets, member_cluster("member1")
    targets[name] = msgspec.structs.replace(targets[MAIN], cluster=name, member="member1", files=("stranger.config",))
    world.put(name, Namespace, world.named("kube-system", None))
    world.answer(HttpGet(Route(name), LOGIN_PATH), HttpAnswer(200))
    world.refuse(CONFLICT)
    script = world.fault("conflict").fix.script
    assert ("stranger.config" in script, "clusters/member1/proxy" in script) == (False, True)
    world.put(name, Namespace, world.named("kube-system", None, uid="the-real-one"))
    assert "stranger.config" in world.fault("conflict").fix.script


def test_an_edit_of_a_template_says_what_helm_and_a_lazy_policy_do_with_it(world):
    world.propagate(activationPreference="Lazy")
    with world.edit(MAIN, Deployment, "api") as template:
        template["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "Helm"}
    world.refuse(CONFLICT)
    world.fault("conflict", "The policy is Lazy", "Helm manages this object")


def test_a_namespace_is_created_by_hand_only_where_karmada_never_will(world):
    world.propagate()
    world.refuse('namespaces "team" not found')
    assert not world.fault("namespace-missing", "doctor why namespace/team").fix.commands
    world.put(MAIN, Namespace, world.named("team", None, labels={SKIP_LABEL: "true"}))
    world.fault("namespace-missing", "get namespace/team --ignore-not-found", "create -f -")


def test_members_that_refuse_for_different_reasons_are_two_findings(world):
    world.propagate(on("member1", "member2"), {"member1": 1, "member2": 1})
    works = world.objects(MAIN, Work)
    for work, message in zip(works, (OVER_QUOTA, 'admission webhook "gate" denied the request'), strict=True):
        work["status"]["conditions"] = [world.condition("Applied", "False", message=message)]
    world.put(MAIN, Work, *works)
    assert sorted(f.subject.cluster for f in world.why().findings if not f.caused_by) == ["member1", "member2"]


def test_a_policy_is_not_edited_because_a_member_has_vanished(world):
    world.propagate(on("member1", "member2"), {"member1": 1, "member2": 1})
    world.delete(MAIN, Cluster, "member2")
    assert not world.fault("cluster-unknown", "why Cluster member2 is gone").fix.commands


def test_no_command_changes_a_label_that_other_policies_may_select_by(world):
    affinity = {"clusterNames": ["member1", "member2"], "labelSelector": {"matchLabels": {"env": "prod"}}}
    world.member("member1", labels={"env": "prod"})
    world.member("member2", labels={"env": "test"})
    world.propagate({"clusterAffinity": affinity})
    assert not world.fault("affinity-unmet", "label member2 with env=prod").fix.commands


def delete_work(world, age, **spec):
    with world.edit(MAIN, Work, "api-") as work:
        work["metadata"] |= {"finalizers": ["karmada.io/execution-controller"], "deletionTimestamp": world.ago(age)}
        work["spec"] = spec


@pytest.mark.parametrize(
    ("preserves", "sign"), [(True, "`Failed to remove annotations and labels`"), (False, "`Failed to delete`")]
)
def test_a_stuck_work_points_to_the_log_line_that_karmada_writes_for_it(world, preserves, sign):
    world.propagate()
    world.delete(MAIN, Deployment, "api")
    world.delete(MAIN, ResourceBinding, "api-")
    delete_work(world, 300, preserveResourcesOnDeletion=preserves)
    world.fault("deletion-stuck", sign)


@pytest.mark.parametrize(
    ("error", "words"),
    [("the disk is full", "repair it: the disk is full"), ("work {} is being deleted", "restart that")],
)
def test_a_stuck_work_is_blamed_on_the_member_only_for_an_error_of_the_deletion(world, error, words):
    world.propagate()
    world.delete(MAIN, Deployment, "api")
    world.delete(MAIN, ResourceBinding, "api-")
    delete_work(world, 300)
    with world.edit(MAIN, Work, "api-") as work:
        name = "{namespace}/{name}".format(**work["metadata"])
    world.set_log(
        "karmada-controller-manager",
        f'E0101 10:00:00.0 1 c.go:1] "Reconciler error" err="{error.format(name)}" Work="{name}"',
    )
    world.fault("deletion-stuck", words)


@pytest.mark.parametrize(
    ("mode", "age", "codes"),
    [
        ("Directly", 300, {"awaits-purge", "deletion-stuck"}),
        ("Immediately", 300, {"awaits-purge", "deletion-stuck"}),
        ("Directly", 5, {"in-flight"}),
        ("Gracefully", 300, {"stalled", "deletion-stuck"}),
    ],
)
def test_a_direct_purge_withholds_the_new_work_until_the_old_one_is_gone(world, mode, age, codes):
    world.propagate(on("member1", "member2"))
    with world.binding() as binding:
        binding["spec"]["clusters"] = [{"name": "member2", "replicas": 1}]
        binding["spec"]["gracefulEvictionTasks"] = [{"fromCluster": "member1", "purgeMode": mode}]
        binding["status"]["aggregatedStatus"] = []
    delete_work(world, age)
    for report in world.why(), world.check():
        assert {finding.code.removeprefix("propagation.") for finding in report.findings} == codes
        if "awaits-purge" in codes:
            assert root_causes(report) == ["propagation.deletion-stuck Cluster/member1"]
