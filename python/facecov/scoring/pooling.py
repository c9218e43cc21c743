"""One vector for each template: the mean of its faces within each medium, then across media."""

from collections.abc import Mapping

import numpy as np

from facecov._util.arrays import Doubles, Flags, Floats, Indices

# Strangers' mean score over the pairs of two templates' faces scatters less as the resultant length falls:
# as its power 1 with SFace and 0.8 with w600k_mbf, on LFW and CFP. A lower power leaves room for others.
_SCATTER_POWER = 0.7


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


def corrected_for_pooling(cosine: float | Doubles, lengths: float | Doubles, mean: float | None) -> Doubles:
    """The cosine of two templates, on the scale of two photos, whose thresholds then hold.

    Pooling removes noise but not what all faces share, so strangers' cosines rise. `lengths` is the product
    of both resultant lengths. The cosine times it is the mean score over all pairs of their faces, which for
    strangers keeps the `mean` of two photos and scatters less. Where that mean is known, the scatter is
    stretched back, though by no more than the lengths' root: look-alikes gain from pooling as the same
    person does.
    """
    mean_of_pairs = np.asarray(cosine * lengths)
    if mean is None:
        return mean_of_pairs
    stretched = mean + (mean_of_pairs - mean) / lengths**_SCATTER_POWER
    return np.asarray(np.minimum(stretched, mean_of_pairs / np.sqrt(lengths)))


def impostor_mean(thresholds: Mapping[float, float]) -> float | None:
    """Of the normal distribution that fits a calibration's thresholds for the highest FMRs."""
    from statistics import NormalDist

    rates = sorted(thresholds, reverse=True)[:4]
    if len(rates) < 2:
        return None
    deviates = [-NormalDist().inv_cdf(rate) for rate in rates]
    return max(0.0, float(np.polyfit(deviates, [thresholds[rate] for rate in rates], 1)[1]))


def template_means(values: Doubles | Floats, counted: Flags, of_face: Indices, count: int) -> Doubles:
    """The mean of each template's counted, finite values; NaN where it has none."""
    known = counted & np.isfinite(values)
    sizes = np.bincount(of_face[known], minlength=count)
    return np.asarray(np.bincount(of_face[known], values[known], count) / np.where(sizes, sizes, np.nan))
