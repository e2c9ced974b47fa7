"""Failures that only a controller's log tells of. The lines have the form of Karmada v1.18.2's."""

import pytest

from doctor import MAIN
from doctor.kube.types import Deployment
from doctor.kube.types.admission import ValidatingAdmissionPolicy

DENIED = "is forbidden: ValidatingAdmissionPolicy 'keep-all' denied request: failed expression: false"


def collector_says(world, name):
    world.propagate()
    world.delete(MAIN, Deployment, "api")
    world.set_log(
        "kube-controller-manager",
        f'E0101 10:00:00.000000 1 garbagecollector.go:360] "Unhandled Error" err="error syncing item '
        f'{{Kind:\\"ResourceBinding\\", Name:\\"{name}\\"}}, Namespace:\\"team\\"}}: {DENIED}"',
    )


@pytest.mark.parametrize(
    ("name", "has_policy", "root"),
    [
        ("api-deployment", True, "admission.policy-denies"),
        ("api-deployment", False, "propagation.stalled"),
        ("other-api-deployment", True, "propagation.stalled"),
    ],
)
def test_a_binding_that_stays_is_blamed_on_a_standing_rule_that_refused_it(world, name, has_policy, root):
    world.put(MAIN, ValidatingAdmissionPolicy, *[{"metadata": {"name": "keep-all"}}] * has_policy)
    collector_says(world, name)
    [found] = [finding for finding in world.check().findings if not finding.caused_by]
    assert (found.code, found.severity) == (root, "fail" if root.startswith("admission") else "warn")
