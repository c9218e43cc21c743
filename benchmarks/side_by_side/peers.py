"""The peers, each used as its own examples show. This runs in their environment, without facecov."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnxruntime

from side_by_side.peer_steps import CROP, LOWEST_SCORE, central, embed_central, similarity

_SCRFD_SIZE = (640, 640)
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def opencv(files, detector, embedder, loops, threads):
    cv2.setNumThreads(threads)

    def open_loop():
        find, recogniser = _opencv_finder(detector), cv2.FaceRecognizerSF.create(embedder, "")

        def embed(image):
            face = find(image)
            return None if face is None else recogniser.feature(recogniser.alignCrop(image, face)).ravel()

        return embed

    return _in_loops(files, open_loop, loops)


def insightface(files, detector, embedder, loops, threads, device):
    """FaceAnalysis.get's two steps, but it embeds only the chosen face, as the others do."""
    _quieten_insightface()
    from insightface.app.common import Face
    from insightface.model_zoo import SCRFD, ArcFaceONNX

    cv2.setNumThreads(threads)
    finder = SCRFD(detector, _session(detector, threads, device))
    finder.prepare(0, input_size=_SCRFD_SIZE)
    recogniser = ArcFaceONNX(embedder, _session(embedder, threads, device))
    recogniser.input_mean, recogniser.input_std = 0.0, 1.0  # SFace's

    def embed(image):
        boxes, landmarks = finder.detect(image)
        if len(boxes) == 0:
            return None
        return recogniser.get(image, Face(kps=landmarks[central(image, (boxes[:, :2] + boxes[:, 2:4]) / 2)]))

    return _in_loops(files, lambda: embed, loops)


def stock_onnxruntime(files, detector, embedder, template, loops, threads, device):
    """YuNet once at the photo's own size, decoded in NumPy, and then SFace."""
    cv2.setNumThreads(threads)
    finder, recogniser = (_session(model, threads, device) for model in (detector, embedder))
    names = [output.name for output in finder.get_outputs()]

    def detect(blob):
        return dict(zip(names, _infer(finder, blob), strict=True))

    def embed(image):
        return embed_central(image, detect, lambda blob: _infer(recogniser, blob)[0], template)

    return _in_loops(files, lambda: embed, loops)


def opencv_detection(files, detector):
    cv2.setNumThreads(1)
    find, images = _opencv_finder(detector), [cv2.imread(file) for file in files]
    return lambda: sum(find(image) is not None for image in images)


def insightface_alignment(files, landmarks):
    _quieten_insightface()
    from insightface.utils.face_align import norm_crop

    return _aligning(files, np.float32(landmarks), norm_crop)


def opencv_alignment(files, landmarks, template):
    """Fitting the transforms is left out of its time."""
    transforms = [similarity(np.array(points), template) for points in landmarks]
    return _aligning(files, transforms, lambda image, transform: cv2.warpAffine(image, transform, CROP))


def _aligning(files, guides, crop):
    cv2.setNumThreads(1)
    images = [cv2.imread(file) for file in files]

    def work():
        for image, guide in zip(images, guides, strict=True):
            cv2.dnn.blobFromImage(crop(image, guide), 1 / 127.5, CROP, (127.5,) * 3, swapRB=True)

    return work


def _quieten_insightface():
    warnings.filterwarnings("ignore", category=FutureWarning, module="insightface")


def _in_loops(files, open_loop, loops):
    """The files, shared among `loops` threads that each have what `open_loop` gives."""
    own, pool = threading.local(), ThreadPoolExecutor(loops)

    def embed(file):
        if not hasattr(own, "embed"):
            own.embed = open_loop()
        return own.embed(cv2.imread(file))

    return lambda: list(pool.map(embed, files))


def _opencv_finder(model):
    detector = cv2.FaceDetectorYN.create(model, "", CROP, LOWEST_SCORE)

    def find(image):
        if tuple(detector.getInputSize()) != image.shape[1::-1]:
            detector.setInputSize(image.shape[1::-1])
        faces = detector.detect(image)[1]
        return None if faces is None else faces[central(image, faces[:, :2] + faces[:, 2:4] / 2)]

    return find


def _session(model, threads, device):
    if device == "cuda":
        onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Otherwise the idle model's threads spin, and take the cores from the other.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options, [_PROVIDERS[device]])
    if _PROVIDERS[device] not in session.get_providers():
        raise RuntimeError(f"the peers' onnxruntime cannot use {device}")
    return session


def _infer(session, blob):
    return session.run(None, {session.get_inputs()[0].name: blob})
