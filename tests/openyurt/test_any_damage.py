import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.edge import CUT_OFF, NEW, OLD, Files, column, sound

CONTENTS = ["", CUT_OFF, "{}", "null", '{"kind":"Pod"}', '{"apiVersion":"v1","kind":"Pod","metadata":{"name":"x"}}']
SYMPTOMS = {"node.pod-stays-down", "hub.not-ready-offline"}


@pytest.fixture(scope="module", params=[OLD, NEW])
def original(request, tmp_path_factory):
    return sound(request.param, tmp_path_factory.mktemp("original")).path


def damage(cache, path, how):
    if how == "backup":
        cache.rename(path, path.with_name(f"tmp_{path.name}"))
        return
    cache.remove(path)
    if how == "folder":
        cache.mkdir(path)
    elif how != "remove":
        cache.write(path, how)


@settings(max_examples=30)
@given(st.data())
def test_whatever_is_damaged_each_symptom_has_a_cause_and_a_failing_pod_list_is_never_green(original, data):
    paths = sorted(path.relative_to(original) for path in original.rglob("*") if "events" not in str(path))
    path = data.draw(st.sampled_from(paths))
    how = data.draw(st.sampled_from(["remove", "backup", "folder", *CONTENTS]))
    with tempfile.TemporaryDirectory() as folder:
        cache = Files(shutil.copytree(original, Path(folder, "cache")))
        damage(cache, path, how)
        report, pods = cache.diagnose(), cache.ask("/api/v1/pods")

    assert not SYMPTOMS & {finding.code for finding in report.root_causes}
    # A pod that is simply gone leaves no trace in the cache.
    if pods[0] != 200 or (pods[1] != 3 and how not in ("remove", "folder")):
        assert report.findings
        assert list(column(report, "pods", "Verdict").values()) != ["returns"] * 3
