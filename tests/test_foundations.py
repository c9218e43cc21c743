import itertools
import os
import stat

import pytest

from facecov import _core
from facecov._util import threads as cores
from facecov._util.files import atomic_path
from facecov._util.threads import map_in_order


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    target = tmp_path / "kept"
    with atomic_path(target, private=True) as draft:
        draft.write_text("old")

    def fill_the_disk():
        with atomic_path(target) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match=r"No space.*kept"):
        fill_the_disk()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept", "old")]
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({}, 8),
    ],
)
def test_cores_respect_affinity_and_container_quota(files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert cores.usable_cores() == expected


def test_mapping_keeps_order_reads_a_bounded_way_ahead_and_passes_errors_on():
    endless = itertools.count()
    assert list(itertools.islice(map_in_order(lambda n: n * n, endless, 3), 50)) == [n * n for n in range(50)]
    assert next(endless) < 70
    with pytest.raises(ZeroDivisionError):
        list(map_in_order(lambda n: 1 / n, [1, 0], 2))
    with pytest.raises(ZeroDivisionError):
        list(map_in_order(float, (1 / n for n in [1, 0]), 2))


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(ValueError, match="choose from baseline"):
        _core.isa.select("mmx")
