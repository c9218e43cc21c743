"""The picture of one verification: both photos, their aligned crops, and the score."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from facecov.errors import PhotoError
from facecov.faces.align import crop_face
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo
from facecov.models.card import Crop
from facecov.models.pack import Pack
from facecov.report.plot_file import new_plot
from facecov.verifier import FaceReport, Verification

_PHOTO_SIDE = 640
_COLOURS = {"match": "#1a7f37", "no-match": "#b42318", "cannot-compare": "#555555"}
_MARK = "#00e5ff"


def plot_pair(result: Verification, pack: Pack, path: Path) -> None:
    """Photos are read again from the result's paths."""
    crop = pack.networks[0].card.face_crop
    with new_plot(path, inches=(11, 5.5), private=True) as figure:
        panels = figure.subplot_mosaic("AaB;AbB;sss", width_ratios=[3, 1.4, 3], height_ratios=[2, 2, 0.7])
        for face, letter in zip(result.faces, "AB", strict=True):
            _draw_face(face, letter, crop, panels[letter], panels[letter.lower()])
        _draw_score(result, panels["s"])
        title = result.decision.replace("-", " ") + (f": {result.reason}" if result.reason else "")
        figure.suptitle(title, color=_COLOURS[result.decision], size=16, weight="bold")


def _draw_face(face: FaceReport, letter: str, crop: Crop, whole: Axes, aligned: Axes) -> None:
    whole.set_axis_off()
    aligned.set_axis_off()
    detail = face.status if face.detection_score is None else f"detection score {face.detection_score:.2f}"
    whole.set_title(f"{letter}: {detail}")
    photo = _read_again(face.path)
    if photo is None:
        whole.text(0.5, 0.5, "no photo to show", ha="center", transform=whole.transAxes)
        return
    scale = min(1, _PHOTO_SIDE / max(photo.width, photo.height))
    pixels = photo.reduced(scale)
    rows, columns = pixels.shape[:2]
    whole.imshow(pixels, extent=(-0.5, columns / scale - 0.5, rows / scale - 0.5, -0.5))
    if face.box is not None and face.landmarks is not None:
        x, y, width, height = face.box
        landmarks = np.array(face.landmarks)
        whole.autoscale(False)
        whole.add_patch(Rectangle((x, y), width, height, fill=False, color=_MARK))
        whole.plot(*landmarks.T, ".", color=_MARK, markersize=5)
        aligned.imshow(crop_face(photo, landmarks, crop))
        aligned.set_title(f"{letter}, aligned", size=10)


def _read_again(path: str | None) -> Photo | None:
    try:
        return read_photo(path) if path is not None and Path(path).is_file() else None
    except PhotoError:
        return None


def _draw_score(result: Verification, axes: Axes) -> None:
    meaning = "" if result.fmr is None else f" (false match rate {result.fmr:g})"
    axes.set(xlim=(min(-0.2, result.threshold, result.score or 0) - 0.02, 1.02), ylim=(0, 1), yticks=[])
    axes.set_xlabel("score: a cosine, not a probability")
    axes.axvspan(result.threshold, 1.02, color=_COLOURS["match"], alpha=0.12)
    axes.axvline(result.threshold, color="black", linewidth=1)
    axes.text(result.threshold, 1.08, f"threshold {result.threshold:.3f}{meaning}", ha="center")
    if result.score is not None:
        axes.plot(result.score, 0.3, "o", color=_COLOURS[result.decision], markersize=9)
        axes.text(result.score, 0.6, f"{result.score:.3f}", ha="center", color=_COLOURS[result.decision])
