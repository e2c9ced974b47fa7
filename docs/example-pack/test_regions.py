"""Set RECORDING to a bundle of a Karmada fleet, as `doctor bundle -f FILE` writes it."""

import os
from pathlib import Path

import pytest
from doctor_acme import pack
from doctor_acme.regions import Member

from doctor import MAIN, Failure, FailureKind
from doctor.testing import Replay, root_causes


@pytest.fixture
def fleet():
    replay = Replay(Path(os.environ["RECORDING"]))
    for member in replay.objects(MAIN, Member):
        replay.delete(MAIN, Member, member["metadata"]["name"])
    replay.put(MAIN, Member, {"metadata": {"name": "paris"}, "spec": {"region": "eu-west"}})
    return replay


def test_a_member_with_a_region_passes(fleet):
    assert [check.status for check in fleet.run(pack).checks] == ["pass"]


def test_a_member_without_one_is_found(fleet):
    with fleet.edit(MAIN, Member, "paris") as member:
        del member["spec"]["region"]

    assert root_causes(fleet.run(pack)) == ["acme.member-has-no-region Cluster/paris"]


def test_members_that_cannot_be_listed_are_unknown(fleet):
    fleet.fail(MAIN, Member, Failure(FailureKind.FORBIDDEN, "may not list clusters"))

    assert [(check.status, check.reason) for check in fleet.run(pack).checks] == [("unknown", "may not list clusters")]
