"""A template that has lost its policy, or that two policies want. The recording is edited: see `World`."""

import json
import shlex

import pytest

from doctor import MAIN
from doctor.karmada.types.overrides import ClusterOverridePolicy, OverridePolicy
from doctor.karmada.types.policies import PropagationPolicy
from doctor.kube.types import ConfigMap, Deployment
from fixtures.faults.workloads import DEPLOYMENT, DIVIDED, on

MANAGER = "karmada-controller-manager"
BOTH = "member1", "member2"
API = DEPLOYMENT | {"name": "api"}
RELEASE = '"propagationpolicy.karmada.io/permanent-id":null'


def by_tier(tier, kind=Deployment):
    selector = {"apiVersion": kind.resource.api_version, "kind": kind.resource.kind}
    return selector | {"labelSelector": {"matchLabels": {"tier": tier}}}


def relabel(world, tier, kind=Deployment):
    with world.edit(MAIN, kind, "api") as template:
        template["metadata"]["labels"] = {"tier": tier}


def drop_policy(world, kind=Deployment):
    """As Karmada does: the claims go, and the placement stays."""
    world.delete(MAIN, PropagationPolicy, "placement")
    for edited in world.edit(MAIN, kind, "api"), world.binding():
        with edited as item:
            item["metadata"]["annotations"] = {}


def printed_policy(finding):
    words = shlex.split(finding.fix.commands[0])
    return json.loads(words[words.index("printf") + 2])


@pytest.mark.parametrize("kind", [Deployment, ConfigMap])
def test_a_template_that_is_relabelled_out_of_its_policy_is_frozen(world, kind):
    world.propagate(on(*BOTH), dict.fromkeys(BOTH, 1), kind=kind)
    world.add_policy(placement=on(*BOTH), selector=by_tier("web", kind))
    relabel(world, "web", kind)
    world.assert_quiet(kind=kind.resource.plural)
    relabel(world, "backend", kind)
    found = world.fault("no-policy", "team/placement, differs in label", RELEASE, kind=kind.resource.plural)
    assert (found.severity, printed_policy(found)["spec"]["placement"]) == ("fail", on(*BOTH))
    assert [finding.summary for finding in world.check().findings] == [found.summary]


def test_a_stale_claim_keeps_away_the_policy_that_selects_the_template_now(world):
    world.propagate()
    world.add_policy(selector=by_tier("web"))
    world.add_policy("backend", placement=on("member2"), selector=by_tier("backend"))
    relabel(world, "backend")
    found = world.fault("claimed-by-another", "does not select it", "deletes the workload from member1", RELEASE)
    assert (found.severity, found.subject.name, found.fix.destroys) == ("fail", "backend", True)


def test_a_copy_that_carries_the_claim_of_its_original_gets_no_binding(world):
    claim = {"propagationpolicy.karmada.io/name": "original", "propagationpolicy.karmada.io/namespace": "team"}
    world.add_template(annotations=claim)
    world.add_policy("original", selector=DEPLOYMENT | {"name": "web"})
    assert world.check().findings == []
    world.add_policy()
    assert world.fault("claimed-by-another", "team/original, which does not select it").fix.destroys is False


def test_a_template_with_only_the_label_of_its_claim_follows_the_policy_of_its_binding(world):
    world.propagate()
    world.add_template(labels={"propagationpolicy.karmada.io/permanent-id": "copied"})
    world.assert_quiet()


def test_a_bound_template_that_a_new_policy_has_not_claimed_is_not_said_to_lack_a_binding(world):
    world.propagate()
    drop_policy(world)
    world.add_policy("new", age=5)
    world.assert_quiet("in-flight")
    world.add_policy("new")
    world.fault("stalled", "is not claimed by new")


def test_the_policy_for_a_workload_that_lost_its_own_keeps_all_that_the_binding_has(world):
    placement, settings = on(*BOTH) | DIVIDED, {"propagateDeps": True, "conflictResolution": "Overwrite"}
    world.propagate(placement, dict.fromkeys(BOTH, 2), **settings)
    drop_policy(world)
    world.add_policy("api-deployment", placement=on("member3"), selector=DEPLOYMENT | {"name": "aip"})
    made = printed_policy(world.fault("no-policy", "keeps the workload on member1, member2"))
    assert made["spec"] == settings | {"placement": placement, "resourceSelectors": [API | {"namespace": "team"}]}
    assert made["metadata"]["name"].startswith("api-deployment-")


def test_without_a_copy_of_the_placement_the_shares_become_weights(world):
    world.propagate(on(*BOTH) | DIVIDED, {"member1": 3, "member2": 1})
    drop_policy(world)
    with world.binding() as binding:
        del binding["spec"]["placement"]
    division = printed_policy(world.fault("no-policy"))["spec"]["placement"]["replicaScheduling"]
    assert [rule["weight"] for rule in division["weightPreference"]["staticWeightList"]] == [3, 1]


