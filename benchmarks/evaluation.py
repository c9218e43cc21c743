"""Times evaluation beside its peers: `python benchmarks/evaluation.py FOLDER [--scale 0.1] [CASE ...]`.

FOLDER keeps the generated files (2 GB). Each of facecov's runs is a fresh process, for its peak memory.
Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE, which slow the BLAS that all pairs are compared with.
"""

import argparse
import multiprocessing
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import evaluation_files as files
import evaluation_peers as peers
import numpy as np
from evaluation_peers import seconds
from threadpoolctl import threadpool_info

from facecov import protocols
from facecov._util.arrays import Flags, Floats, Indices
from facecov.evaluation import evaluate
from facecov.evaluation.slicing import slices
from facecov.evaluation.slicing.factors import column_names, face_columns
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import ListedPairs, Protocol

# Peers are timed on this many pairs, and scaled up. That flatters their sorts, so sklearn's get more.
PEER_PAIRS, SORTED_PEER_PAIRS = 2_000_000, 8_000_000
ALL_PAIRS_FACES, COMMAND_FACES, FACES_PER_SUBJECT = 45_000, 30_000, 10
TPE_DIMENSIONS = 128


def one_network(folder: Path, scale: float) -> None:
    reading = seconds(lambda: peers.read_matches(folder / files.MATCHES))
    a, b, genuine, factor = _sample(folder)
    vectors = np.load(folder / "network0.npy")
    usual = seconds(peers.insightface(vectors, a, b, genuine)) * factor
    best = min(seconds(lambda: peers.best_numpy(vectors, a, b, genuine)) for _ in range(2)) * factor
    print(f"peers, timed on 1/{factor:.0f} of the pairs: InsightFace {usual:.1f} s, NumPy {best:.1f} s")
    for from_file, extra in ((True, reading), (False, 0)):
        took = _apart(
            f"one network, pairs {'from the file' if from_file else 'in memory, which counts in the peak'}",
            _one,
            folder,
            from_file,
        )
        print(f"  {(usual + extra) / took:.1f}× InsightFace, {(best + extra) / took:.1f}× the best NumPy")


def five_networks(folder: Path, scale: float) -> None:
    a, b, genuine, factor = _sample(folder, SORTED_PEER_PAIRS)
    networks = [np.load(path) @ matrix.T for path, matrix in zip(*_five_inputs(folder), strict=True)]
    rows = [mask for mask in _slices(folder, a, b) if 0 < genuine[mask].sum() < mask.sum()]
    peer = seconds(lambda: peers.numpy_and_sklearn(networks, a, b, genuine, rows)) * factor
    print(f"NumPy + sklearn for {len(rows)} slices, timed on 1/{factor:.0f} of the pairs: {peer:.0f} s")
    plain = _apart("five networks, TPE, fusion, all slices", _five, folder, False)
    print(f"  {peer / plain:.0f}× NumPy + sklearn")
    full = _apart("the same with intervals", _five, folder, True)
    print(f"  {peer / full:.0f}× NumPy + sklearn, {full / plain:.2f} of the time without")


def all_pairs(folder: Path, scale: float) -> None:
    faces = int(ALL_PAIRS_FACES * scale**0.5)
    blas = peers.blas_rate(_people(faces)[1])
    print("BLAS:", *(f"{pool['internal_api']} {pool.get('architecture', '')}" for pool in threadpool_info()))
    rate = faces * (faces - 1) / 2 / _apart(f"all pairs of {faces:,} embeddings, with intervals", _all, faces)
    print(f"  {rate / 1e6:.0f} million pairs/s, {rate / blas:.2f} of bare BLAS ({blas / 1e6:.0f} million)")


def command(folder: Path, scale: float) -> None:
    faces = int(COMMAND_FACES * scale**0.5)
    subject, vectors = _people(faces)
    np.save(folder / "people.npy", vectors)
    lines = (f"{row}.jpg,{person},{('female', 'male')[person % 2]}\n" for row, person in enumerate(subject))
    (folder / "people.csv").write_text("path,subject,gender\n" + "".join(lines))
    a, b = np.random.default_rng(0).integers(faces, size=(2, PEER_PAIRS))
    peer = PEER_PAIRS / seconds(peers.insightface(vectors, a, b, subject[a] == subject[b]))
    line = [
        sys.executable,
        "-m",
        "facecov",
        "eval",
        "table",
        "people.csv",
        "--embeddings",
        "people.npy",
        "--out",
        "out",
    ]
    took = seconds(lambda: subprocess.run(line, cwd=folder, check=True, stdout=subprocess.DEVNULL))
    rate = faces * (faces - 1) / 2 / took
    print(f"facecov-eval on all pairs of {faces:,}, by gender, with its report: {took:.1f} s")
    print(f"  {rate / 1e6:.0f} million pairs/s, {rate / peer:.0f}× InsightFace")


