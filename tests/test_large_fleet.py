"""The simulated fleet of the benchmarks, at a size that a test can afford, and with every list compressed."""

import asyncio
import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from benchmarks.fleet import faults, world
from benchmarks.fleet.answers import AS_METADATA, refusal
from benchmarks.fleet.server import listening
from benchmarks.fleet.world import WORKS
from benchmarks.measuring import shortcomings
from doctor import MAIN, Route
from doctor.bundle.omissions import was_cut_short
from doctor.engine.selection import Selection
from doctor.evidence import object_store
from doctor.evidence.questions import StoredLogin
from doctor.live import objects, pages, probes
from doctor.live.loop import run_loop
from doctor.session import Request, Session
from doctor_karmada.model import search_cache
from tests.support import cli
from tests.support.asking import asking
from tests.support.programs import program, wait_until

MEMBERS, BINDINGS = 10, 120


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    with listening(MEMBERS, BINDINGS, latency=0) as fleet:
        yield fleet, faults.plant(fleet.world), fleet.write_kubeconfig(tmp_path_factory.mktemp("fleet") / "config")


@pytest.fixture
def packed(monkeypatch):
    for name, value in ("PACKED_FROM_BYTES", 0), ("_BLOCK_BYTES", 5000), ("_LONGEST_PLAIN_LIST", 2):
        monkeypatch.setattr(object_store, name, value)
    monkeypatch.setattr(objects, "PAGE_SIZE", 50)
    monkeypatch.setattr(pages, "_QUICK_PAGE_SECONDS", 600)


def test_the_planted_faults_are_found_live_and_in_the_replay(broken, packed, tmp_path):
    fleet, planted, config = broken
    fleet.asked.clear()
    report = cli.check(
        config, "--record", tmp_path / "bundle.tar.gz", "--probe-timeout", "1m", "--timeout", "3m"
    ).report
    assert shortcomings(report, planted) == []
    replayed = cli.run("check", "--from", tmp_path / "bundle.tar.gz", "-o", "json").report
    assert (replayed["findings"], replayed["checks"]) == (report["findings"], report["checks"])
    every_work = [asked for asked in fleet.asked if asked.target.startswith(WORKS) and "Selector" not in asked.target]
    assert [asked.metadata_only for asked in every_work] == [True] * 4


def test_search_is_compared_where_each_member_has_objects(monkeypatch, tmp_path):
    monkeypatch.setattr(world, "WORKLOADS_OF_A_NAMESPACE", world.WORKLOADS_OF_A_POLICY)
    monkeypatch.setattr(search_cache, "MOST_OBJECTS", 2)
    with listening(MEMBERS, 100, latency=0) as fleet:
        left_out = set(list(fleet.world.members)[::2])
        faults.leave_out_of_search(fleet.world, left_out)
        config = fleet.write_kubeconfig(tmp_path / "config")
        report = cli.check(config, "--only", "*search-returns*", "--probe-timeout", "1m").report
    assert shortcomings(report, {("search.member-missing", name) for name in left_out}) == []
    assert all("/namespaces/" in asked.target for asked in fleet.asked if "search/cache" in asked.target)


