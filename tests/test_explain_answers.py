"""What `doctor explain` says: the fix, who spoke, known bugs, and its answer when it knows no cause."""

import json
from collections import Counter
from fnmatch import filter as matching
from pathlib import Path

import pytest

from doctor import Problem
from doctor.engine.plugins import load_catalog
from doctor.explain import explain_text
from doctor.explain.confirm import worded_fix
from doctor.explain.speakers import PROGRAMS
from doctor.model.releases import Releases
from tests.test_explain import PROBLEMS, codes, doctor, effect, matches

INPUTS = Path(__file__).parents[1] / "fixtures/inputs"
ERRORS = json.loads((INPUTS / "errors.json").read_text())
HEAD = "E0101 10:00:00.000000       1 "


@pytest.mark.parametrize("case", ERRORS.values(), ids=ERRORS)
def test_a_reported_error_gets_its_cause_and_fix(case):
    best = matches(case["text"])[0]
    assert best.code == case["code"]
    assert case["in_fix"] in best.fix


@pytest.mark.parametrize(
    ("name", "code", "note"),
    [
        ("binding-status-fragment.txt", "request.node-port-taken", ""),
        ("describe-derived-service.txt", "template.derived-service-has-no-endpoints", "kubectl describe"),
        ("describe-hook-pod.txt", "helm.hook-pod-waits", "kubectl describe"),
        ("get-clusters-table.txt", "cluster.agent-never-reported", "a table"),
        ("fragments-taint-and-toleration.yaml", "template.toleration-seconds-ignored", ""),
    ],
)
def test_pasted_output_gets_its_cause(name, code, note):
    explanation = explain_text((INPUTS / "pasted" / name).read_text(), PROBLEMS)
    assert explanation.matches[0].code == code
    assert note in explanation.note


def test_every_problem_has_a_fix_and_known_speakers():
    assert [code for code, problem in PROBLEMS.items() if not problem.fix] == []
    assert [it.code for it in PROBLEMS.values() if not all(matching(PROGRAMS, name) for name in it.speakers)] == []
    assert matches("etcd.alarm")[0].fix == PROBLEMS["etcd.alarm"].fix


def test_no_code_is_declared_twice():
    modules = [module for pack in load_catalog().packs for module in pack.loaded_modules]
    values = [value for module in modules for value in (*vars(module).values(), *getattr(module, "PROBLEMS", ()))]
    declared = {id(value): value.code for value in values if isinstance(value, Problem)}
    assert [code for code, times in Counter(declared.values()).items() if times > 1] == []


@pytest.mark.parametrize(
    ("text", "speaker", "ruled_out", "same_words"),
    [
        (
            "Warning Failed 2m kubelet Error: open /etc/app/key: no such file or directory",
            "kubelet",
            "pod.file-not-mounted",
            f"{HEAD}run.go:74] open /etc/app/key: no such file or directory",
        ),
        (
            "$ karmadactl join east\nError: context deadline exceeded",
            "karmadactl",
            "etcd.path-undetermined",
            "$ kubectl logs karmada-apiserver-7b\nError: context deadline exceeded",
        ),
        (
            f'{HEAD}planner.go:93] "command failed" err="context deadline exceeded"',
            "karmada-operator",
            "etcd.path-undetermined",
            f'{HEAD}run.go:74] "command failed" err="context deadline exceeded"',
        ),
        (
            f"{HEAD}run.go:74] tls: private key does not match public key",
            "a program in a pod",
            "kubeconfig.key-mismatch",
            "error: tls: private key does not match public key",
        ),
    ],
)
def test_the_speaker_rules_out_a_cause(text, speaker, ruled_out, same_words):
    explanation = explain_text(text, PROBLEMS)
    assert (explanation.matches[0] if explanation.matches else explanation).speaker == speaker
    assert ruled_out not in codes(text)
    assert ruled_out in codes(same_words)


def test_a_line_that_is_ruled_out_does_not_hide_an_earlier_one():
    error = "open /etc/app/key: no such file or directory\n"
    [match] = matches(f"{HEAD}planner.go:1] {error}{HEAD}pod_workers.go:1] {error}")
    assert (match.code, match.line) == ("pod.file-not-mounted", 1)


