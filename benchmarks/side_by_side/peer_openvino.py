"""The fastest peer, as a whole command: a plain loop on OpenVINO at its default precision, on each core.

It knows that LFW's photos have one size, and keeps its compiled models in a cache, as facecov does.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import openvino

from side_by_side.peer_steps import embed_central

_DETECTOR_SHAPE = [1, 3, 256, 256]
_EMBEDDING_SIZE = 128
_CHUNK = 16
_steps = []  # of this process's loop


def main(listed, out, detector, embedder, template, cache, loops):
    cv2.setNumThreads(1)
    # Not threads: two first calls at once can deadlock OpenVINO's Python binding.
    given = (detector, embedder, template, cache)
    with ProcessPoolExecutor(loops, get_context("fork"), _open_loop, given) as pool:
        np.save(out, list(pool.map(_embed, Path(listed).read_text().splitlines(), chunksize=_CHUNK)))


def _open_loop(detector, embedder, template, cache):
    # Pinned, every loop would take the first core.
    settings = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False, "CACHE_DIR": cache}
    core = openvino.Core()
    finder = core.read_model(detector)
    finder.reshape(_DETECTOR_SHAPE)
    detect, recognise = (
        core.compile_model(model, "CPU", settings).create_infer_request() for model in (finder, embedder)
    )
    _steps[:] = (
        lambda blob: detect.infer(blob, share_inputs=True, share_outputs=True),
        lambda blob: recognise.infer(blob, share_inputs=True)[0],
        template,
    )


def _embed(file):
    vector = embed_central(cv2.imread(file), *_steps)
    return np.zeros(_EMBEDDING_SIZE, np.float32) if vector is None else vector


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
