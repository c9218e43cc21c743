"""bob.measure, in its own environment. Its functions are compiled before the timing starts."""

import bob.measure
import numpy as np

_CURVE_POINTS = 200  # about as many as facecov gives; `bob measure roc` takes 2,000


def score_file(file, fars):
    def work():
        impostor, genuine = map(np.sort, bob.measure.load.split(file))
        bob.measure.roc(impostor, genuine, _CURVE_POINTS)
        for far in fars:
            bob.measure.farfrr(impostor, genuine, bob.measure.far_threshold(impostor, genuine, far, True))
        return float(bob.measure.eer(impostor, genuine, is_sorted=True))

    return work
