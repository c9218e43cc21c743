"""One vector for each template: the mean of its faces within each medium, then across media."""

import numpy as np

from facecov._util.arrays import Doubles, Flags, Floats, Indices


def pool(vectors: Floats, scales: Floats, of_face: Indices, media: Indices, count: int) -> Floats:
    """`scales` are inverse lengths, NaN for a face to leave out. A template with no face gets zeros."""
    faces = np.flatnonzero(np.isfinite(scales))
    media_codes = np.unique(media[faces], return_inverse=True)[1]
    _, medium, sizes = np.unique(
        of_face[faces] * len(media) + media_codes, return_inverse=True, return_counts=True
    )
    # A cosine ignores length, so a sum over media serves for their mean.
    weights = (scales[faces] / sizes[medium]).astype(np.float32)
    pooled = np.zeros((count, vectors.shape[1]), np.float32)
    for face, template, weight in zip(faces.tolist(), of_face[faces].tolist(), weights, strict=True):
        pooled[template] += weight * vectors[face]
    return pooled


def template_means(values: Doubles | Floats, counted: Flags, of_face: Indices, count: int) -> Doubles:
    """The mean of each template's counted, finite values; NaN where it has none."""
    known = counted & np.isfinite(values)
    sizes = np.bincount(of_face[known], minlength=count)
    return np.asarray(np.bincount(of_face[known], values[known], count) / np.where(sizes, sizes, np.nan))
