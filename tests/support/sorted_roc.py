"""The metrics by their definitions, with a full sort. NaN is a failure to acquire."""

import math
from decimal import Decimal

import numpy as np


def threshold_at(scores, genuine, far):
    impostor = np.sort(scores[~genuine & ~np.isnan(scores)])[::-1]
    last_rejected = impostor[math.floor(Decimal(str(far)) * len(impostor))]
    return float(np.nextafter(last_rejected, scores.dtype.type(np.inf)))


def errors_at(scores, genuine, threshold):
    matches = scores.astype(np.float64) >= threshold
    return int((matches & ~genuine).sum()), int((~matches & genuine).sum())


def sorted_eer(scores, genuine):
    acquired = ~np.isnan(scores)
    impostor, same = np.sort(scores[~genuine & acquired]), np.sort(scores[genuine & acquired])
    thresholds = np.unique(scores[acquired])
    fmr = np.append(1 - np.searchsorted(impostor, thresholds) / len(impostor), 0)
    fnmr = np.append(1 - (len(same) - np.searchsorted(same, thresholds)) / genuine.sum(), 1)
    return np.interp(0, fnmr - fmr, fmr)
