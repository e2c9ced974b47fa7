"""A common error gets its cause from the text around it, and a weak match does not stand in for an unknown error."""

import pytest

from doctor.explain import explain_text
from doctor.model.problem import known_error
from tests.test_explain import PROBLEMS, codes, doctor, effect

HEAD = "E0101 10:00:00.000000       1 "
GEAR = known_error("b.hub", "Why.", "Fix.", "gear is bent", context="yurthub|second gearbox")
STACK = """panic: runtime error: invalid memory address or nil pointer dereference [recovered]
[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x1]

goroutine 7 [running]:
k8s.io/apimachinery/pkg/util/runtime.HandleCrash({0x0, 0x0, 0x0})
	/src/vendor/k8s.io/apimachinery/pkg/util/runtime/runtime.go:56 +0xd7
k8s.io/apimachinery/pkg/util/sets.String.Insert(...)
github.com/karmada-io/karmada/pkg/gears.(*Box).Turn(0x0)
	/src/pkg/gears/box.go:81 +0x146
github.com/karmada-io/karmada/pkg/gears.Run(0x0)
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a gear is bent", []),
        ("In the Second   Gearbox:\n\nError: a gear is bent", ["b.hub"]),
        (f"{HEAD}cache_manager.go:1] a gear is bent", ["b.hub"]),
        (f"{HEAD}detector.go:1] a gear is bent", []),
        (f"{HEAD}run.go:1] a gear is bent", []),
    ],
)
def test_a_context_is_met_by_the_text_or_by_the_speaker(text, expected):
    found = explain_text(text, {GEAR.code: GEAR}).matches
    assert [match.code for match in found] == expected


def test_the_same_error_gets_the_causes_of_its_speaker_and_keeps_the_general_one():
    error = 'Get "https://192.0.2.7:6443/api": dial tcp 192.0.2.7:6443: i/o timeout'
    banner = 'karmada-agent version: version.Info{GitVersion:"v1.18.2"}'
    assert codes(f"{banner}\n{HEAD}run.go:1] {error}") == ["cluster.agent-cannot-dial", "endpoint.filtered"]
    assert codes(f"{HEAD}health_checker.go:1] {error}") == ["yurthub.cannot-dial", "endpoint.filtered"]
    assert codes(f"Unable to connect to the server: {error}") == ["endpoint.filtered"]


@pytest.mark.parametrize("prefix", ["", "2030-01-01T10:00:00.000000000Z stderr F "])
@pytest.mark.parametrize("filler", [0, 500])
def test_a_panic_names_the_innermost_function_of_the_product(prefix, filler):
    quiet = "I0101 10:00:00.000000       1 detector.go:1] Reconciling an object\n" * filler
    match = effect(quiet + "".join(prefix + line for line in STACK.splitlines(keepends=True)))
    assert match.values == {"function": "gears.Box.Turn"}
    assert "gears.Box.Turn" in match.fix


def test_a_stack_of_another_program_names_its_first_function_after_the_handlers():
    foreign = STACK.replace("github.com/karmada-io/karmada", "example.org/shop")
    assert effect(foreign).values == {"function": "sets.String.Insert"}
    assert effect(STACK.splitlines()[0]).values == {}


def test_a_weak_match_gives_way_to_an_unknown_error_that_the_program_died_of():
    waiting = "[karmada-agent-start] Waiting to perform the TLS Bootstrap\n"
    answer = explain_text(waiting + "error: the sprocket is bent", PROBLEMS)
    assert (answer.matches, answer.error) == ([], "the sprocket is bent")
    assert "endpoint.filtered" in codes(waiting + "error: timed out waiting for the condition")


def test_a_write_conflict_is_not_blamed_for_a_later_error():
    conflict = f"{HEAD}a.go:1] the object has been modified; please apply your changes to the latest version\n"
    assert codes(conflict * 2) == ["request.write-conflict"]
    assert codes(f"{conflict}{HEAD}a.go:1] the sprocket is bent") == []


def test_one_line_does_not_fill_the_first_three():
    crowded = f'{HEAD}a.go:1] no matches for kind "Cluster" in version "cluster.karmada.io/v1alpha1"\n'
    assert len(codes(crowded)) >= 3
    assert "pod.out-of-memory" in codes(f"{crowded}{HEAD}a.go:1] OOMKilled")[:3]


def test_a_panic_is_told_as_an_error_whose_cause_is_not_known():
    answer = explain_text(STACK, PROBLEMS)
    assert (answer.matches, answer.effect.code) == ([], "program.panicked")
    first, *rest = doctor("-", stdin=STACK.encode()).stdout.decode().splitlines()
    assert first.startswith("The cause is not identified")
    assert [line.split()[0] for line in rest] == ["Error", "Values", "Means", "Look", "Next"]


@pytest.mark.parametrize("filler", [0, 500])
def test_the_cause_of_another_line_is_not_taken_for_that_of_a_panic(filler):
    quiet = "I0101 10:00:00.000000       1 detector.go:1] Reconciling an object\n" * filler
    answer = explain_text(f"{HEAD}a.go:1] etcdserver: no leader\n{quiet}{STACK}", PROBLEMS)
    assert ([match.code for match in answer.matches], answer.effect.code) == (["etcd.no-leader"], "program.panicked")
    assert "other lines" in answer.note


def test_a_panic_whose_stack_shows_a_known_bug_has_its_cause():
    answer = explain_text(STACK.replace("gears.(*Box).Turn", "modeling.InitSummary"), PROBLEMS)
    assert ([match.code for match in answer.matches], answer.effect) == (["bug.resource-grades-panic"], None)


@pytest.mark.parametrize(
    ("last", "unknown"),
    [("the sprocket is bent", "the sprocket is bent"), ("cannot start: etcdserver: no leader", ""), ("timed out", "")],
)
def test_an_unknown_fatal_error_is_told_beside_the_causes_of_earlier_lines(last, unknown):
    answer = explain_text(f"{HEAD}a.go:1] etcdserver: no leader\nError: {last}", PROBLEMS)
    assert ([match.code for match in answer.matches], answer.error) == (["etcd.no-leader"], unknown)


def test_usual_causes_come_after_the_word_that_none_is_proven():
    shown = doctor("Error: INSTALLATION FAILED: failed pre-install: 1 error occurred:\n\t* timed out").stdout.decode()
    assert shown.index("proves none") < shown.index("1. job.failed")


def test_the_error_below_a_count_of_errors_is_the_innermost():
    assert explain_text("Error: 1 error occurred:\n\t* the sprocket is bent", PROBLEMS).error == "the sprocket is bent"


@pytest.mark.parametrize(
    ("cause", "wait", "end"),
    [
        ("setup.etcd-not-ready", "pod: etcd-0 not ready. status: Pending", "pod: etcd-0 is ready. status: Running"),
        (
            "setup.api-server-not-ready",
            "error: timed out waiting for the condition on pods/karmada-apiserver-7b",
            "pod/karmada-apiserver-7b condition met",
        ),
        (
            "setup.component-not-ready",
            "pod: karmada-webhook-7b not ready. status: ContainerCreating",
            "pod: karmada-webhook-7b is ready. status: Running",
        ),
        (
            "setup.cluster-api-unavailable",
            "Waiting for APIService(v1alpha1.cluster.karmada.io) condition(Available), will try",
            "Karmada is installed successfully.",
        ),
        (
            "joining.token-invalid",
            "[karmada-agent-start] Waiting to perform the TLS Bootstrap",
            "[karmada-agent-start] Waiting to construct karmada-agent kubeconfig",
        ),
        (
            "yurt.certificate-request-pending",
            f"{HEAD}start.go:1] certificate yurttunnel-agent not signed, waiting...",
            f"{HEAD}start.go:1] certificate yurttunnel-agent ok",
        ),
        (
            "yurthub.cloud-unreachable",
            f"{HEAD}prober.go:1] remote server https://192.0.2.1:6443 becomes unhealthy from 10:00",
            f"{HEAD}prober.go:1] remote server https://192.0.2.1:6443 becomes healthy from 10:01",
        ),
        (
            "pod.unschedulable",
            "  Warning  FailedScheduling  9m  default-scheduler  0/1 nodes are available: 1 Insufficient cpu.",
            "  Normal   Scheduled         8m  default-scheduler  Successfully assigned shop/web to n1",
        ),
        (
            "machine.flannel-not-running",
            "  Warning  FailedCreatePodSandBox  9m  kubelet  open /run/flannel/subnet.env: no such file or directory",
            "  Normal   Started                 8m  kubelet  Started container web",
        ),
    ],
)
def test_a_fault_counts_until_a_later_line_ends_it(cause, wait, end):
    assert codes(f"{wait}\n{wait}\n{end}\n") == []
    assert cause in codes(f"{wait}\n{end}\n{wait}\n")


def test_the_end_of_one_wait_leaves_the_next():
    waits = "error: timed out waiting for the condition on pods/{}\n".format
    text = waits("etcd-0") + "pod/etcd-0 condition met\n" + waits("karmada-apiserver-7b")
    assert codes(text) == ["setup.api-server-not-ready"]
