"""The peers, each used as its own examples show. This runs in their environment, without facecov."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnxruntime

_STRIDES = (8, 16, 32)
_LOWEST_SCORE = 0.6
_CROP = (112, 112)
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
        return recogniser.get(image, Face(kps=landmarks[_central(image, (boxes[:, :2] + boxes[:, 2:4]) / 2)]))

    return _in_loops(files, lambda: embed, loops)


def stock_onnxruntime(files, detector, embedder, template, loops, threads, device):
    """YuNet once at the photo's own size, decoded in NumPy, and then SFace."""
    cv2.setNumThreads(threads)
    finder, recogniser = (_session(model, threads, device) for model in (detector, embedder))
    names = [output.name for output in finder.get_outputs()]

    def embed(image):
        height, width = image.shape[:2]
        padded = cv2.copyMakeBorder(
            image, 0, -height % _STRIDES[-1], 0, -width % _STRIDES[-1], cv2.BORDER_CONSTANT
        )
        outputs = dict(zip(names, _infer(finder, cv2.dnn.blobFromImage(padded)), strict=True))
        faces = _yunet_landmarks(outputs, padded.shape[1])
        if len(faces) == 0:
            return None
        crop = cv2.warpAffine(image, _similarity(faces[_central(image, faces.mean(axis=1))], template), _CROP)
        return _infer(recogniser, cv2.dnn.blobFromImage(crop, swapRB=True))[0].ravel()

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
    transforms = [_similarity(np.array(points), template) for points in landmarks]
    return _aligning(files, transforms, lambda image, transform: cv2.warpAffine(image, transform, _CROP))


def _aligning(files, guides, crop):
    cv2.setNumThreads(1)
    images = [cv2.imread(file) for file in files]

    def work():
        for image, guide in zip(images, guides, strict=True):
            cv2.dnn.blobFromImage(crop(image, guide), 1 / 127.5, _CROP, (127.5,) * 3, swapRB=True)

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
    detector = cv2.FaceDetectorYN.create(model, "", _CROP, _LOWEST_SCORE)

    def find(image):
        if tuple(detector.getInputSize()) != image.shape[1::-1]:
            detector.setInputSize(image.shape[1::-1])
        faces = detector.detect(image)[1]
        return None if faces is None else faces[_central(image, faces[:, :2] + faces[:, 2:4] / 2)]

    return find


def _central(image, centres):
    return np.linalg.norm(centres - np.array(image.shape[1::-1]) / 2, axis=1).argmin()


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


def _yunet_landmarks(outputs, width):
    boxes, scores, landmarks = [], [], []
    for stride in _STRIDES:
        cls, obj, bbox, kps = (outputs[f"{name}_{stride}"][0] for name in ("cls", "obj", "bbox", "kps"))
        squared = (cls * obj).ravel()
        fired = np.flatnonzero(squared > _LOWEST_SCORE**2)
        cells = np.column_stack(np.divmod(fired, width // stride)[::-1])
        sizes = np.exp(bbox[fired, 2:])
        boxes += (np.hstack([bbox[fired, :2] + cells - sizes / 2, sizes]) * stride).tolist()
        scores += squared[fired].tolist()
        landmarks += list((kps[fired].reshape(-1, 5, 2) + cells[:, None]) * stride)
    return np.array([landmarks[kept] for kept in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.3)])


def _similarity(points, template):
    source, target = points @ [1, 1j], np.array(template) @ [1, 1j]
    offsets = source - source.mean()
    gain = np.vdot(offsets, target) / np.vdot(offsets, offsets)
    shift = target.mean() - gain * source.mean()
    return np.array([[gain.real, -gain.imag, shift.real], [gain.imag, gain.real, shift.imag]])
