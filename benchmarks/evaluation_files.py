"""Files of the size and format of IJB-C's covariate protocol, with made-up people and embeddings."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from facecov._util.arrays import Floats, Indices

TEMPLATES, SUBJECTS, GENUINE, IMPOSTOR = 140_739, 3_531, 7_819_362, 39_584_639
DIMENSIONS, NETWORKS = 512, 5
METADATA = "protocols/ijbc_11_covariate_probe_reference.csv"
MATCHES = "protocols/ijbc_11_covariate_matches.csv"

_NOISE = (0.5, 3.0)  # its range of lengths, beside a signature of length 1: EER comes to a few per cent


def generate(folder: Path, scale: float) -> None:
    """`scale` is the share of IJB-C's pairs. They come in random order, the worst for the cache."""
    if (folder / MATCHES).exists():
        return
    (folder / MATCHES).parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, 0.8, SUBJECTS)
    subject = np.sort(rng.choice(SUBJECTS, TEMPLATES, p=weights / weights.sum()))
    _write(folder / METADATA, _metadata(rng, subject), header=True)
    for network in range(NETWORKS):
        np.save(folder / f"network{network}.npy", embeddings(rng, subject))

    starts, sizes = np.searchsorted(subject, subject), np.bincount(subject)[subject]
    same = rng.choice(np.flatnonzero(sizes > 1), int(GENUINE * scale))
    partner = starts[same] + (same - starts[same] + rng.integers(1, sizes[same])) % sizes[same]
    other = rng.integers(TEMPLATES, size=int(IMPOSTOR * scale))
    stranger = (starts[other] + rng.integers(sizes[other], TEMPLATES)) % TEMPLATES
    order = rng.permutation(len(same) + len(other))
    pairs = {"a": np.append(same, other)[order] + 1, "b": np.append(partner, stranger)[order] + 1}
    _write(folder / MATCHES, pairs, header=False)


def embeddings(rng: np.random.Generator, subject: Indices) -> Floats:
    vectors = rng.standard_normal((len(subject), DIMENSIONS), np.float32)
    vectors *= rng.uniform(*_NOISE, (len(subject), 1)).astype(np.float32)
    vectors += rng.standard_normal((subject.max() + 1, DIMENSIONS), np.float32)[subject]
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _metadata(rng: np.random.Generator, subject: Indices) -> dict[str, object]:
    def of_subjects(low: int, high: int) -> Indices:
        return rng.integers(low, high + 1, SUBJECTS)[subject]

    def of_faces(low: int, high: int) -> Indices:
        return rng.integers(low, high + 1, TEMPLATES)

    rows = np.arange(1, TEMPLATES + 1)
    return {
        "TEMPLATE_ID": rows,
        "SUBJECT_ID": subject + 1,
        "FILENAME": [f"img/{row}.jpg" for row in rows],
        "SIGHTING_ID": rows,
        **{f"FACE_{name}": of_faces(40, 300) for name in ("X", "Y", "WIDTH", "HEIGHT")},
        "FRAME_NUM": of_faces(0, 900),
        "FACIAL_HAIR": of_subjects(0, 3),
        "AGE": of_subjects(1, 5),
        "INDOOR_OUTDOOR": of_faces(0, 1),
        "SKINTONE": of_subjects(1, 6),
        "GENDER": of_subjects(0, 1),
        "YAW": rng.normal(0, 30, TEMPLATES).clip(-90, 90).round(2),
        "ROLL": rng.normal(0, 20, TEMPLATES).round(2),
        # IJB-B's columns, so that every one of the paper's slices is there.
        **{f"{part}_VISIBLE": of_faces(0, 1) for part in ("EYES", "NOSE_MOUTH", "FOREHEAD")},
    }


def _write(path: Path, columns: dict[str, object], *, header: bool) -> None:
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(include_header=header, quoting_style="none"))
