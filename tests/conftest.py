import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from facecov import _core
from support import weights

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps tests away from the developer's own cache, keys and models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FACECOV_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FACECOV_KEYS", str(tmp_path_factory.mktemp("keys")))
        patch.delenv("FACECOV_MODELS", raising=False)
        patch.delenv("FACECOV_DEBUG", raising=False)
        patch.delenv("PYTHONUNBUFFERED", raising=False)  # containers set it, and users seldom do
        yield


@pytest.fixture(scope="session")
def default_weights(private_cache):
    """The folder of the default pack's two files, which FACECOV_MODELS then names."""
    folder = weights.obtain()
    os.environ["FACECOV_MODELS"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def shared():
    """The folder of public research data and weights."""
    folder = Path(os.environ.get("FACECOV_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"no research data in {folder}; set FACECOV_TEST_DATA")
    return folder


@pytest.fixture(params=_core.isa.supported(), scope="module")
def isa(request):
    """Runs a test once for each instruction set that this machine has."""
    before = _core.isa.active()
    _core.isa.select(request.param)
    yield request.param
    _core.isa.select(before)
