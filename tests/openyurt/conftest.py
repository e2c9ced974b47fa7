import pytest

from tests.support.edge import NEW, OLD, sound


@pytest.fixture(autouse=True)
def _no_pause_before_rereading(monkeypatch):
    monkeypatch.setattr("doctor.live.files.tree.SETTLE_SECONDS", 0)
    monkeypatch.setattr("doctor.live.files.source.SETTLE_SECONDS", 0)


@pytest.fixture
def old(tmp_path):
    return sound(OLD, tmp_path / OLD)


@pytest.fixture
def new(tmp_path):
    return sound(NEW, tmp_path / NEW)


@pytest.fixture(params=[OLD, NEW])
def cache(request, tmp_path):
    return sound(request.param, tmp_path)