def test_lines_that_differ_only_in_a_port_are_told_apart():
    lines = [f"{HEAD}a.go:1] dial tcp 192.0.2.1:{port}: i/o timeout\n" for port in (2379, 6443)]
    assert {match.code: match.line for match in matches("".join(lines))} == {
        "etcd.port-filtered": 1,
        "endpoint.filtered": 2,
    }


@pytest.mark.parametrize("filler", [0, 400])
def test_an_unknown_error_gets_its_speaker_innermost_error_and_next_command(filler):
    error = json.dumps(
        'failed to update resource(kind=Widget, shop/web): sprocket "a" is bent, password=hunter2hunter2'
    )
    quiet = "I0101 10:00:00.000000       1 detector.go:1] Reconciling an object\n" * filler
    answer = explain_text(f'{HEAD}objectwatcher.go:9] "Failed" err={error}\n{quiet}', PROBLEMS)
    assert answer.matches == []
    assert answer.speaker.startswith("karmada-controller-manager")
    assert answer.error.startswith('sprocket "a" is bent')
    assert "hunter2" not in repr(answer)
    assert answer.next_step == "doctor why Widget/web -n shop"


def test_a_wrapper_alone_is_no_diagnosis():
    shown = doctor(
        f'{HEAD}planner.go:93] "failed to executed the workflow" err="step two: bent sprocket"'
    ).stdout.decode()
    assert "The cause is not identified" in shown
    assert "Error    bent sprocket" in shown
    assert "Next     doctor check --host-kubeconfig" in shown


def test_a_value_that_a_shell_would_act_on_stays_out_of_the_fix():
    assert worded_fix("Run `x {a} {b} {c}`.", {"a": "east", "b": "$(id)", "c": "--all"}) == "Run `x east B C`."


def test_a_bug_is_judged_by_the_release_that_the_text_shows():
    log = 'karmada-operator version: version.Info{GitVersion:"%s"}\nsecrets "fleet-admin-config" already exists'
    assert matches(log % "v1.16.1")[0].fix == "Upgrade karmada-operator to v1.16.5 or later."
    assert codes(log % "v1.16.5") == ["request.object-exists"]
    assert "v1.15.8 or v1.16.5, or to v1.17.2" in matches(log % "v1.16.0-rc.1")[0].fix


@pytest.mark.parametrize(
    ("version", "has_it", "cure"),
    [
        ((1, 14, 3), False, (1, 15, 7)),
        ((1, 15, 6), True, (1, 15, 7)),
        ((1, 15, 7), False, None),
        ((1, 16, 9), True, (1, 17, 1)),
        ((1, 17, 0), True, (1, 17, 1)),
        ((1, 18, 0), False, None),
    ],
)
def test_a_fix_on_one_branch_says_nothing_about_the_next(version, has_it, cure):
    releases = Releases("karmada-agent", ["1.15.7", "1.17.1"])
    assert (releases.include(version), releases.cure(version)) == (has_it, cure)


def test_a_weak_match_that_wraps_a_telling_error_gives_way_to_that_error():
    wrapper = "Failed to create pod sandbox: "
    answer = explain_text(wrapper + "the sprocket is bent", PROBLEMS)
    assert (answer.matches, answer.error) == ([], "the sprocket is bent")
    assert "not identified" in answer.note
    assert codes(wrapper + "context deadline exceeded") == ["machine.no-pod-network"]


def test_a_family_of_errors_is_named_only_where_no_problem_knows_the_circumstances():
    assert codes('deployments.apps "web" already exists') == ["request.object-exists"]
    assert effect('storageclass.storage.k8s.io "fast" not found') is None
    assert codes('storageclass.storage.k8s.io "fast" not found') == ["pod.volume-unbound"]


def test_a_common_error_counts_only_as_the_last_one():
    common = 'client.go:482: [debug] Ignoring delete failure: configmaps "fleet" not found\n'
    assert codes(common + "Error: INSTALLATION FAILED: failed pre-install: timed out") == ["job.failed"]
    assert codes(common + "Error: INSTALLATION FAILED: bent sprocket") == []


def test_a_common_error_counts_in_a_long_log_only_when_the_program_dies_of_it():
    quiet, error = "I0101 10:00:00.000000 1 a.go:1] Synced\n" * 50, 'secrets "fleet" not found'
    assert effect(f"{quiet}{HEAD}a.go:1] {error}") is None
    assert effect(f'{quiet}{HEAD}run.go:1] "command failed" err={json.dumps(error)}').code == "request.object-missing"