def _one(folder: Path, from_file: bool) -> tuple[float, int]:
    vectors = np.load(folder / "network0.npy")
    ready = None if from_file else protocols.ijb(folder)
    if ready and isinstance(ready.pairs, ListedPairs):
        blocks = list(ready.pairs.blocks())
        ready = replace(ready, pairs=ListedPairs(lambda: iter(blocks)))
    settings: dict[str, Any] = {"embeddings": vectors, "default_slices": False, "intervals": False}
    return seconds(lambda: evaluate(ready or protocols.ijb(folder), **settings)), vectors.nbytes


def _five(folder: Path, intervals: bool) -> tuple[float, int]:
    paths, matrices = _five_inputs(folder)
    networks = {path.stem: np.load(path) for path in paths}

    def run() -> None:
        protocol = protocols.ijb(folder)
        detected = np.random.default_rng(0).beta(8, 1, len(protocol.faces)).astype(np.float32)
        protocol = replace(protocol, faces=replace(protocol.faces, detection_scores=detected))
        evaluate(
            protocol, embeddings=networks, tpe=dict(zip(networks, matrices, strict=True)), intervals=intervals
        )

    return seconds(run), sum(vectors.nbytes for vectors in networks.values())


def _all(faces: int) -> tuple[float, int]:
    subject, vectors = _people(faces)
    table = FaceTable.pending([f"{row}.jpg" for row in range(faces)], [str(person) for person in subject])
    return seconds(lambda: evaluate(Protocol("all pairs", table), embeddings=vectors)), vectors.nbytes


def _apart(title: str, run: Callable[..., tuple[float, int]], *arguments: object) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        took, embedding_bytes = process.submit(run, *arguments).result()
        peak = process.submit(_peak_bytes).result()
    print(f"{title}: {took:.2f} s, peak memory the embeddings + {(peak - embedding_bytes) / 1e6:.0f} MB")
    return took


def _peak_bytes() -> int:
    """From /proc, since getrusage counts the parent's peak too."""
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def _five_inputs(folder: Path) -> tuple[list[Path], Floats]:
    shape = files.NETWORKS, TPE_DIMENSIONS, files.DIMENSIONS
    return sorted(folder.glob("network*.npy")), np.random.default_rng(0).standard_normal(shape, np.float32)


def _people(faces: int) -> tuple[Indices, Floats]:
    subject = np.arange(faces) // FACES_PER_SUBJECT
    return subject, files.embeddings(np.random.default_rng(0), subject)


def _sample(folder: Path, pairs: int = PEER_PAIRS) -> tuple[Indices, Indices, Flags, float]:
    a, b = peers.read_matches(folder / files.MATCHES)
    subjects = protocols.ijb(folder).faces.subjects
    first, second = a[:pairs].copy(), b[:pairs].copy()
    return first, second, subjects[first] == subjects[second], len(a) / len(first)


def _slices(folder: Path, a: Indices, b: Indices) -> list[Flags]:
    table = protocols.ijb(folder).faces
    columns = face_columns(table, column_names(table))
    slicings = [slicing for slicing in slices.plan((), columns, defaults=True) if slicing.role == "slices"]
    data = {name: column.data for name, column in columns.items()}
    labelled = zip(
        slicings, slices.label(slicings, data, a.astype(np.int32), b.astype(np.int32)), strict=True
    )
    return [
        np.ones(len(a), bool),
        *(labels == i for slicing, labels in labelled for i in range(len(slicing.values))),
    ]


if __name__ == "__main__":
    cases = {case.__name__: case for case in (one_network, five_networks, all_pairs, command)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full number of pairs")
    options = parser.parse_intermixed_args()
    home = options.folder / f"scale-{options.scale:g}"
    files.generate(home, options.scale)
    peers.roc_curve(np.array([True, False]), np.ones(2, np.float32))  # its import is not timed
    for name in options.cases or cases:
        cases[name](home, options.scale)
