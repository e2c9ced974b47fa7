"""`doctor check` on simulated fleets: python -m benchmarks.large_fleet [ROW...]"""

import argparse
import json
import math
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.fleet import bare_client, faults
from benchmarks.fleet.answers import AS_METADATA
from benchmarks.fleet.server import Asked, Fleet, listening
from benchmarks.fleet.world import WORKLOADS_OF_A_POLICY
from benchmarks.measuring import (
    DOCTOR,
    Cost,
    Root,
    attempt,
    by_sample,
    chosen_rows,
    diagnosis,
    measure,
    print_row,
    side_by_side,
)
from doctor.live.objects import PAGE_SIZE
from doctor.live.pace import SLOTS
from tests.support.api_server import encoded, kubeconfig
from tests.support.programs import ROOT

BINDINGS_OF_A_MEMBER = 100
PROBE_TIMEOUT = 5


@dataclass
class Trial:
    fleet: Fleet
    folder: Path
    planted: set[Root]
    dark: frozenset[str]
    asked: list[Asked]
    """By the latest run of the doctor."""
    serving_seconds: float = 0

    def __str__(self) -> str:
        return f"`check`, {self.size}"

    @property
    def size(self) -> str:
        world = self.fleet.world
        return f"{len(world.members):,} members, {len(world.workloads):,} bindings (simulated)"

    @property
    def sent(self) -> int:
        return sum(len(request.answer.body) for request in self.asked if request.answer)

    @property
    def reads(self) -> list[Asked]:
        return [request for request in self.asked if request.method == "GET"]

    @property
    def load(self) -> str:
        megabytes = self.sent / 1e6
        return f"{len(self.asked):,} requests, {megabytes:.1f} MB sent, {self.serving_seconds:.1f} s CPU in the server"

    def doctor(self, *flags: str, program: str = DOCTOR, planted: set[Root] | None = None) -> Cost:
        self.fleet.asked, before = [], self.fleet.processor_seconds()
        cost = diagnosis(
            *("--kubeconfig", self.fleet.write_kubeconfig(self.folder / "config")),
            *flags,
            program=program,
            planted=planted or self.planted,
            dark=self.dark,
        )
        self.asked, self.fleet.asked = self.fleet.asked, []
        self.serving_seconds = self.fleet.processor_seconds() - before
        return cost

    def release(self, program: str) -> Cost:
        """90d03c3 reads no copy, and names the denied workload in place of the webhook. It needs longer limits."""
        planted = {root for root in self.planted if not root[0].startswith(("admission.", faults.COPY_DIFFERS))}
        planted.add(("propagation.denied-by-member", self.fleet.world.workloads[-1].name))
        return self.doctor("--timeout=10m", "--probe-timeout=1m", program=program, planted=planted)

    def plan(self, *arguments: str | Path, rows: int) -> Cost:
        """It counts only when its report is complete, and its table has that many rows."""
        config = self.fleet.write_kubeconfig(self.folder / "config")
        flags = "--no-config", "-o", "json", "--kubeconfig", config, "--no-dry-run"
        cost = measure(DOCTOR, "plan", *arguments, *flags, statuses=(0, 1))
        report = json.loads(cost.output)
        if not report["complete"] or len(report["views"][0]["rows"]) != rows:
            sys.exit(f"The plan does not count: {[len(view['rows']) for view in report['views']]} rows, not {rows}")
        return cost

    def bare_client(self) -> Cost:
        chains: dict[str, dict[object, list[dict]]] = defaultdict(lambda: defaultdict(list))
        for request in self.reads:
            whole_list = re.sub(r"limit=.*", "", request.target), request.metadata_only
            chains[request.cluster][whole_list].append(
                vars(request) | {"answer": None, "status": request.answer.status}
            )
        sites = [
            {"url": site.url, "ca": site.ca.pem.decode(), "chains": list(chains[name].values())}
            for name, site in self.fleet.sites.items()
        ]
        (self.folder / "plan.json").write_text(json.dumps({"in_flight": SLOTS, "sites": sites}))
        return measure(sys.executable, "-P", bare_client.__file__, self.folder / "plan.json")

    def kubectl(self, every: int) -> Cost:
        """The sample is spread evenly from the smallest answer to the largest."""
        if not (program := shutil.which("kubectl", path=ROOT / ".tools/bin") or shutil.which("kubectl")):
            sys.exit("kubectl is not installed; fixtures/install-programs fetches it")

        def fetch(request: Asked) -> Cost:
            site, config = self.fleet.sites[request.cluster], self.folder / "kubectl.config"
            entry = {"server": site.url, "certificate-authority-data": encoded(site.ca.pem)}
            config.write_text(json.dumps(kubeconfig(entry, {"token": request.token or site.token})))
            target = request.target + f"&{AS_METADATA}" * request.metadata_only
            status = int(request.answer.status != 200)
            return measure(program, "--kubeconfig", config, "get", "--raw", target, statuses=[status])

        by_size = sorted(self.reads, key=lambda request: len(request.answer.body))
        return by_sample([partial(fetch, request) for request in by_size], every)


