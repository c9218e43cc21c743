import itertools
import os
import threading

import pytest

from facecov._util import threads as cores
from facecov._util.threads import SharedPool, map_in_order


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


def test_mapping_reads_no_further_ahead_than_asked():
    endless = itertools.count()
    assert list(itertools.islice(map_in_order(abs, endless, 8, ahead=2), 10)) == list(range(10))
    assert next(endless) <= 13


def test_at_exit_a_pool_works_on_the_callers_thread_and_never_on_a_daemon():
    pool = SharedPool(1)
    pool._executor.shutdown()  # as Python does when the main thread ends
    assert list(pool.map(lambda _: threading.current_thread(), range(9))) == [threading.current_thread()] * 9
