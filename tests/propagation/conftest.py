import pytest

from tests.support.workloads import World


@pytest.fixture
def world():
    return World()
