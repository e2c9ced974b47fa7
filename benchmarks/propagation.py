"""How long the rules take over a healthy fleet of made-up bindings that are already in memory.

usage: python -m benchmarks.propagation [BINDINGS]
"""

import resource
import sys
import time

from msgspec import Raw

from doctor import MAIN, Route
from doctor.evidence.recording import Collection
from doctor.kube.types import Deployment
from doctor_karmada.propagation.objects import ResourceBinding, Work
from fixtures.faults.workloads import MEMBERS, on
from tests.support.workloads import World


def main() -> None:
    size, world = int(sys.argv[1]) if sys.argv[1:] else 10_000, World()
    world.propagate(on(*MEMBERS), dict.fromkeys(MEMBERS, 1))
    for kind in Deployment, ResourceBinding, Work:
        collection = Collection(MAIN, Route(MAIN).name, kind.resource)
        models = [bytes(raw) for raw in world.recording.objects[collection].values()]
        copies = (
            model.replace(b'"api"', b'"w%d"' % n).replace(b'"api-', b'"w%d-' % n)
            for n in range(size)
            for model in models
        )
        world.recording.add_objects(collection, [Raw(copy) for copy in copies])
    started, used = time.perf_counter(), time.process_time()
    report = world.check()
    assert [check.status for check in report.checks] == ["pass"], report.checks
    assert not report.findings
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(
        f"{size} bindings, {size * len(MEMBERS)} Works: {time.perf_counter() - started:.1f} s "
        f"({time.process_time() - used:.1f} s of CPU), {peak} MB"
    )


if __name__ == "__main__":
    main()
