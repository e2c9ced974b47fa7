"""The installed commands, as a new user runs them."""

import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctor import shell
from fixtures.faults.diagnosis import RECORDINGS
from tests.support.programs import DOCTOR, ROOT, doctor


@pytest.mark.parametrize("name", ["doctor", "fleet-doctor", "kubectl-fleet_doctor"])
def test_each_command_name_is_installed(name):
    result = subprocess.run([Path(DOCTOR).with_name(name), "--version"], capture_output=True, text=True)
    assert result.stdout.startswith("fleet-doctor 0.")


def test_make_run_shows_the_recording_when_there_is_no_kubeconfig():
    result = subprocess.run(["make", "--silent", "--old-file=setup", "run"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0
    assert "Recording" in result.stdout
    assert "etcd is scaled to zero" in result.stdout


def test_check_without_a_kubeconfig_says_what_to_give():
    result = doctor("check")
    assert (result.returncode, result.stdout) == (2, "")
    assert "--kubeconfig" in result.stderr


def test_the_report_leads_with_the_cause_and_shows_consequences_and_fix_beneath():
    text = doctor("check", "--from", RECORDINGS / "etcd-not-running.tar.gz").stdout
    parts = [
        "etcd is scaled to zero",
        "spec.replicas",
        "karmada-apiserver crash-loops",
        "--replicas=1",
        "1 root cause.",
    ]
    assert sorted(parts, key=text.index) == parts


def test_the_json_report_keeps_the_contract():
    result = doctor("check", "--from", RECORDINGS / "etcd-not-running.tar.gz", "-o", "json")
    report = json.loads(result.stdout)
    cause = report["findings"][0]

    assert (result.returncode, report["schema"], report["complete"]) == (1, 1, False)
    assert report["observed_at"].endswith("Z")
    assert cause["subject"] == {
        "cluster": "host",
        "group": "apps",
        "kind": "StatefulSet",
        "namespace": "karmada-system",
        "name": "etcd",
    }
    assert (cause["code"], cause["severity"], cause["caused_by"]) == ("pod.zero-replicas", "fail", [])
    assert set(cause["evidence"][0]) == {"source", "vantage", "text"}
    blocked = [check for check in report["checks"] if check["blocked_by"]]
    assert {(check["status"], *check["blocked_by"]) for check in blocked} == {("unknown", cause["id"])}


@pytest.mark.parametrize(("flags", "status"), [((), 0), (("--fail-on", "warn"), 1), (("--fail-on", "often"), 2)])
def test_a_warning_fails_the_run_only_when_asked(flags, status):
    bundle = RECORDINGS / "certificate-expiring.tar.gz"
    assert doctor("check", "--from", bundle, "--allow-unknown", *flags).returncode == status


def test_list_names_every_check_with_its_healthy_condition():
    listed = json.loads(doctor("list", "-o", "json").stdout)
    assert "kubernetes.pods-run" in [check["name"] for check in listed["checks"]]
    assert all(check["title"].endswith(".") for check in listed["checks"])
    assert listed["broken_plugins"] == {}


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1, max_size=4))
def test_any_text_reaches_a_printed_command_as_one_argument(words):
    line = shell.command("printf", r"%s\0", *words)
    printed = subprocess.run(["bash", "-c", line], capture_output=True).stdout.decode()
    assert line.isprintable()
    assert printed.split("\0")[:-1] == words


def test_a_kubeconfig_that_was_not_given_is_a_variable_that_stops_the_command():
    line = shell.command("echo", shell.variable("HOST_KUBECONFIG"))
    result = subprocess.run(["env", "-i", "bash", "-c", line], capture_output=True, text=True)
    assert result.returncode
    assert "HOST_KUBECONFIG" in result.stderr
