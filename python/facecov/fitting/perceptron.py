"""Fitting a small perceptron by least squares, with Adam."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from facecov._util.arrays import Floats
from facecov.models.guard import Perceptron

_BATCH = 256
_SAMPLE = 4096  # examples, which set the scales
_RATE = 2e-3
_WARM_UP = 0.1  # of the steps
_DECAY = 0.1
_MOMENTUM, _MEMORY = 0.9, 0.999
_NOISE = 0.3  # on the standardised inputs, which also makes it indifferent to int8's rounding


def fit_perceptron(
    draw: Callable[[int], tuple[Floats, Floats]], hidden: tuple[int, ...], steps: int, random: Generator
) -> Perceptron:
    """`draw(count)` gives the inputs and the targets of so many random examples."""
    inputs, targets = draw(_SAMPLE)
    mean, spread, scale = inputs.mean(axis=0), inputs.std(axis=0), float(targets.std()) or 1.0
    spread = np.maximum(spread, 1e-3 * np.median(spread) + 1e-12)
    shapes = list(pairwise((inputs.shape[1], *hidden, targets.shape[1])))
    weights = [random.standard_normal(shape, np.float32) * (0.3 / shape[0]) ** 0.5 for shape in shapes]
    biases = [np.zeros(outputs, np.float32) for _, outputs in shapes]
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in (*weights, *biases)]
    noise = _NOISE * random.standard_normal((8 * _BATCH, inputs.shape[1]), np.float32)
    for step in range(1, steps + 1):
        (inputs, targets), start = draw(_BATCH), random.integers(len(noise) - _BATCH)
        batch = (inputs - mean) / spread + noise[start : start + _BATCH]
        gradients = _gradients(weights, biases, batch, targets / scale)
        rate = _RATE * min(step / (_WARM_UP * steps), 1 - step / steps)
        corrected = rate * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        for values, gradient, (first, second) in zip((*weights, *biases), gradients, moments, strict=True):
            first += (1 - _MOMENTUM) * (gradient - first)
            second += (1 - _MEMORY) * (gradient * gradient - second)
            values *= 1 - rate * _DECAY
            values -= corrected * first / (np.sqrt(second) + 1e-8)
    weights[-1] *= scale
    biases[-1] *= scale
    return Perceptron(mean, spread, tuple(weights), tuple(biases))


def _gradients(weights: list[Floats], biases: list[Floats], inputs: Floats, targets: Floats) -> list[Floats]:
    """Of the mean squared error: for each weight, and then for each bias."""
    layers = [inputs]
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        layers.append(np.maximum(layers[-1] @ weight + bias, 0))
    errors = [(layers[-1] @ weights[-1] + biases[-1] - targets) / len(inputs)]
    for weight, layer in zip(weights[:0:-1], layers[:0:-1], strict=True):
        errors.insert(0, errors[0] @ weight.T * (layer > 0))
    of_weights: list[Floats] = [np.dot(layer.T, error) for layer, error in zip(layers, errors, strict=True)]
    return [*of_weights, *(error.sum(axis=0) for error in errors)]