@pytest.mark.parametrize(("generation", "severity"), [(3, "warn"), (4, "fail")])
def test_a_workload_without_a_policy_is_a_failure_once_an_edit_waits(world, generation, severity):
    world.propagate()
    drop_policy(world)
    with world.edit(MAIN, Deployment, "api") as template, world.binding() as binding:
        template["metadata"]["generation"] = generation
        binding["status"]["aggregatedStatus"][0]["status"] = {"resourceTemplateGeneration": 2}
    assert world.fault("no-policy").severity == severity


@pytest.mark.parametrize(("replicas", "severity"), [(1, "warn"), (4, "fail")])
def test_scaling_counts_as_an_edit_in_a_release_that_reports_no_generations(world, replicas, severity):
    world.propagate()
    drop_policy(world)
    with world.edit(MAIN, Deployment, "api") as template:
        template["spec"]["replicas"] = replicas
    assert world.fault("no-policy").severity == severity


def test_the_scheduler_is_not_blamed_for_a_binding_that_it_ignores(world):
    world.propagate(on(*BOTH), kind=ConfigMap, body={})
    with world.binding() as binding:
        binding["metadata"]["generation"] = 4
        binding["status"]["schedulerObservedGeneration"] = 3
        binding["spec"]["requiredBy"] = [{"name": "web-deployment", "clusters": binding["spec"]["clusters"]}]
    assert [finding.code for finding in world.why("configmap").findings] == ["propagation.in-flight"]
    drop_policy(world, ConfigMap)
    world.assert_quiet(kind="configmap")
    with world.binding() as binding:
        binding["status"]["schedulerObservedGeneration"] = 4
    world.assert_quiet(kind="configmap")


@pytest.mark.parametrize(
    "selector", [{"apiVersion": "v1", "kind": "Service", "name": "web"}, DEPLOYMENT | {"name": "billing"}]
)
def test_an_unrelated_policy_is_not_called_near(world, selector):
    world.add_template()
    world.add_policy(selector=selector)
    [found] = world.why().findings
    assert (found.summary.endswith("No policy comes near"), "placement/" in found.fix.script) == (True, False)


def test_check_and_why_name_the_same_nearest_policy(world):
    world.propagate()
    drop_policy(world)
    world.add_template("web", labels={"tier": "web"})
    world.add_policy("busy", selector=by_tier("web"))
    world.add_policy("idle", selector=by_tier("db"))
    [swept], [asked] = ([f for f in r.findings if f.subject.name == "api"] for r in (world.check(), world.why()))
    assert (swept.summary, "team/busy" in swept.summary) == (asked.summary, True)


def test_a_policy_waits_only_for_overrides_of_its_own_scope(world):
    world.add_template()
    world.put(MAIN, ClusterOverridePolicy, world.named("tuning", None))
    world.add_policy(dependentOverrides=["tuning"])
    world.fault("dependent-override-missing", "waits for OverridePolicy tuning", '"op":"remove"')
    world.add_policy(dependentOverrides=["tunning"])
    assert world.fault("dependent-override-missing", "Create OverridePolicy tunning").fix.commands == []
    world.delete(MAIN, PropagationPolicy, "placement")
    world.put(MAIN, OverridePolicy, world.named("local"))
    world.add_policy(namespace=None, dependentOverrides=["local"])
    world.fault("dependent-override-missing", "waits for ClusterOverridePolicy local")
    world.add_policy(namespace=None, dependentOverrides=["tuning"], age=5)
    world.assert_quiet("in-flight")


def test_preemption_that_the_gate_forbids_names_the_gate(world):
    world.propagate()
    world.add_policy("urgent", placement=on("member2"), priority=10, preemption="Always", age=5)
    assert world.fault("claimed-by-another", "PropagationPolicyPreemption gate is off").severity == "fail"
    world.set_flag(MANAGER, "feature-gates", "PropagationPolicyPreemption=true")
    world.assert_quiet("in-flight")


@pytest.mark.parametrize("preemption", ["Always", "Never"])
def test_a_policy_that_was_replaced_by_a_higher_one_is_no_competitor(world, preemption):
    world.set_flag("karmada-controller-manager", "feature-gates", "PropagationPolicyPreemption=true")
    world.propagate()
    world.add_policy(priority=10, preemption=preemption)
    world.add_policy("previous", placement=on("member2"))
    world.assert_quiet()
    world.add_policy("previous", placement=on("member2"), priority=10 + (preemption == "Always"))
    world.fault("claimed-by-another", "team/previous has no effect")
