"""facecov's side of the comparisons on photos."""

import itertools
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

import facecov
from facecov import _core
from facecov.bench.fresh import host_peak_mb
from facecov.bench.timing import repeated
from facecov.faces.align import crop_source
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo, render
from facecov.faces.pipeline import Pipeline
from facecov.models.card import ARCFACE_CROP
from facecov.models.pack_io import load_pack
from facecov.runtime.cpu import CpuSession
from facecov.runtime.graph.editor import Graph
from facecov.runtime.graph.pixels import SourceInput, take_pixels
from facecov.runtime.graph_spec import GraphSpec, Normalisation
from facecov.runtime.ort import session_options

_BATCH = 16  # the pipeline's on a CPU


def pipeline(files, policy, **settings):
    embedding, table = Pipeline(load_pack("default"), mirror=False, **settings), repeated(files, len(files))

    def work():
        faces = embedding.embed(table, FaceRule(policy))
        vectors = faces.embeddings["sface"]
        return [vector if found else None for vector, found in zip(vectors, faces.acquired, strict=True)]

    return work


def detection(files, policy):
    worker = Pipeline(replace(load_pack("default"), networks=()), device="cpu").worker()
    images = [np.ascontiguousarray(read_photo(file).pixels()) for file in files]

    def locate(batch):
        rows = repeated([""], len(batch))
        return worker.process(rows, lambda row: Photo.of_pixels(batch[row]), FaceRule(policy)).acquired.sum()

    return lambda: int(sum(locate(batch) for batch in _batches(images)))


def alignment(files, landmarks, *, normalise, batched):
    """`batched` fits a batch's transforms in one call. Otherwise each face is checked, as in the pipeline."""
    photos = [read_photo(file) for file in files]
    images, points = [photo.pixels() for photo in photos], np.array(landmarks)
    normaliser = _normaliser()

    def work():
        for rows in _batches(range(len(files))):
            if batched:
                crops = np.empty((len(rows), *ARCFACE_CROP.size, 3), np.uint8)
                span = slice(rows.start, rows.stop)
                _core.align.warp(
                    images[span], _core.align.fit_similarity(points[span], ARCFACE_CROP.template), crops
                )
            else:
                crops = render(
                    [crop_source(photos[row], points[row], ARCFACE_CROP) for row in rows], ARCFACE_CROP.size
                )
            if normalise:
                for pair in _batches(crops, 2):
                    normaliser.run(pair)

    return work


def memory_growth(files, photos, readings, device):
    """The process's peak after each of `readings` equal parts of the photos."""
    embedding = Pipeline(load_pack("default"), device=device)

    def work():
        done, peaks = 0, []
        for part in embedding.stream(repeated(files, photos), FaceRule("largest")):
            done += len(part)
            if done * readings >= photos * (len(peaks) + 1):
                peaks.append([done, host_peak_mb()])
        return peaks

    return work


def pairs(files, count, device, enrolled):
    verifier = facecov.Verifier(device=device, face="center", mirror=False)
    photos = itertools.cycle([verifier.embed(file) for file in files] if enrolled else files)
    return lambda: [verifier.verify(next(photos), next(photos)).score for _ in range(count)]


def _batches(items, size=_BATCH):
    return [items[start : start + size] for start in range(0, len(items), size)]


def _normaliser():
    """The nodes that facecov puts in front of an ArcFace network, with no network behind them."""
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 3, *ARCFACE_CROP.size])]
        for name in "xy"
    ]
    nothing = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "nothing", *ends)
    graph = Graph.from_model(
        helper.make_model(nothing, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    )
    spec = GraphSpec("", Normalisation("rgb", (127.5,) * 3, (127.5,) * 3), ARCFACE_CROP.size)
    take_pixels(graph, SourceInput.of(graph), spec, batched=True)
    return CpuSession(lambda: graph.on_cpu(session_options()))
