"""What users hand on names nobody, and a pack's own people are still recognised where its key is."""

import hashlib
import io
import shutil
from dataclasses import replace

import numpy as np
import pytest

import facecov
from facecov.errors import InputError
from facecov.evaluation.gate import Requirement, judge
from facecov.faces.table_io import write_table
from facecov.fitting import fit
from facecov.models.pack_io import load_pack, save_pack
from facecov.models.records import read_toml, write_toml
from facecov.models.signature import digest_of
from facecov.protocols import Protocol
from support.commands import run
from support.populations import population

DEFAULT = load_pack("default")
OURS, OTHERS = (population(DEFAULT, 40, seed=seed) for seed in (0, 1))
GUESSES = [hashlib.sha256(name.encode()).hexdigest()[:16].encode() for name in sorted(set(OURS.subjects))]


@pytest.fixture(autouse=True)
def keys(tmp_path, monkeypatch):
    monkeypatch.setenv("FACECOV_KEYS", str(tmp_path / "keys"))
    return tmp_path / "keys"


def saved(table, folder, pack=DEFAULT):
    save_pack(fit(pack, table, threads=1).pack, folder)
    return load_pack(folder)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def leaks(folder):
    everything = b"".join(contents(folder).values())
    return [each for each in (*GUESSES, b"oncology") if each in everything]


def succeed(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr


def gate(pack, table):
    results = facecov.evaluate(Protocol("ours", table), model=pack, fmr=1e-2, pack_threshold=True)
    (check,) = judge(results, [Requirement.parse("fnmr<=1")], pack=pack).checks
    return check.outcome, " ".join([check.reason, *results.run.notes])


@pytest.fixture
def data(tmp_path):
    write_table(OURS, tmp_path / "oncology.parquet")
    return tmp_path / "oncology.parquet"


@pytest.fixture
def released(tmp_path):
    """As `facecov fit oncology.parquet` of 0.1.0 wrote it, with a threshold for a second setting."""
    folder, pack = tmp_path / "old", fit(DEFAULT, OURS, "oncology.parquet", threads=1).pack
    pack = pack.with_calibration(replace(pack.calibrations[0], digest="of another setting"))
    save_pack(replace(pack, fitted_subjects=frozenset()), folder)
    np.save(content := io.BytesIO(), np.array(sorted(GUESSES)))
    sha256 = hashlib.sha256(content.getvalue()).hexdigest()
    (folder / f"subjects-{sha256[:16]}.npy").write_bytes(content.getvalue())
    table = read_toml(folder / "pack.toml")
    del table["format"], table["checksum"]
    table |= {"description": "default, fitted on oncology.parquet", "fitted_subjects": sha256}
    write_toml(folder / "pack.toml", {"format": 1, "checksum": digest_of(table), **table})
    assert len(leaks(folder)) == 41
    return folder


def test_a_fitted_pack_names_neither_its_people_nor_their_table(data, keys, tmp_path):
    succeed("facecov", "fit", data, "--out", tmp_path / "pack")
    assert leaks(tmp_path / "pack") == []
    (key,) = keys.iterdir()
    assert (keys.stat().st_mode & 0o777, key.stat().st_mode & 0o777) == (0o700, 0o600)
    assert key.read_bytes()[:32] not in b"".join(contents(tmp_path / "pack").values())


def test_a_repeated_fit_is_the_same_and_two_fits_do_not_show_whom_they_share(tmp_path):
    first, _ = saved(OURS, tmp_path / "a"), saved(OURS, tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    fewer = saved(OURS.take(slice(150)), tmp_path / "c")
    assert not first.keyed_subjects[0].hashes & fewer.keyed_subjects[0].hashes


@pytest.mark.parametrize("loss", ["absent", "damaged"])
def test_the_gate_knows_the_people_with_the_key_and_says_so_where_it_cannot(keys, tmp_path, loss):
    pack = saved(OURS, tmp_path / "pack")
    outcome, text = gate(pack, OURS)
    assert (outcome, "40 of the 40 subjects" in text) == ("inconclusive", True)
    assert gate(pack, OTHERS)[0] == "pass"
    (key,) = keys.iterdir()
    key.unlink() if loss == "absent" else key.write_text(key.read_text()[:64])
    outcome, text = gate(pack, OURS)
    assert (outcome, "cannot tell" in text, "Not checked" in text) == ("inconclusive", True, True)
    assert key.name in text


def test_refitting_without_the_key_warns_only_while_the_earlier_fit_remains(keys, tmp_path, caplog):
    table = population(DEFAULT, noise=0.9, nuisance=5)
    learned = saved(table, tmp_path / "learned")
    with pytest.raises(InputError, match="too few"):
        fit(learned, table, thresholds_only=True)
    shutil.rmtree(keys)
    assert saved(OTHERS, tmp_path / "thresholds", learned).missing_keys()
    assert "cannot tell whether" in caplog.text
    assert not saved(table, tmp_path / "anew", learned).missing_keys()


@pytest.mark.parametrize("place", ["pack/keys", "file/keys"])
def test_a_key_with_no_safe_place_is_dropped_and_the_pack_is_kept(tmp_path, monkeypatch, caplog, place):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FACECOV_KEYS", str(tmp_path / place))
    pack = saved(OURS, tmp_path / "pack")
    assert (leaks(tmp_path / "pack"), list(tmp_path.rglob("*.key"))) == ([], [])
    assert "key was not kept" in caplog.text
    assert gate(pack, OURS)[0] == "inconclusive"


def test_a_released_pack_is_checked_as_it_is_and_after_cleaning(released):
    before = load_pack(released)
    succeed("facecov", "models", "clean", released)
    assert leaks(released) == []
    for pack in (before, load_pack(released)):
        assert [gate(pack, table)[0] for table in (OURS, OTHERS)] == ["inconclusive", "pass"]
        assert [each.thresholds for each in pack.calibrations] == [before.calibrations[0].thresholds] * 2


def test_refitting_a_released_pack_carries_no_names_on_and_still_knows_its_data(released, data):
    for table, thresholds in ((data, 2), (data, 2), (shutil.copy(data, data.with_stem("other")), 1)):
        succeed("facecov", "fit", table, "--model", released, "--out", released)
        assert (leaks(released), len(load_pack(released).calibrations)) == ([], thresholds)


def test_saving_removes_hashes_that_an_interrupted_save_left(released):
    (released / "pack.toml").unlink()
    (released / "subjects-mine.npy").write_text("mine")
    save_pack(DEFAULT, released)
    assert sorted(contents(released)) == ["pack.toml", "subjects-mine.npy"]


def test_a_report_does_not_name_the_folders_of_its_files(tmp_path):
    (site := tmp_path / "oncology").mkdir()
    write_table(OURS, site / "faces.parquet")
    saved(OTHERS, site / "pack")
    succeed(
        "facecov-eval", "table", site / "faces.parquet", f"--model={site}/pack/", "--out", site / "report"
    )
    everything = b"".join(file.read_bytes() for file in (site / "report").rglob("*") if file.is_file())
    assert (b"oncology" in everything, b"--model=.../pack" in everything) == (False, True)
