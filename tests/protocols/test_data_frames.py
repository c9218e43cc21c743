"""A data frame, or a Parquet file, reads as the same table in a CSV file does."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import facecov
from facecov import InputError, protocols
from facecov.tables import frames

FACES = {
    "Path": ["a.jpg", "b.jpg", "c.jpg", "d.jpg"],
    "subject": [7, 7, 8, 8],
    "gender": ["f", "f", "m", None],
    "yaw": [1.5, None, 3, 4],
}
PAIRS = {"a": ["a.jpg", "a.jpg", "c.jpg"], "b": ["b.jpg", "c.jpg", "d.jpg"], "label": [True, False, True]}
SCORES = {"label": [1, 1, 0, 0, 1], "score": [0.9, None, 0.1, 0.6, 0.4], "site": ["x", "y", "x", "y", "x"]}


class StreamOnly:
    """As Polars gives itself: by the stream interface alone, with text as views."""

    def __init__(self, columns):
        views = [
            each.with_type(pa.string_view()) if each.type == pa.string() else each
            for each in pa.table(columns).schema
        ]
        self._table = pa.table(columns, pa.schema(views))  # pyarrow 23 crashes in exporting what it has cast

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__(requested_schema)


@pytest.fixture(params=["pandas", "stream", "parquet"])
def both(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(frames, "_BATCH_ROWS", 2)

    def make(columns):
        name = next(iter(columns))
        csv.write_csv(pa.table(columns), f"{name}.csv")
        if request.param == "pandas":
            frame = pytest.importorskip("pandas").DataFrame(columns, index=np.arange(len(columns[name])) ** 2)
            return frame.astype({name: "category"}), f"{name}.csv"
        pq.write_table(pa.table(columns), f"{name}.parquet")
        return StreamOnly(columns) if request.param == "stream" else f"{name}.parquet", f"{name}.csv"

    return make


def test_faces_pairs_and_labels(both):
    labels = both({"subject": [7, 8], "site": ["x", "y"]})
    found, expected = (
        facecov.audit(
            protocols.table(faces, pairs), labels=more, by="site", embeddings=np.eye(4), threshold=0.5
        )
        for faces, pairs, more in zip(both(FACES), both(PAIRS), labels, strict=True)
    )
    assert found.results.to_json() == expected.results.to_json()
    assert found.results.faces.subjects.tolist() == ["7", "7", "8", "8"]
    assert found.results.faces.absolute_paths().tolist() == expected.results.faces.absolute_paths().tolist()


def test_a_list_of_pairs(both):
    found, expected = map(protocols.pairs, both(PAIRS))
    assert found.faces.subjects.tolist() == expected.faces.subjects.tolist()
    assert np.array_equal(next(found.pairs.blocks())[:2], next(expected.pairs.blocks())[:2])


def test_scores(both):
    found, expected = (
        facecov.evaluate(protocols.scores(each), by="site", threshold=0.5) for each in both(SCORES)
    )
    assert found.to_json() == expected.to_json()
    assert found.overall.at_threshold.false_non_matches == 2


def test_an_error_names_the_row_or_the_column(both):
    with pytest.raises(InputError, match="row 4: label '5'"):
        protocols.scores(both(SCORES | {"label": [1, 1, 0, 5, 1]})[0])
    with pytest.raises(InputError, match="must have the columns path and subject"):
        protocols.table(both(SCORES)[0])


@pytest.mark.parametrize("bad", [3, {"path": ["a", 1]}, pa.table({"path": pa.array([], pa.string())})])
def test_what_is_no_table_is_refused(bad):
    with pytest.raises(InputError, match=r"no table|0 rows"):
        protocols.table(bad)
