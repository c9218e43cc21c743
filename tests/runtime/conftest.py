import pytest

from facecov.runtime import base


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, in a process that has given no warning yet."""
    base.warn_once.cache_clear()
    monkeypatch.setenv("FACECOV_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
