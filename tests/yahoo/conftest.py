import pytest

from label_pipeline.sources.yahoo import download
from tests.fake_yahoo import FakeYahoo, loopback_only
from tests.yahoo.archives import Archive


@pytest.fixture(autouse=True)
def yahoo(monkeypatch):
    monkeypatch.setattr(download, "FIRST_WAIT", 0.001)
    with FakeYahoo() as server, loopback_only():
        yield server


@pytest.fixture
def archive(yahoo, tmp_path):
    return Archive(yahoo, tmp_path / "output")
