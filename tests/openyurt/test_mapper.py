import json
import subprocess

import pytest

from tests.support.cli import run
from tests.support.edge import CAPTURES, MAPPER, NEW, OLD, captured, column, roots

CRDS = "cilium-agent/customresourcedefinitions.v1.apiextensions.k8s.io"
MISLABELLED = "mapper.metadata-list-mislabelled"


def failures(report):
    return [finding for finding in report.findings if finding.severity == "fail"]


def test_a_sound_cache_is_silent(cache):
    report = cache.diagnose()
    assert (report.findings, report.complete) == ([], True)


def test_ciliums_list_is_one_root_cause_with_no_other_pack_in_sight():
    result = run("node", "--cache-dir", CAPTURES / f"{OLD}-cache.tar.gz", "-o", "json")
    report = json.loads(result.stdout)
    [finding] = [finding for finding in report["findings"] if finding["severity"] == "fail"]

    assert (result.status, finding["code"], finding["caused_by"]) == (1, MISLABELLED, [])
    for named in "cilium-agent", MAPPER, "apiextensions.k8s.io/v1/partialobjectmetadatas", "v1.6.0", "only hides":
        assert named in json.dumps(finding)
    assert {check["name"].partition(".")[0] for check in report["checks"]} == {"openyurt"}
    assert report["targets"] == []


def test_a_new_hubs_metadata_list_is_no_fault(tmp_path):
    report = captured(NEW, tmp_path).diagnose()
    assert roots(report) == ["warn autonomy.not-enabled", "warn boot.endpoints-go-stale", "warn mapper.wrong-plural"]


def test_adding_the_key_does_not_cure_the_metadata_list(tmp_path):
    cache = captured(OLD, tmp_path)
    with cache.edit(MAPPER) as mapper:
        mapper["apiextensions.k8s.io/v1/customresourcedefinitions"] = "CustomResourceDefinition"
    [finding] = failures(cache.diagnose())
    assert (finding.code, "406" in finding.summary) == (MISLABELLED, True)


def test_after_an_upgrade_old_files_matter_until_the_list_is_made_again(new, tmp_path):
    (captured(OLD, tmp_path).path / CRDS).rename(new.path / CRDS)
    assert roots(new.diagnose()) == []

    new.remove("cilium-agent/partialobjectmetadatas.v1.meta.k8s.io")
    [finding] = failures(new.diagnose())
    assert (finding.code, "Upgrade" in finding.fix.text) == (MISLABELLED, False)


def test_wrong_keys_without_files_only_warn(tmp_path):
    cache = captured(OLD, tmp_path)
    cache.remove("cilium-agent")
    assert f"warn {MISLABELLED}" in roots(cache.diagnose())


@pytest.mark.parametrize("content", ['{"a/v1/b":"B', "[]", b"\xef\xbb\xbf{}", "[" * 100_000], ids=range(4))
def test_an_unparsable_mapper_keeps_every_pod_down(content, cache):
    cache.write(MAPPER, content)
    report = cache.diagnose()
    assert roots(report) == ["fail mapper.unparsable"]
    assert set(column(report, "pods", "Verdict").values()) == {"stays down"}


@pytest.mark.parametrize("content", ["", "null", None])
def test_an_empty_mapper_is_the_one_cause_of_its_missing_keys(content, cache):
    cache.remove(MAPPER) if content is None else cache.write(MAPPER, content)
    assert roots(cache.diagnose()) == ["fail mapper.empty"]


def test_an_empty_mapper_that_nothing_needs_is_no_fault(old):
    old.write(MAPPER)
    old.remove("edge-app")
    old.remove("yurthub/nodepools.v1beta1.apps.openyurt.io")
    assert roots(old.diagnose()) == ["warn cache.hub-data-missing"]


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        (["widget"], []),
        (["widgets"], ["fail mapper.key-missing"]),
        (["widget", "widgets"], ["fail mapper.key-missing"]),
    ],
)
def test_lists_need_the_plural_key(lost, expected, cache):
    with cache.edit(MAPPER) as mapper:
        for name in lost:
            del mapper[f"example.com/v1/{name}"]
    report = cache.diagnose()
    assert roots(report) == expected
    assert column(report, "mapper", "State")["example.com/v1/widgets"] == ("key missing" if expected else "mapped")


def test_a_built_in_kind_needs_a_key_only_on_a_hub_that_is_older_than_it(new):
    assert roots(new.diagnose()) == []
    assert "fail mapper.key-missing" in roots(new.diagnose(hub_version="1.6.0"))


def test_the_printed_edit_cures_a_wrong_plural(tmp_path):
    cache = captured(NEW, tmp_path)
    [finding] = [finding for finding in cache.diagnose().findings if finding.code == "mapper.wrong-plural"]
    assert "mouses" in finding.summary

    subprocess.run(finding.fix.commands[0].replace("/etc/kubernetes", str(tmp_path)), shell=True, check=True)

    assert cache.ask("/apis/example.com/v1/mice", "edge-app") == (200, 1)
    assert "warn mapper.wrong-plural" not in roots(cache.diagnose())
