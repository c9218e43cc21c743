"""`--label-errors`, `--scores`, `--title` and the hashes of the inputs."""

import csv
import hashlib
import json
import pickle

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import facecov
from facecov import InputError, protocols
from facecov.cli.eval import command
from support.audits import Page
from support.populations import pack_of, population

TITLE = "<b>Q3</b> & after"


def run(*options):
    arguments = ["table", "faces.csv", "--embeddings", "e.npy", "--threshold", "0.3", "--threads", "1"]
    return CliRunner().invoke(command, [*arguments, *options], catch_exceptions=False)


@pytest.fixture
def vectors(tmp_path, monkeypatch):
    """Photo 0 is under the name of person 1, and photo 9 has no face."""
    monkeypatch.chdir(tmp_path)
    found = population(pack_of("net"), people=30, each=4, noise=0.7).embeddings["net"]
    found[9] = 0
    np.save("e.npy", found)
    lines = [f"{row}.jpg,=p{row // 4 or not row:d},{'fm'[row // 60]}" for row in range(120)]
    (tmp_path / "faces.csv").write_text("\n".join(["path,subject,gender", *lines]))
    return found


def test_only_the_files_asked_for_name_people_and_they_are_private(vectors, tmp_path):
    done = run("--label-errors", "out/l.csv", "--scores", "s.parquet", "--out", "out", "--title", TITLE)
    with (tmp_path / "out/l.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert [row[name] for name in ("path", "subject", "kind", "other_subject")] == [
        "0.jpg",
        "'=p1",
        "wrong-name",
        "'=p0",
    ]
    assert float(row["own_score"]) == pytest.approx((vectors[4:8] @ vectors[0]).mean(), abs=1e-4)
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in ("out/l.csv", "s.parquet")} == {0o600}

    page, text = Page(tmp_path / "out/report.html"), (tmp_path / "out/report.json").read_text()
    assert TITLE in page.text
    assert not any("=p" in each or ".jpg" in each for each in (page.text, text, done.output))
    hashes = {
        name: hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() for name in ("faces.csv", "e.npy")
    }
    assert {file["name"]: file["sha256"] for file in json.loads(text)["inputs"]} == hashes
    assert all(digest in page.text for digest in hashes.values())


def test_the_scores_are_the_cosines_and_read_back_to_the_same_rates(vectors):
    first = facecov.audit(protocols.table("faces.csv"), embeddings=vectors, threshold=0.3, scores="s.parquet")
    table, (a, b) = pq.read_table("s.parquet"), np.triu_indices(120, 1)
    assert table["b"].to_pylist() == [f"{row}.jpg" for row in b]
    cosines = np.where((a == 9) | (b == 9), np.nan, (vectors[a] * vectors[b]).sum(axis=1))
    np.testing.assert_allclose(table["score"].to_numpy(), cosines, atol=1e-6)
    again = facecov.evaluate(protocols.scores("s.parquet"), threshold=0.3)
    counts = [
        {part.value: (part.at_threshold.fmr, part.at_threshold.fnmr) for part in system.covariates["gender"]}
        for results in (first.results, again)
        for system in results.systems.values()
    ]
    assert counts[0] == counts[1]


def test_listed_pairs_keep_their_order_and_folds(vectors, tmp_path):
    (tmp_path / "pairs.csv").write_text(
        "a,b,fold\n90.jpg,1.jpg,1\n2.jpg,3.jpg,1\n5.jpg,4.jpg,2\n1.jpg,50.jpg,2\n"
    )
    run("--pairs", "pairs.csv", "--scores", "s.parquet")
    found = pq.read_table("s.parquet").to_pydict()
    assert found["a"] == ["90.jpg", "2.jpg", "5.jpg", "1.jpg"]
    assert (found["label"], found["fold"]) == ([0, 1, 1, 0], [1, 1, 2, 2])


@pytest.mark.parametrize(("option", "name"), [("--label-errors", "l.csv"), ("--scores", "s.parquet")])
def test_only_an_unchanged_export_is_replaced(vectors, tmp_path, option, name):
    assert run(option, name).exit_code == run(option, name).exit_code == 0
    (tmp_path / name).write_text("checked")
    with pytest.raises(InputError, match="move it"):
        run(option, name)
    assert (tmp_path / name).read_text() == "checked"
    with pytest.raises(InputError, match="must end in"):
        run(option, "e.npy")


@pytest.mark.parametrize("kind", ["list", "bin"])
def test_a_protocol_that_names_nobody_has_nobody_under_two_names(tmp_path, kind):
    """Each person is in two genuine pairs that share no photo. One photo is of someone else."""
    found = population(pack_of("net"), people=30, each=4, noise=0.7).embeddings["net"]
    found[0] = np.random.default_rng(0).normal(size=found.shape[1])
    genuine, impostor = np.arange(120).reshape(-1, 2), np.arange(120).reshape(2, -1).T
    rows, flags = np.concatenate([genuine, impostor]), [1] * 60 + [0] * 60
    if kind == "bin":
        (tmp_path / "p.bin").write_bytes(pickle.dumps(([b"%d" % row for row in rows.ravel()], flags)))
        protocol, found = protocols.bin(tmp_path / "p.bin"), found[rows.ravel()]
    else:
        lines = (f"{a:03}.jpg {b:03}.jpg {flag}\n" for (a, b), flag in zip(rows, flags, strict=True))
        (tmp_path / "p.txt").write_text("".join(lines))
        protocol = protocols.pairs(tmp_path / "p.txt")
    report = facecov.audit(protocol, embeddings=found, threshold=0.3, label_errors=tmp_path / "l.csv")
    with (tmp_path / "l.csv").open(encoding="utf-8-sig") as file:
        assert {row["kind"] for row in csv.DictReader(file)} == {"wrong-name"}
    assert "two names" not in " ".join(report.results.run.notes)
