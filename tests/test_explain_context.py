"""A common error gets its cause from the text around it, and a weak match does not stand in for an unknown error."""

import pytest

from doctor.explain import explain_text
from doctor.model.problem import known_error
from tests.test_explain import PROBLEMS, codes, matches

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
    [match] = matches(quiet + "".join(prefix + line for line in STACK.splitlines(keepends=True)))
    assert match.values == {"function": "gears.Box.Turn"}
    assert "gears.Box.Turn" in match.fix


def test_a_stack_of_another_program_names_its_first_function_after_the_handlers():
    foreign = STACK.replace("github.com/karmada-io/karmada", "example.org/shop")
    assert matches(foreign)[0].values == {"function": "sets.String.Insert"}
    assert matches(STACK.splitlines()[0])[0].values == {}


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
