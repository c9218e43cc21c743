import matplotlib
import numpy as np
import pytest

from facecov.report.plot_file import new_plot

HABITS = {"image.origin": "lower", "svg.image_inline": False, "text.usetex": True}


def draw(path):
    with new_plot(path, inches=(1, 1)) as figure:
        figure.subplots().imshow(np.tri(4))
    return path.read_bytes()


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_user_s_matplotlib_settings_leave_one_file_and_stay_theirs(suffix, tmp_path):
    with matplotlib.rc_context(HABITS):
        draw(tmp_path / f"plot.{suffix}")
        assert matplotlib.rcParams["image.origin"] == "lower"
    assert [file.name for file in tmp_path.iterdir()] == [f"plot.{suffix}"]


def test_they_do_not_change_the_picture(tmp_path):
    plain = draw(tmp_path / "plot.png")
    with matplotlib.rc_context(HABITS):
        assert draw(tmp_path / "plot.png") == plain
