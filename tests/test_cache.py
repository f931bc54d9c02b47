import pytest

from sightcheck.cache import Cache
from sightcheck.errors import UsageError


def test_a_full_cache_drops_its_oldest_entries_and_stops_growing(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGHTCHECK_CACHE_GB", "0.001")
    cache = Cache(tmp_path)
    for n in range(20_500):
        cache.set(f"key {n}", "x" * 200)
    assert cache.get("key 0") is None
    assert all(cache.get(f"key {n}") for n in range(19_000, 20_500))
    assert (tmp_path / "cache.sqlite").stat().st_size < 1.5e6


@pytest.mark.parametrize("size", ["10 GB", "0", "nan"])
def test_a_size_that_is_no_positive_number_is_refused(tmp_path, monkeypatch, size):
    monkeypatch.setenv("SIGHTCHECK_CACHE_GB", size)
    with pytest.raises(UsageError, match="SIGHTCHECK_CACHE_GB"):
        Cache(tmp_path)


def test_a_damaged_cache_is_named(tmp_path):
    (tmp_path / "cache.sqlite").write_text("Not a database. " * 100)
    with pytest.raises(UsageError, match=r"cache\.sqlite.*Delete it"):
        Cache(tmp_path)
