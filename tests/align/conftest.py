import pytest
from teaching import captions


@pytest.fixture(autouse=True)
def no_siglip(monkeypatch):
    monkeypatch.setattr("sightcheck.judge.reading.match", captions)
