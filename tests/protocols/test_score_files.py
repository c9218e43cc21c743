import numpy as np
import pytest

from facecov import InputError, protocols
from facecov.protocols import score_files
from facecov.protocols import score_files as replay
from facecov.tables import text_table
from support.files import write

FORMATS = {
    "bob.measure": "1 0.9\n-1 nan\n-1 -0.25\n1 0.5\n",
    "aligned, with a comment": "# label score\n 1\t 0.9 \n-1   -0.25\n\n 1    0.5\n",
    "numpy.savetxt": "1.0e+00 9.0e-01\n-1.0e+00 -2.5e-01\n1.0e+00 5.0e-01\n",
    "four columns": "a a x 0.9\na b y -0.25\nb b z 0.5\n",
    "five columns": "a m a x 0.9\na m b y -0.25\nb m b z 0.5\n",
    "bob.bio csv": "probe_subject_id,bio_ref_subject_id,score\na,a,0.9\nb,a,-0.25\nb,b,0.5\n",
    "csv": "score,label\n0.9,1\n,1\n-0.25,0\n0.5,1\n",
    "csv without a header": "1,0.9,\n0,-0.25,\n1,0.5,\n",
    "words and decimal commas": "Label;Score\nGenuine;0,9\nimpostor;-0,25\nTRUE;0,5\n",
}


def whole(protocol, part):
    """Of the rows that have a score."""
    return np.concatenate([part(block)[~np.isnan(block.scores)] for block in protocol.blocks()]).tolist()


@pytest.mark.parametrize("text", FORMATS.values(), ids=FORMATS)
def test_every_format_gives_the_same_scores(tmp_path, text):
    protocol = protocols.scores(write(tmp_path / "scores", text))
    assert whole(protocol, lambda block: block.scores) == [0.9, -0.25, 0.5]
    assert whole(protocol, lambda block: block.genuine) == [True, False, True]


def test_one_file_for_each_class_and_distances(tmp_path):
    genuine, impostor = write(tmp_path / "g", "0,25\n0,5\nnan\n"), write(tmp_path / "i", "a b 1.5\n")
    protocol = protocols.scores(genuine=genuine, impostor=impostor, distances=True)
    assert whole(protocol, lambda block: block.scores) == [-0.25, -0.5, -1.5]
    assert whole(protocol, lambda block: block.genuine) == [True, True, False]
    assert protocol.subjects is None
    assert protocol.notes == ("1 genuine and 0 impostor rows have no score: failures to acquire.",)


@pytest.mark.parametrize("word", ["unknown", "Unknown", "NA", "n/a", "NULL"])
def test_a_missing_value_is_neither_a_person_nor_a_category(tmp_path, word):
    rows = f"subject_a,subject_b,score,gender,beard\nNa,Na,0.9,{word},none\nNa,Nan,0.1,male,full\n"
    protocol = protocols.scores(write(tmp_path / "s.csv", rows))
    assert protocol.categories["gender"].tolist() == ["", "male"]
    assert protocol.categories["beard"].tolist() == ["none", "full"]
    with pytest.raises(InputError, match=f"line 4: subject_a '{word}' is a missing value"):
        protocols.scores(write(tmp_path / "s.csv", f"{rows}{word},{word},0.2,male,none\n"))
    with pytest.raises(InputError, match=f"line 3: subject '{word}' is a missing value"):
        protocols.table(write(tmp_path / "t.csv", f"path,subject\na,Na\nb,{word}\n"))


def test_a_subfolder_of_unknown_people_is_left_out(tmp_path):
    for name in ("ann", "unknown"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.jpg").touch()
    assert protocols.folder(tmp_path).faces.subjects.tolist() == ["ann"]


@pytest.mark.parametrize("kept_bytes", [0, replay.KEPT_BYTES])
def test_codes_and_doubles_hold_across_blocks_and_passes(tmp_path, monkeypatch, kept_bytes):
    monkeypatch.setattr(text_table, "_CHUNK_BYTES", 500)
    monkeypatch.setattr(replay, "KEPT_BYTES", kept_bytes)
    monkeypatch.setattr(score_files, "MAX_CATEGORIES", 50)
    random = np.random.default_rng(0)
    a, b = random.choice(["007", "7", "x", "y"], (2, 300)).tolist()
    scores, gaps = random.normal(size=(2, 300)).tolist()
    sites = sorted(random.choice(["north", "south", "east"], 300).tolist())
    rows = zip(a, b, scores, sites, gaps, (f"pair {at}" for at in range(300)), strict=True)
    text = "subject_a,subject_b,score,site,gap,name\n" + "".join(
        ",".join(map(str, row)) + "\n" for row in rows
    )
    protocol = protocols.scores(write(tmp_path / "s.csv", text))
    assert whole(protocol, lambda block: block.scores) == scores
    assert whole(protocol, lambda block: protocol.subjects[block.subject_a]) == a
    assert whole(protocol, lambda block: protocol.subjects[block.subject_b]) == b
    assert whole(protocol, lambda block: protocol.categories["site"][block.covariates["site"]]) == sites
    assert whole(protocol, lambda block: block.covariates["gap"]) == gaps
    assert list(protocol.categories) == ["site"]
    assert "The column name" in protocol.notes[0]


def test_a_file_that_changes_between_passes_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "KEPT_BYTES", 0)
    protocol = protocols.scores(write(tmp_path / "s", "1 0.9\n-1 0.1\n"))
    write(tmp_path / "s", "1 0.9\n-1 0.1\n-1 0.2\n")
    with pytest.raises(InputError, match="changed while"):
        list(protocol.blocks())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.9\n0.1\n", "--genuine FILE and --impostor FILE"),
        ("0.9 1\n0.1 0\n", "line 1: label '0.9' is neither"),
        ("1 0.9\n-1 0.1 7\n", "line 2: expected 2 cells, found 3"),
        ("1 0.9\n-1 -inf\n", "line 2: score '-inf' is not finite"),
        ("1 0.9\n1 0.8\n", "no impostor score"),
        ("a b 0.2 0\na a 0.9 1\n", "every score is 0 or 1"),
        ("label,similarity\n1,0.9\n", "line 1: .*label and score"),
        ("label,score,subject_a\n1,0.9,a\n", "both subject_a and subject_b"),
        ("label,score,subject_a,subject_b\n0,0.1,a,b\n1,0.9,a,b\n", "line 3: label '1' contradicts"),
    ],
)
def test_bad_score_files_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        protocols.scores(write(tmp_path / "s", text))
