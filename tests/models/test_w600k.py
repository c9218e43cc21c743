import pytest
from PIL import Image

from support import portraits, weights
from support.commands import run


@pytest.mark.parametrize(
    ("second", "status", "option"), [("collins", 0, "--mirror"), ("hopper", 1, "--no-mirror")]
)
def test_the_pack_works_by_name_and_shows_its_terms(default_weights, tmp_path, second, status, option):
    weights.obtain_w600k()
    Image.fromarray(portraits.collins()).rotate(8).save(tmp_path / "a.jpg")
    Image.fromarray(getattr(portraits, second)()).save(tmp_path / "b.jpg")
    done = run("facecov-verify", tmp_path / "a.jpg", tmp_path / "b.jpg", "--model", "w600k_mbf", option)
    assert done.returncode == status, done.stderr
    assert done.stderr.count("not for commercial use") == 1
