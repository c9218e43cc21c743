import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from facecov import InputError
from facecov.report.folder import check_folder, report_folder
from support.files import write


def publish(out, files):
    with report_folder(out) as staging:
        for name, text in files.items():
            write(staging / name, text)


def contents(out):
    files = (file for file in out.rglob("*") if file.is_file() and file.name != ".facecov-report")
    return {file.relative_to(out).as_posix(): file.read_text() for file in files}


def test_a_report_replaces_the_last_one_and_leaves_the_rest(tmp_path):
    write(tmp_path / "notes.txt", "mine")
    publish(tmp_path, {"report.json": "1", "figures/old.svg": "1", "old.csv": "1"})
    write(tmp_path / "old.csv", "edited")
    publish(tmp_path, {"report.json": "2"})
    assert contents(tmp_path) == {"notes.txt": "mine", "old.csv": "edited", "report.json": "2"}
    assert not (tmp_path / "figures").exists()


@pytest.mark.parametrize("edited", [False, True])
def test_a_file_in_the_way_is_refused_before_anything_changes(tmp_path, edited):
    publish(tmp_path, {"report.json": "1"} | ({"slices.csv": "1"} if edited else {}))
    write(tmp_path / "slices.csv", "mine")
    with pytest.raises(InputError, match=r"slices\.csv is not as facecov wrote it"):
        check_folder(tmp_path, ["slices.csv"])
    with pytest.raises(InputError, match=r"slices\.csv"):
        publish(tmp_path, {"report.json": "2", "slices.csv": "2"})
    assert contents(tmp_path) == {"report.json": "1", "slices.csv": "mine"}


def test_a_path_through_a_file_is_refused_early(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        check_folder(write(tmp_path / "file", "") / "report", [])


def test_a_full_disk_leaves_the_last_report_whole(tmp_path):
    def fill():
        with report_folder(tmp_path) as staging:
            write(staging / "report.json", "half")
            raise OSError(errno.ENOSPC, "full")

    publish(tmp_path, {"report.json": "1"})
    with pytest.raises(OSError, match="full"):
        fill()
    assert contents(tmp_path) == {"report.json": "1"}


@pytest.mark.parametrize("moves", range(5))
def test_a_crash_at_any_move_never_leaves_a_mixed_report_and_the_next_run_mends_it(
    tmp_path, monkeypatch, moves
):
    def report(version):
        return dict.fromkeys(["report.json", "a.csv", "z.csv"], version)

    publish(tmp_path, report("1"))
    allowed, move = iter(range(moves)), Path.replace

    def failing(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises(KeyboardInterrupt):
            publish(tmp_path, report("2"))
    assert "report.json" not in contents(tmp_path) or contents(tmp_path) in (report("1"), report("2"))
    write(tmp_path / ".facecov-staging-killed/report.json", "half")
    publish(tmp_path, report("3"))
    assert contents(tmp_path) == report("3")


def test_writers_at_once_leave_one_whole_report(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: publish(tmp_path, {"report.json": str(at), f"{at}.csv": ""}), range(8)))
    files = contents(tmp_path)
    assert set(files) == {"report.json", f"{files['report.json']}.csv"}


def test_outputs_of_another_kind_stay(tmp_path):
    with report_folder(tmp_path, "curation") as staging:
        write(staging / "kept.csv", "1")
    publish(tmp_path, {"report.json": "2"})
    assert (tmp_path / "kept.csv").exists()
