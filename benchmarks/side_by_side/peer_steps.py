"""What a plain loop does around YuNet and SFace, whichever runtime it has."""

import cv2
import numpy as np

LOWEST_SCORE = 0.6
CROP = (112, 112)
_STRIDES = (8, 16, 32)


def embed_central(image, detect, recognise, template):
    """`detect` gives YuNet's outputs by name, and `recognise` SFace's one. None without a face."""
    height, width = image.shape[:2]
    padded = cv2.copyMakeBorder(
        image, 0, -height % _STRIDES[-1], 0, -width % _STRIDES[-1], cv2.BORDER_CONSTANT
    )
    faces = _yunet_landmarks(detect(cv2.dnn.blobFromImage(padded)), padded.shape[1])
    if len(faces) == 0:
        return None
    crop = cv2.warpAffine(image, similarity(faces[central(image, faces.mean(axis=1))], template), CROP)
    return recognise(cv2.dnn.blobFromImage(crop, swapRB=True)).ravel()


def central(image, centres):
    return np.linalg.norm(centres - np.array(image.shape[1::-1]) / 2, axis=1).argmin()


def _yunet_landmarks(outputs, width):
    boxes, scores, landmarks = [], [], []
    for stride in _STRIDES:
        cls, obj, bbox, kps = (outputs[f"{name}_{stride}"][0] for name in ("cls", "obj", "bbox", "kps"))
        squared = (cls * obj).ravel()
        fired = np.flatnonzero(squared > LOWEST_SCORE**2)
        cells = np.column_stack(np.divmod(fired, width // stride)[::-1])
        sizes = np.exp(bbox[fired, 2:])
        boxes += (np.hstack([bbox[fired, :2] + cells - sizes / 2, sizes]) * stride).tolist()
        scores += squared[fired].tolist()
        landmarks += list((kps[fired].reshape(-1, 5, 2) + cells[:, None]) * stride)
    return np.array([landmarks[kept] for kept in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.3)])


def similarity(points, template):
    source, target = points @ [1, 1j], np.array(template) @ [1, 1j]
    offsets = source - source.mean()
    gain = np.vdot(offsets, target) / np.vdot(offsets, offsets)
    shift = target.mean() - gain * source.mean()
    return np.array([[gain.real, -gain.imag, shift.real], [gain.imag, gain.real, shift.imag]])
