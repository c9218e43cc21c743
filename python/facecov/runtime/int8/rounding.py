"""Rounding weights to integers so that the layer's output moves least."""

import numpy as np

from facecov.runtime.graph.editor import Array

_DAMPING = 0.01  # of the mean variance, which keeps a covariance of few samples invertible
_BLOCK = 64


def round_with_feedback(weights: Array, covariance: Array, limit: int) -> Array:
    """Round (rows, inputs) one input at a time, and let the inputs still to come absorb each error.

    This is the method of GPTQ (Frantar et al. 2022). `covariance` is that of the inputs.
    """
    order = np.argsort(-np.diag(covariance), kind="stable")  # the liveliest get the most help
    covariance = covariance[np.ix_(order, order)].astype(np.float64)
    covariance += np.eye(len(order)) * (_DAMPING * np.diag(covariance).mean() or 1.0)
    factor = np.linalg.cholesky(np.linalg.inv(covariance)).T
    feedback = (factor / np.diag(factor)[:, None]).astype(np.float32)
    columns = np.ascontiguousarray(weights.T[order], np.float32)
    for start in range(0, len(order), _BLOCK):
        block = columns[start : start + _BLOCK]
        errors = np.zeros_like(block)
        for at, column in enumerate(block):
            column -= feedback[start : start + at, start + at] @ errors[:at]
            rounded = column.round().clip(-limit, limit)
            errors[at], column[:] = column - rounded, rounded
        end = start + len(block)
        columns[end:] -= feedback[start:end, end:].T @ errors
    return np.asarray(columns[np.argsort(order)].T)


def round_keeping_sums(weights: Array) -> Array:
    """Round so that each sum over the last axis, a kernel's taps, is rounded too.

    An edge filter then still gives nothing on a flat area, where any error would add up over all positions.
    """
    rounded = weights.round()
    left = weights - rounded
    owed = left.sum(axis=-1, keepdims=True).round()
    nearest = np.argsort(-left * np.sign(owed), axis=-1, kind="stable").argsort(axis=-1)
    return np.asarray(rounded + np.sign(owed) * (nearest < np.abs(owed)))
