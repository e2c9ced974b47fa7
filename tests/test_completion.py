"""Completion, as a real bash calls it."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.programs import DOCTOR


def offered(line):
    script = """
        eval "$(doctor --show-completion bash)"
        read -ra COMP_WORDS <<< "$1"
        [[ $1 == *" " ]] && COMP_WORDS+=("")
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _doctor_completion doctor
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    environment = os.environ | {"PATH": f"{Path(DOCTOR).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script, "bash", line], env=environment, capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.split()


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("doctor pre", "preflight"),
        ("doctor check --host-k", "--host-kubeconfig"),
        ("doctor check -o jun", "junit"),
        ("doctor check --skip kubernetes.pods-r", "kubernetes.pods-run"),
        ("doctor explain pod.cra", "pod.crash-loop"),
        ("doctor demo sea", "search"),
    ],
)
def test_a_prefix_is_completed(line, word):
    assert offered(line) == [word]


def test_contexts_come_from_the_kubeconfig_on_the_line_and_never_hold_shell(tmp_path):
    contexts = [{"name": name, "context": {"cluster": "c"}} for name in ("karmada", "host", "$(date)")]
    (tmp_path / "config").write_text(yaml.safe_dump({"contexts": contexts}))

    assert offered(f"doctor check --kubeconfig {tmp_path}/config --host-context ") == ["karmada", "host"]


def test_a_kubeconfig_that_cannot_be_read_offers_nothing(tmp_path):
    assert offered(f"doctor check --kubeconfig {tmp_path}/absent --context ") == []