def test_a_probe_that_no_check_waited_for_does_not_cut_the_bundle_short(broken, monkeypatch, tmp_path):
    async def never(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr(probes, "handshake", never)
    request = Request(kubeconfig=str(broken[2]), probe_timeout=60, selection=Selection(only=["*without-an-owner"]))
    session = Session(request)
    assert run_loop(session.diagnose()).complete
    assert not was_cut_short(session.recording)
    assert run_loop(Session(request, recording=session.recording).diagnose()).complete


def test_a_glance_at_each_member_finds_the_same_and_older_bundles_answer_it(broken, monkeypatch, tmp_path):
    fleet, planted, config = broken
    monkeypatch.setattr(search_cache, "MOST_OBJECTS", 2)
    only, bundle = ("--only", "*search-returns*"), tmp_path / "bundle.tar.gz"
    missing = {root for root in planted if root[0] == "search.member-missing"}
    assert shortcomings(cli.check(config, *only, "--record", bundle, "--probe-timeout", "1m").report, missing) == []
    monkeypatch.setattr(search_cache, "GLANCED_FROM_MEMBERS", 0)
    monkeypatch.setattr(search_cache, "GLANCE", 35)
    assert shortcomings(cli.run("check", "--from", bundle, *only, "-o", "json").report, missing) == []
    fleet.asked.clear()
    assert shortcomings(cli.check(config, *only, "--probe-timeout", "1m").report, missing) == []
    assert sum(asked.target.endswith("/deployments?limit=35") for asked in fleet.asked) == MEMBERS


def failing(monkeypatch, fleet, is_lost):
    answer = fleet.answers.get

    def get(site, target, metadata_only):
        return refusal(500, "InternalError", "lost") if is_lost(site, target) else answer(site, target, metadata_only)

    monkeypatch.setattr(fleet.answers, "get", get)
    fleet.asked.clear()


def test_the_bindings_before_a_lost_page_are_judged_and_the_others_are_not_called_missing(broken, packed, monkeypatch):
    fleet, _, config = broken
    failing(monkeypatch, fleet, lambda _, target: "/resourcebindings?" in target and "continue" in target)
    result = cli.check(config, "--only", "*workloads-propagate", "--only", "*without-an-owner")
    found = [(finding["code"], finding["subject"]["name"]) for finding in result.findings]
    assert found == [("propagation.scheduling-suspended", fleet.world.workloads[0].name)]
    assert "unknown" in result.statuses("workloads-propagate", "karmada")
    assert result.statuses("nothing-is-left-without-an-owner", "karmada") == {"unknown"}


@pytest.mark.parametrize("readable", [0, 1])
def test_members_that_cannot_be_read_do_not_count_as_empty_for_search(broken, monkeypatch, readable):
    fleet, _, config = broken
    # One member's objects are under this limit, and ten members' are over it.
    monkeypatch.setattr(search_cache, "MOST_OBJECTS", BINDINGS)
    monkeypatch.setattr(search_cache, "MOST_UNSEEN", 3)
    unread = list(fleet.world.members.items())[readable:]
    failing(
        monkeypatch,
        fleet,
        lambda at, target: "/deployments" in target and any(at is site or name in target for name, site in unread),
    )
    result = cli.check(config, "--only", "*search-returns*")
    searches = [asked.target for asked in fleet.asked if "search/cache" in asked.target]
    assert (bool(searches), result.report["complete"]) == (bool(readable), False)
    assert [target for target in searches if "/namespaces/" not in target] == []


def test_a_members_stored_token_takes_one_connection_and_leaves_none_open(broken):
    fleet, _, config = broken
    name, site = next(iter(fleet.world.members.items()))
    login = StoredLogin(MAIN, "karmada-cluster", name, "token", "caBundle", site.url)
    route = Route(name, "stored", login=login)

    def is_connected():
        return any(site.url.endswith(f":{w.get_extra_info('sockname')[1]}") for w in list(fleet.connections))

    async def ask_twice(see):
        for paths in ("/api", "/apis", "/readyz"), ["/api/v1"]:
            assert {answer.status for answer in await asyncio.gather(*(see.http(route, p) for p in paths))} == {200}
            await asyncio.to_thread(wait_until, lambda: not is_connected(), "it is closed", 20)

    fleet.accepted.clear()
    asking(config, ask_twice)
    assert fleet.accepted[name] == 2


def test_a_store_finds_by_label_what_it_holds_now():
    def labelled(name, value):
        return Raw(json.dumps({"metadata": {"name": name, "labels": {"app": value}}}).encode())

    store = object_store.ObjectStore([(("", "a"), labelled("a", "web")), (("", "b"), labelled("b", "db"))])
    assert store.labelled("app", "web") == [("", "a")]
    store.add_new([labelled("c", "web")])
    assert store.labelled("app", "web") == [("", "a"), ("", "c")]
    del store["", "a"]
    assert store.labelled("app", "web") == [("", "c")]
    store["", "b"] = labelled("b", "web")
    assert (store.labelled("app", "web"), store.labelled("app", "db")) == ([("", "b"), ("", "c")], [])


def test_a_run_that_misses_invents_or_cannot_tell_does_not_count():
    subject = {"name": "a"}
    report = {
        "findings": [{"code": "x.other", "subject": subject, "caused_by": [], "severity": "warn"}],
        "checks": [{"name": "c", "subject": subject, "status": "unknown", "reason": "slow"}],
    }
    assert shortcomings(report, {("x.planted", "a")}, frozenset("b")) == [
        "not found: x.planted on a",
        "invented: x.other on a",
        "passed: b",
        "unknown: c on a: slow",
    ]
    assert shortcomings(report, set(), frozenset("a")) == []


@pytest.mark.parametrize(
    ("unread", "kinds", "counts"),
    [("a", ["timeout"], True), ("b", ["timeout"], False), ("a", ["timeout", "crash"], False)],
)
def test_a_check_of_the_fleet_may_be_unknown_only_for_a_black_holed_member(unread, kinds, counts):
    own = {"name": "c", "subject": {"name": "a"}, "status": "unknown", "reason": "slow"}
    whole = own | {"subject": {"name": ""}, "reason": f"{unread} cannot be read (slow)", "unknown_because": kinds}
    assert (shortcomings({"findings": [], "checks": [own, whole]}, set(), frozenset("a")) == []) is counts


def test_kubectl_reads_it_page_by_page(broken, tmp_path):
    fleet, _, config = broken

    def kubectl(*arguments):
        line = [program("kubectl"), "--kubeconfig", config, "--cache-dir", tmp_path, "get", *arguments]
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout

    fleet.asked.clear()
    assert len(set(kubectl("resourcebindings", "-A", "--chunk-size=50", "-o", "name").split())) == BINDINGS
    assert sum("resourcebindings" in asked.target for asked in fleet.asked) == 3
    page = json.loads(kubectl("--raw", f"{WORKS}?limit=2&{AS_METADATA}"))
    assert [sorted(item) for item in page["items"]] == [["apiVersion", "kind", "metadata"]] * 2


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcdefgh"), st.none() | st.integers(0, 50_000)), max_size=40))
def test_a_packed_store_holds_what_a_dict_would(steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(object_store, "PACKED_FROM_BYTES", 100_000)
        stored, plain = object_store.ObjectStore(), {}
        for number, (name, size) in enumerate(steps):
            for mapping in stored, plain:
                if size is None:
                    mapping.pop(("", name), None)
                else:
                    mapping["", name] = Raw(json.dumps([number, "\0" + "x" * size], indent=1).encode())
        assert list(stored.items()) == list(plain.items())
