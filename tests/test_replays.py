"""What `--from` tells of a bundle when no command is named, and of a run that checked nothing."""

import pytest

from doctor.cli.saved_reports import read_report
from fixtures.faults.diagnosis import RECORDINGS
from tests.support import cli

ANSWERS = pytest.mark.parametrize(
    ("recording", "code"),
    [
        ("why/work-conflicts", "propagation.conflict"),
        ("why/workload-awaits-webhook", "pod.zero-replicas"),
        ("access-with-own-token", "access.impersonation-refused"),
        ("join-name-taken", "joining.name-taken"),
        ("register-token-expired", "joining.token-invalid"),
    ],
)


@ANSWERS
def test_a_bundle_prints_the_answer_of_the_command_that_recorded_it(recording, code):
    result = cli.run("--from", RECORDINGS / f"{recording}.tar.gz", "-o", "json")
    assert (result.roots, result.status) == ([code], 1)
    assert [view for view in result.report["views"] if view["is_answer"]]


@ANSWERS
def test_an_anonymized_bundle_keeps_that_answer_in_its_report(recording, code, tmp_path):
    public = tmp_path / "public.tar.gz"
    written = cli.run("bundle", "--from", RECORDINGS / f"{recording}.tar.gz", "--anonymize", "-f", public)
    assert "same codes and causes" in written.stdout
    assert [view for view in read_report(public).views if view.is_answer]
    assert cli.run("--from", public, "-o", "json").roots == [code]


def test_check_by_name_stays_a_check():
    result = cli.run("check", "--from", RECORDINGS / "why/work-conflicts.tar.gz", "-o", "json")
    assert (result.statuses("why", "karmada"), bool(result.statuses("workloads-propagate", "karmada"))) == (set(), True)


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_a_run_in_which_every_check_is_skipped_says_that_and_why(form):
    flags = ("check", "--from", RECORDINGS / "healthy.tar.gz", "-o", form, "--only", "openyurt.node-*")
    blank, checked = cli.run(*flags).stdout, cli.run(*flags, "--only", "pods-run").stdout
    words = ["Nothing was checked", "no node was given", "No fault found"]
    assert [word in blank for word in words] == [True, True, False]
    assert ("Nothing was checked" in checked, "No fault found" in checked) == (False, True)


def test_a_dash_is_not_taken_for_the_name_of_a_bundle_to_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli.run("bundle", "--from", RECORDINGS / "healthy.tar.gz", "-f", "-").assert_refused("standard output")
    assert list(tmp_path.iterdir()) == []
