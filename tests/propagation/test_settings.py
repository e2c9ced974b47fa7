"""The flags and gates that decide what Karmada does with a workload. The recording is edited: see `World`."""

import pytest

from doctor import MAIN
from doctor.kube.types import ValidatingWebhookConfiguration
from fixtures.faults.workloads import DIVIDED, on
from tests.support.old_releases import aged

MANAGER = "karmada-controller-manager"
BOTH = "member1", "member2"
FAILOVER = "--feature-gates=Failover=true", "--enable-no-execute-taint-eviction=true"


def add_flags(world, *flags, program=MANAGER):
    with world.template(program) as spec:
        spec["containers"][0]["command"] += flags


def half_on_dead_member(world, **placement):
    world.propagate(on(*BOTH, **placement) | DIVIDED, dict.fromkeys(BOTH, 1))
    world.member("member2", ready="False")


@pytest.mark.parametrize(
    ("lists", "is_off"),
    [(("*", "hpaScaleTargetMarker"), False), (("-binding", "*"), True), (("*,-binding", "binding"), True)],
)
def test_lists_of_controllers_add_up_and_the_first_word_on_one_decides(world, lists, is_off):
    world.propagate()
    world.set_flag(MANAGER, "controllers", None)
    add_flags(world, *(f"--controllers={names}" for names in lists))
    assert ["without its binding controller" in f.summary for f in world.why().findings] == [True] * is_off


def test_lists_of_skipped_namespaces_add_up(world):
    world.add_template()
    world.add_policy()
    add_flags(world, "--skipped-propagating-namespaces=team", "--skipped-propagating-namespaces=kube-.*")
    assert world.fault("template-skipped", "team,kube-.*").subject.name == "karmada-controller-manager"


@pytest.mark.parametrize(("flag", "own", "other"), [("apis", "apps/v1", "batch"), ("namespaces", "team", "other")])
def test_a_workload_that_is_skipped_after_it_was_propagated_no_longer_follows_its_edits(world, flag, own, other):
    world.propagate()
    world.set_flag(MANAGER, f"skipped-propagating-{flag}", other)
    world.assert_quiet()
    world.set_flag(MANAGER, f"skipped-propagating-{flag}", own)
    assert world.fault("template-skipped", own).subject.name == MANAGER


def test_the_other_kinds_of_a_skipped_api_stay_skipped(world):
    world.add_template()
    world.add_policy()
    add_flags(world, "--skipped-propagating-apis=batch;apps/v1/StatefulSet,Deployment")
    world.fault("template-skipped", '"--skipped-propagating-apis=batch;apps/v1/StatefulSet"')


def test_lists_of_gates_add_up(world):
    half_on_dead_member(world)
    add_flags(world, *FAILOVER, "--feature-gates=PropagateDeps=false")
    assert "gate" not in world.fault("not-evicted").summary


@pytest.mark.parametrize(
    ("tag", "words"),
    [
        *((tag, "no NoExecute taint yet") for tag in ("v1.8.7", "v1.9.9", "v1.10.7", "v1.11.3")),
        *((tag, "gate is off") for tag in ("v1.3.6", "v1.9.10", "v1.10.8", "v1.11.4", "v1.11.9", "v1.12.0")),
        ("1.11", "gate is not set"),
    ],
)
def test_the_failover_gates_default_goes_by_the_patch_release(world, tag, words):
    half_on_dead_member(world)
    assert words in aged(world, int(tag.split(".")[1]), tag).fault("not-evicted").summary


def test_the_webhook_is_first_made_to_allow_a_no_execute_taint_policy_where_it_would_deny_it(world):
    half_on_dead_member(world)
    add_flags(world, *FAILOVER)
    [creation] = world.fault("not-evicted", "ClusterTaintPolicy").fix.commands
    hook = {"webhooks": [{"name": "clustertaintpolicy.karmada.io"}]}
    world.put(MAIN, ValidatingWebhookConfiguration, world.named("validating-config", None) | hook)
    fix = world.fault("not-evicted").fix
    assert ("--allow-no-execute-taint-policy=true" in fix.commands[0], fix.commands[-1]) == (True, creation)
    add_flags(world, "--allow-no-execute-taint-policy=true", program="karmada-webhook")
    assert world.fault("not-evicted").fix.commands == [creation]


@pytest.mark.parametrize(("placement", "is_evicted"), [(on("member1"), False), (on(*BOTH) | DIVIDED, True)])
@pytest.mark.parametrize("state", [{"ready": "False"}, {"taints": [{"key": "drain", "effect": "NoExecute"}]}])
def test_no_command_evicts_a_workload_that_has_nowhere_to_go(world, placement, is_evicted, state):
    world.propagate(placement)
    world.member("member1", **state)
    [found] = [finding for finding in world.check().findings if finding.code == "propagation.not-evicted"]
    assert (found.severity, bool(found.fix.commands), found.fix.destroys) == ("fail", is_evicted, is_evicted)


@pytest.mark.parametrize(("limit", "operations"), [({"tolerationSeconds": 900}, 1), ({}, 0)])
def test_a_toleration_is_shortened_and_one_without_a_limit_is_left_to_its_owner(world, limit, operations):
    half_on_dead_member(world, clusterTolerations=[{"key": "down", "operator": "Exists"} | limit])
    world.member("member2", ready="False", taints=[{"key": "down", "effect": "NoExecute"}])
    add_flags(world, *FAILOVER)
    script = world.fault("not-evicted", "tolerates").fix.script
    assert (script.count('"op":"test"'), script.count('"op":"replace"')) == (operations, operations)
    assert '"op":"remove"' not in script
