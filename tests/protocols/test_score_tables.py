"""Score tables as people have them: their own column names, several systems, folds and histograms."""

import csv

import numpy as np
import pyarrow as pa
import pytest

from facecov import InputError, audit, evaluate, protocols

RANDOM = np.random.default_rng(0)
GENUINE = np.arange(400) < 200
OLD, NEW = RANDOM.normal(size=400) + GENUINE, RANDOM.normal(size=400) + 3 * GENUINE
PAIR = np.arange(400)


def write(path, order=PAIR, **columns):
    rows = zip(*(values[order].tolist() for values in columns.values()), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]))
    return path


def sorted_tar(scores, genuine, far):
    impostors = np.sort(scores[~genuine])[::-1]
    return np.mean(scores[genuine] > impostors[round(far * len(impostors))])


def tars(results):
    return {name: system.overall.tar_at_far[0].tar for name, system in results.systems.items()}


EXPECTED = {"old": sorted_tar(OLD, GENUINE, 0.05), "new": sorted_tar(NEW, GENUINE, 0.05)}


def test_several_columns_are_several_systems(tmp_path):
    file = write(tmp_path / "s.csv", Same=GENUINE, old=-OLD, new=-NEW)
    protocol = protocols.scores(file, columns=["label=Same", "score=old", "score=new"], distances=True)
    results = evaluate(protocol, fars=[0.05], threshold=-1)
    assert tars(results) == pytest.approx(EXPECTED)
    assert results.systems["new"].overall.at_threshold.fnmr == np.mean(NEW[GENUINE] < 1)
    [found] = [each for each in results.differences if each.metric == "fnmr"]
    changes = (NEW[GENUINE] < 1).astype(int) - (OLD[GENUINE] < 1)
    reach = 1.96 * changes.std() / np.sqrt(len(changes))
    assert found.interval == pytest.approx((changes.mean() - reach, changes.mean() + reach), abs=0.003)
    assert (results.run.intervals, results.overall.subjects) == ("independent pairs", None)


def test_several_files_are_joined_pair_by_pair(tmp_path):
    old = write(tmp_path / "old.csv", pair=PAIR, label=GENUINE, score=OLD, seconds=OLD)
    shuffled = RANDOM.permutation(400)
    new = write(tmp_path / "new.csv", shuffled, pair=PAIR, label=GENUINE, cosine=NEW, seconds=NEW)
    protocol = protocols.scores([old, new], columns={"score": ["score", "cosine"]})
    [block] = protocol.blocks()
    assert (protocol.systems, block.scores.tolist()) == (("old", "new"), [OLD.tolist(), NEW.tolist()])


@pytest.mark.parametrize(
    ("order", "columns", "message"),
    [
        (PAIR[1:], {}, "has 399 pairs"),
        (PAIR[::-1], {}, "another order"),
        (PAIR, {"a": PAIR + 1}, "holds other pairs"),
    ],
)
def test_files_on_other_pairs_are_not_compared(tmp_path, order, columns, message):
    old = write(tmp_path / "old.csv", a=PAIR, label=GENUINE, score=OLD)
    with pytest.raises(InputError, match=message):
        protocols.scores([old, write(tmp_path / "new.csv", order, label=GENUINE, score=NEW, **columns)])


def test_folds_give_accuracy_by_slice(tmp_path):
    scores = np.where(GENUINE & (PAIR % 8 != 0), 1.0, 0.0)  # a quarter of the even genuine pairs fail
    folds = PAIR % 5
    file = write(tmp_path / "s.csv", label=GENUINE, score=scores, split=folds, odd=PAIR % 2)
    protocol = protocols.scores(file, columns={"fold": "split"})
    assert protocol.folds.tolist() == folds.tolist()
    slices = evaluate(protocol, by="odd").systems["scores"].slices
    assert {each.value: each.accuracy.mean for each in slices} == {"0": 0.875, "1": 1.0}


def test_folds_of_a_sorted_table_differ_as_samples_do():
    genuine, noise = np.repeat([True, False], 3000), np.sort(np.random.default_rng(0).normal(size=(2, 3000)))
    protocol = protocols.scores(pa.table({"label": genuine, "score": 2 * genuine + noise.ravel()}), folds=10)
    assert np.bincount(2 * protocol.folds + genuine).tolist() == [300] * 20
    accuracy = evaluate(protocol).overall.accuracy
    assert accuracy.mean == pytest.approx(0.841, abs=0.01)  # Φ(1)
    assert accuracy.std == pytest.approx(np.sqrt(0.841 * 0.159 / 600), rel=0.5)


@pytest.mark.parametrize("column", ["colour=x", "score", "fold=absent", "score=absent"])
def test_a_wrong_mapping_is_refused(tmp_path, column):
    with pytest.raises(InputError, match=column.split("=")[-1]):
        protocols.scores(write(tmp_path / "s.csv", label=GENUINE, score=OLD), columns=[column])


@pytest.mark.parametrize("form", ["{count}", "{score} {count}", "{score},{count}"])
def test_counts_are_read_only_on_request(tmp_path, form):
    impostors = RANDOM.gamma(4, 5, 20_000).astype(int)
    lines = [form.format(score=score, count=count) for score, count in enumerate(np.bincount(impostors))]
    files = {"genuine": tmp_path / "true.txt", "impostor": tmp_path / "false.txt"}
    np.savetxt(files["genuine"], RANDOM.integers(40, 4000, 100), "%d")
    files["impostor"].write_text("\n".join(["score,count"] * ("," in form) + lines))
    with pytest.raises(InputError, match="look like counts"):
        protocols.scores(**files)
    *_, block = protocols.scores(**files, histogram=True).blocks()
    assert block.scores.tolist() == sorted(impostors)
    *_, block = protocols.scores(**files, histogram=False).blocks()
    assert len(block.scores) == len(lines)
    for whole_scores in impostors, np.sort(impostors):
        np.savetxt(files["impostor"], whole_scores, "%d")
        *_, block = protocols.scores(**files).blocks()
        assert len(block.scores) == 20_000


def test_the_unicode_minus_is_a_minus(tmp_path):
    (tmp_path / "s.txt").write_text("\u22121 \u22120.5\n1 2e\u22121\n")
    [block] = protocols.scores(tmp_path / "s.txt").blocks()
    assert (block.scores.tolist(), block.genuine.tolist()) == ([-0.5, 0.2], [False, True])


def test_rfw_as_published(shared):
    folder, systems = shared / "data/rfw-scores", ["bupt_cos_dist", "vgg_cos_dist"]
    files = sorted(folder.glob("race_*.csv"))
    columns = {"label": "issame", "subject_a": "Class_ID_s1", "subject_b": "Class_ID_s2"}
    columns |= {"subject": "Class_ID", "score": systems}
    protocol = protocols.scores(files, columns=columns, distances=True, stack=True, folds=10)
    labels = folder / "RFW_metadata_FDA.csv"
    results = audit(protocol, labels=labels, columns=columns, by=["file", "skintype"], fars=[0.01]).results
    for file in files:
        rows = list(csv.DictReader(file.read_text().splitlines()))
        genuine = np.array([row["issame"] == "True" for row in rows])
        for name in systems:
            [found] = [each for each in results.systems[name].slices if each.value == file.stem]
            scores = -np.array([float(row[name]) for row in rows])
            assert found.tar_at_far[0].tar == pytest.approx(sorted_tar(scores, genuine, 0.01), abs=1e-12)
