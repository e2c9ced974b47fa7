"""A watch on a fleet that counts as large: what it carries over, and everything that ends the carrying."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from msgspec import Raw

from benchmarks.fleet import faults
from benchmarks.fleet.answers import refusal
from benchmarks.fleet.server import listening
from benchmarks.fleet.world import BINDINGS
from doctor.engine import carrying
from doctor.engine.heartbeats import keep_beating
from doctor.engine.selection import Selection
from doctor.evidence.scrub import Scrubber
from doctor.live import following
from doctor.live.loop import run_loop
from doctor.report.as_json import render_json
from doctor.session import Request, Session
from doctor.tui.setup import pause_after

CHECKS = ("*workloads-propagate", "*without-an-owner", "*search-returns*", "kubernetes.endpoint-*")


class Watch:
    def __init__(self, fleet, config):
        self.fleet = fleet
        request = Request(kubeconfig=str(config), probe_timeout=60, selection=Selection(only=CHECKS), is_routine=True)
        self.request = request.followed()

    def run(self, **changes):
        self.fleet.asked.clear()
        self.session = Session(replace(self.request, **changes))
        return json.loads(render_json(run_loop(self.session.diagnose())))

    @property
    def has_searched(self):
        return any("search/cache" in asked.target for asked in self.fleet.asked)


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    """After so many runs, the next may carry."""
    with listening(10, 30, latency=0) as fleet, pytest.MonkeyPatch.context() as patch:
        patch.setattr(carrying, "FEW", 5)
        patch.setattr(carrying, "MOST_SECONDS", 1e9)
        # The leases' times depend on how fast this machine is.
        patch.setattr(carrying, "keep_beating", lambda *_: True)
        patch.setattr(following, "WATCH_SECONDS", 0.01)
        faults.plant(fleet.world)
        watch = Watch(fleet, fleet.write_kubeconfig(tmp_path_factory.mktemp("watch") / "config"))
        searched = []
        for _ in range(3):
            watch.whole = watch.run()
            searched.append(watch.has_searched)
        assert searched == [True] * 3
        yield watch, watch.request.following.left, dict(watch.request.following._mirrors)


@pytest.fixture
def watch(quiet):
    watch, watch.request.following.left, mirrors = quiet
    watch.request.following._mirrors = dict(mirrors)
    return watch


def results(report):
    return sorted(map(str, report["findings"])), sorted(map(str, report["checks"]))


def answering(monkeypatch, fleet, answer):
    usual = fleet.answers.get
    monkeypatch.setattr(fleet.answers, "get", lambda site, target, only: answer(target) or usual(site, target, only))


def test_an_idle_run_probes_no_member_and_its_report_and_bundle_are_whole(watch):
    report = watch.run()
    assert not watch.has_searched
    assert not [asked.target for asked in watch.fleet.asked if "/proxy/api/v1/" in asked.target]
    assert results(report) == results(watch.whole)
    assert ["last probed" in note for note in report["notes"]] == [True]
    replayed = run_loop(Session(watch.request, recording=watch.session.recording).diagnose())
    assert results(json.loads(render_json(replayed))) == results(report)
    watch.run()
    assert watch.has_searched


@pytest.mark.parametrize("limit", ["MOST_RUNS", "MOST_SECONDS"])
def test_every_check_runs_again_in_time(watch, monkeypatch, limit):
    monkeypatch.setattr(carrying, limit, 0)
    assert (watch.run()["notes"], watch.has_searched) == ([], True)


@pytest.mark.parametrize("change", [{"is_routine": False}, {"probe_timeout": 61}])
def test_a_run_that_the_user_asks_for_or_changes_carries_nothing(watch, change):
    assert (watch.run(**change)["notes"], watch.has_searched) == ([], True)


def test_a_changed_binding_is_judged_at_once_and_then_everything_is(watch, monkeypatch):
    workload = watch.fleet.world.workloads[5]
    binding = json.loads(watch.fleet.world.karmada.lists[BINDINGS].write(workload.binding))
    binding["spec"]["suspension"] = {"scheduling": True}
    binding["metadata"]["resourceVersion"] = "99999999"
    event = json.dumps({"type": "MODIFIED", "object": binding}).encode()
    changed = replace(refusal(200, "", ""), body=event, seconds=0.01)
    answering(monkeypatch, watch.fleet, lambda target: target.startswith(f"{BINDINGS}?watch") and changed)
    before, after = ({(f["code"], f["subject"]["name"]) for f in it["findings"]} for it in (watch.whole, watch.run()))
    assert after ^ before == {("propagation.scheduling-suspended", workload.name)}
    assert watch.has_searched


def test_a_member_that_stops_answering_is_not_carried_as_well(watch, monkeypatch):
    name = watch.fleet.world.workloads[0].members[0]
    lost, site = refusal(503, "ServiceUnavailable", "gone"), watch.fleet.world.members[name]
    usual = watch.fleet.answers.get
    monkeypatch.setattr(
        watch.fleet.answers,
        "get",
        lambda at, target, only: lost if at is site or f"{name}/proxy" in target else usual(at, target, only),
    )
    assert (watch.whole["complete"], watch.run()["complete"]) == (True, False)


def test_checks_that_wait_to_be_carried_are_unknown_when_the_run_is_cut_off(watch, monkeypatch):
    def cut_off(*_):
        raise TimeoutError

    monkeypatch.setattr(carrying.Carrying, "has_news", cut_off)
    unknown = {check["name"] for check in watch.run()["checks"] if check["status"] == "unknown"}
    assert {"karmada.search-returns-member", "karmada.nothing-is-left-without-an-owner"} <= unknown


@pytest.mark.parametrize(
    ("before", "after", "holder", "is_same"),
    [
        (-2, 58, "a", True),
        (598, 659, "a", True),  # The holder's clock is ahead.
        (-2, 58, "b", False),
        (-2, 20, "a", False),
        (-100, -100, "a", False),
        (-100, 58, "a", False),
        (-4000, -4000, "a", True),
        (-4000, 58, "a", False),
    ],
)
def test_a_lease_is_news_when_it_changes_hands_stops_or_comes_back(before, after, holder, is_same):
    then = datetime(2026, 1, 1, tzinfo=UTC)

    def leases(seconds, holder):
        renewed = (then + timedelta(seconds=seconds)).isoformat()
        spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed}
        return [Raw(json.dumps({"metadata": {"name": "x"}, "spec": spec}).encode())]

    assert keep_beating(leases(before, "a"), leases(after, holder), then, then + timedelta(seconds=60)) is is_same


def test_an_heir_hides_what_its_scrubber_did_and_teaches_it_nothing():
    scrub = Scrubber()
    scrub.remember("first-credential")
    scrub.echoes.note_password("hunter2!")
    heir = scrub.heir()
    heir.remember("second-credential")
    text = "first-credential, second-credential, hunter2!"
    assert heir.echoes.remove(heir(text)) == "<redacted>, <redacted>, <redacted>"
    assert scrub(text) == "<redacted>, second-credential, hunter2!"


@pytest.mark.parametrize(("run", "pause"), [(0, 10), (2, 5), (3.5, 2), (4, 2), (4.1, 10), (60, 10)])
def test_two_quick_runs_and_their_pause_fit_into_the_interval_and_slow_runs_rest_for_all_of_it(run, pause):
    assert pause_after(run, 10) == pause
