"""What a struggling API server is spared."""

import asyncio
import gzip
import json
import threading
import time

import pytest

from doctor import MAIN, FailureKind, Unavailable
from doctor.kube.types import ConfigMap, Secret
from doctor.live import denials, http
from tests.support.asking import asking
from tests.support.servers import empty_cluster

EMPTY = {"items": []}


def served(site, answer):
    server = site.serve(answer)
    return server, site.kubeconfig(server.url)


async def get_each(see, names, namespace="default"):
    """In turn: the object's name, None, or the failure."""
    found = []
    for name in names:
        try:
            found.append((item := await see.get(MAIN, Secret, name, namespace)) and item.name)
        except Unavailable as error:
            found.append(error.failure)
    return found


def test_a_real_server_sends_only_metadata_when_that_serves(api):
    big = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big", "namespace": "kube-node-lease"}}
    api.kubectl("create", "--validate=false", "-f", "-", stdin=json.dumps(big | {"data": {"a": "x" * 100_000}}))

    async def received(see):
        [listed] = await see.list(MAIN, ConfigMap, "kube-node-lease", metadata_only=True)
        return listed.name, see._source.traffic.received.total()

    name, size = asking(api.kubeconfig, received)
    api.kubectl("-n", "kube-node-lease", "delete", "configmap/big")
    assert (name, 0 < size < 2000) == ("big", True)


def test_no_more_than_a_dozen_requests_are_open_on_a_route(site):
    crowd, arrived = threading.Barrier(http.MAX_CONNECTIONS, timeout=30), set()

    def answer(request):
        arrived.add(request.client_address)
        crowd.wait()
        request.reply(body=EMPTY)

    server, config = served(site, answer)
    spaces = [f"team-{number}" for number in range(3 * http.MAX_CONNECTIONS)]
    asking(config, lambda see: asyncio.gather(*(see.list(MAIN, Secret, space) for space in spaces)))
    assert (len(server.seen), len(arrived)) == (len(spaces), http.MAX_CONNECTIONS)


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_holds_back_the_whole_route(site, status):
    times = []

    def answer(request):
        times.append(time.monotonic())
        request.reply(*((status, "busy", {"Retry-After": "1"}) if len(times) == 1 else (200, EMPTY)))

    async def one_then_another(see):
        first = asyncio.create_task(see.list(MAIN, Secret))
        while not see._source.traffic.received:
            await asyncio.sleep(0.01)
        return await asyncio.gather(first, see.list(MAIN, ConfigMap))

    assert asking(served(site, answer)[1], one_then_another) == [[], []]
    assert [later - times[0] >= 1 for later in times[1:]] == [True, True]


@pytest.mark.parametrize(
    ("status", "headers", "requests"),
    [
        (429, {"Retry-After": "0"}, 3),
        (429, {"Retry-After": "3600"}, 1),
        (429, {}, 1),
        (503, {}, 1),
        (403, {"Retry-After": "0"}, 1),
    ],
)
def test_a_refusal_is_retried_only_when_invited_and_only_twice(site, status, headers, requests):
    server, config = served(site, lambda request: request.reply(status, "no", headers))
    with pytest.raises(Unavailable, match=f"HTTP {status}"):
        asking(config, lambda see: see.list(MAIN, Secret))
    assert len(server.seen) == requests


def test_a_list_that_expires_twice_is_given_up_and_not_cut_short(site):
    first = {"items": [{"metadata": {"name": "a"}}], "metadata": {"continue": "1"}}
    server, config = served(site, lambda r: r.reply(410, "expired") if "continue" in r.path else r.reply(body=first))
    with pytest.raises(Unavailable, match="HTTP 410"):
        asking(config, lambda see: see.list(MAIN, Secret))
    assert len(server.seen) == 4


def test_a_refused_list_is_not_sent_again_with_another_selector(site):
    server, config = served(site, lambda r: r.reply(403, "no") if "/locked/" in r.path else r.reply(body=EMPTY))

    async def lists(see):
        return [
            await see.optional(see.list(MAIN, Secret, "locked", labels={"a": "1"})),
            await see.optional(see.list(MAIN, Secret, "locked", metadata_only=True)),
            await see.optional(see.list(MAIN, Secret, "locked", fields={"metadata.name": "named-in-a-role"})),
            await see.optional(see.list(MAIN, Secret, "open")),
        ]

    assert asking(config, lists) == [None, None, None, []]
    assert [request.route.split("/")[4] for request in server.seen] == ["locked", "locked", "open"]
    assert "named-in-a-role" in server.seen[1].path


@pytest.mark.parametrize(("allowed", "requests"), [("none", denials.MOST_REFUSED_GETS), ("3", 30)])
def test_gets_stop_after_many_refusals_unless_one_was_allowed(site, allowed, requests):
    def answer(request):
        is_allowed = request.route.endswith(f"/{allowed}")
        request.reply(*((200, {"metadata": {"name": allowed, "namespace": "default"}}) if is_allowed else (403, "no")))

    server, config = served(site, answer)
    found = asking(config, lambda see: get_each(see, map(str, range(30))))
    assert len(server.seen) == requests
    assert {item.kind for item in found if item != allowed} == {FailureKind.FORBIDDEN}
    assert ("not asked" in found[-1].detail) == (allowed == "none")


def test_verbose_says_what_the_run_cost(site):
    padded = gzip.compress(b'{"items":[]}'.ljust(3_000_000))

    def answer(request):
        is_padded = request.route.endswith("/apiservices")
        request.reply(200, padded, {"Content-Encoding": "gzip"}) if is_padded else empty_cluster(request)

    server = site.serve(answer)
    said = site.check(server.url, "-v").stderr
    # The TLS probe's own request is no API request.
    requests = sum("Authorization" in request.headers for request in server.seen)
    assert said == f"{requests} API requests, 0.00 MB received, 3.00 MB unpacked\n"
    assert site.check(server.url).stderr == ""
