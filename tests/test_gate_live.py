"""`--wait` and the published CI jobs, against a real API server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from junitparser import JUnitXml

from tests.support.cli import run
from tests.support.programs import DOCTOR, ROOT
from tests.support.reports import HEALTHY

EXAMPLES = ROOT / "docs/examples"
PLUGIN = """
from doctor import MAIN, Fix, Problem, Severity, check
from doctor.kube.types import Service

LATE = Problem("test.late", severity=Severity.FAIL, why="It is not there yet.", settles=True)

@check
async def services_are_done(see):
    for service in await see.list(MAIN, Service, "default"):
        if state := service.metadata.labels.get("state"):
            yield LATE.found(service, f"{service.name} is {state}", evidence=[], fix=Fix(""), severity=Severity(state))
"""


@pytest.fixture
def flags(api, tmp_path):
    (tmp_path / "late.py").write_text(PLUGIN)
    api.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}})
    yield ["check", "--kubeconfig", api.kubeconfig, "--plugin", tmp_path / "late.py", "--only", "late", "-o", "json"]
    api.kubectl("delete", "service", "web")


def test_wait_says_what_it_waits_for_and_ends_when_that_is_over(api, flags):
    api.kubectl("label", "service", "web", "state=fail")
    with subprocess.Popen(
        [DOCTOR, *flags, "--wait", "3m"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as waiting:
        first = waiting.stderr.readline()
        api.kubectl("label", "--overwrite", "service", "web", "state=info")
        second = waiting.stderr.readline()
        api.kubectl("label", "service", "web", "state-")
        report = json.loads(waiting.stdout.read())

    assert [line.partition(" for: ")[2] for line in (first, second)] == ["web is fail\n", "web is info\n"]
    assert (waiting.returncode, report["findings"]) == (0, [])


@pytest.mark.parametrize(
    ("state", "status", "outcome"), [("fail", 1, "gave up"), ("info", 3, "gave up"), ("warn", 0, "ended")]
)
def test_a_wait_that_runs_out_is_not_green(api, flags, state, status, outcome):
    api.kubectl("label", "service", "web", f"state={state}")
    ran = run(*flags, "--wait", "100ms", "--allow-unknown")

    assert ran.status == status
    assert ran.report["notes"][-1].startswith(f"--wait {outcome}")


def test_a_recording_cannot_be_waited_for():
    assert "--wait needs live clusters" in run("check", *HEALTHY, "--wait", "1m").stderr


@pytest.mark.parametrize(
    ("file", "schema"), [("github-actions.yml", "github-workflows"), ("gitlab-ci.yml", "gitlab-ci")]
)
def test_an_example_fits_its_platforms_schema(file, schema):
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", f"vendor.{schema}", EXAMPLES / file]
    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout


def job(script, folder, **variables):
    environment = os.environ | {"PATH": f"{Path(DOCTOR).parent}:{os.environ['PATH']}"} | variables
    done = subprocess.run(["bash", "-e", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads((folder / "doctor.json").read_text())["complete"]


def test_the_github_job_writes_its_summary_and_leaves_no_kubeconfig(api, tmp_path):
    steps = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]["doctor"]["steps"]
    [step] = [step for step in steps if step.get("name") == "Diagnose"]
    secrets = dict.fromkeys(step["env"], api.kubeconfig.read_text())
    job(step["run"], tmp_path, RUNNER_TEMP=str(tmp_path), GITHUB_STEP_SUMMARY=str(tmp_path / "summary"), **secrets)

    assert (tmp_path / "summary").read_text().startswith("# fleet-doctor: No fault found.")
    assert {path.name for path in tmp_path.iterdir()} == {"summary", *steps[-1]["with"]["path"].split()}


def test_the_gitlab_job_writes_its_artifacts(api, tmp_path):
    fleet = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["fleet"]
    job(fleet["script"][0], tmp_path, KARMADA_KUBECONFIG=str(api.kubeconfig), HOST_KUBECONFIG=str(api.kubeconfig))
    junit = JUnitXml.fromfile(str(tmp_path / fleet["artifacts"]["reports"]["junit"]))

    assert (junit.tests > 10, junit.failures, junit.errors) == (True, 0, 0)
    assert all((tmp_path / name).exists() for name in fleet["artifacts"]["paths"])