@contextmanager
def trial(members: int, black_holes: int = 0) -> Iterator[Trial]:
    with ExitStack() as stack:
        fleet = stack.enter_context(listening(members, members * BINDINGS_OF_A_MEMBER))
        planted = faults.plant(fleet.world)
        dark = list(fleet.world.members)[4 :: members // black_holes] if black_holes else []
        faults.black_hole(fleet.world, dark, stack)
        fleet.answers.prepare(PAGE_SIZE)
        yield Trial(fleet, Path(stack.enter_context(tempfile.TemporaryDirectory())), planted, frozenset(dark), [])


def against_others(hundred: Trial, release: str | None, rounds: int) -> Cost:
    loads, others = {}, {"bare async client": hundred.bare_client}

    def ours() -> Cost:
        cost = hundred.doctor()
        loads["ours"] = hundred.load
        return cost

    def theirs() -> Cost:
        cost = hundred.release(release)
        loads["theirs"] = hundred.load
        return cost

    if release:
        # The server writes this release's pages when they are first asked for, which must not be timed.
        with attempt("`check` of 90d03c3"):
            theirs()
            others["90d03c3"] = theirs
    own, bare, *old = side_by_side(rounds, ours, *others.values())
    work, slower = f"{hundred}: {loads['ours']}", own.seconds / bare.seconds
    for cost in old:
        faster = cost.seconds / own.seconds
        print_row(
            work, own, f"90d03c3: {cost}; {loads['theirs']}", f"{faster:.2f} times as fast; target 2", faster >= 2
        )
    print_row(work, own, f"bare async client: {bare}", f"{slower:.2f} times as long; target 1.5", slower <= 1.5)
    return own


def against_kubectl(hundred: Trial, every: int) -> None:
    ours, kubectl = hundred.doctor(), hundred.kubectl(every)
    faster, sample = kubectl.seconds / ours.seconds, f", from a sample of 1 in {every}" if every > 1 else ""
    result = f"{faster:.1f} times as fast; target 20"
    print_row(f"{hundred}: {hundred.load}", ours, f"kubectl, one by one{sample}: {kubectl}", result, faster >= 20)


def plans(hundred: Trial, check: Cost) -> None:
    """The manifests are the worst case: every policy is rewritten, and every workload moves."""
    world, path = hundred.fleet.world, hundred.folder / "policies.json"
    placement = {"replicaScheduling": {"replicaSchedulingType": "Divided"}}
    policies: dict[tuple[str, int], list[dict]] = defaultdict(list)
    for workload in world.workloads:
        selector = {"apiVersion": "apps/v1", "kind": "Deployment", "name": workload.name}
        policies[workload.namespace, workload.number // WORKLOADS_OF_A_POLICY].append(selector)
    items = [
        {
            "apiVersion": "policy.karmada.io/v1alpha1",
            "kind": "PropagationPolicy",
            "metadata": {"name": f"policy-{group}", "namespace": namespace},
            "spec": {"resourceSelectors": selectors, "placement": placement},
        }
        for (namespace, group), selectors in policies.items()
    ]
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    for work, run in (
        ("`plan -f` that moves every workload", partial(hundred.plan, "-f", path, rows=len(world.workloads))),
        ("`plan --lose-each`", partial(hundred.plan, "--lose-each", rows=len(world.members))),
    ):
        with attempt(work):
            ours = run()
            share = ours.seconds / check.seconds
            result = f"{share:.2f} times as long; target 1"
            print_row(f"{work}, {hundred.size}", ours, f"`check`: {check}", result, share <= 1)


def with_black_holes(members: int, healthy: Cost) -> None:
    with trial(members, black_holes=members // 10) as dark:
        ours = dark.doctor()
    extra = ours.seconds - healthy.seconds
    result = f"{extra:.1f} s more, and the others fully judged; target {PROBE_TIMEOUT} s, one probe timeout"
    print_row(
        f"{dark}, {len(dark.dark)} black-holed", ours, f"none black-holed: {healthy}", result, extra <= PROBE_TIMEOUT
    )


def ten_times_larger(members: int, smaller: Cost) -> None:
    with trial(members * 10) as large:
        ours = large.doctor()
    longer = ours.seconds / smaller.seconds
    result = f"{longer:.1f} times as long; target 10, and under 400 MB"
    holds = longer <= 10 and ours.megabytes < 400
    print_row(f"{large}: {large.load}", ours, f"a tenth of the fleet: {smaller}", result, holds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=100, help="in the smaller fleet; at least 10")
    parser.add_argument("--kubectl-every", type=int, default=10, metavar="N", help="1 makes every request")
    parser.add_argument("--release", metavar="PROGRAM", help="an installed `doctor` of commit 90d03c3")
    options = chosen_rows(parser, ("hundred", "kubectl", "plan", "black-holes", "thousand"))
    if options.members < 10:
        parser.error("the planted faults need 10 members")
    healthy = Cost(math.nan, math.nan, math.nan)
    with trial(options.members) as hundred:
        with attempt(str(hundred)):
            is_compared = "hundred" in options.rows
            healthy = against_others(hundred, options.release, options.rounds) if is_compared else hundred.doctor()
        if "kubectl" in options.rows:
            with attempt(f"{hundred}, against kubectl"):
                against_kubectl(hundred, options.kubectl_every)
        if "plan" in options.rows:
            plans(hundred, healthy)
    del hundred
    for row, measure_row in ("black-holes", with_black_holes), ("thousand", ten_times_larger):
        if row in options.rows:
            with attempt(f"`check`, the row {row}"):
                measure_row(options.members, healthy)


if __name__ == "__main__":
    main()
