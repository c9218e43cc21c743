"""Learning TPE, fusion and thresholds from labelled faces."""

from facecov.fitting.calibration import Thresholds, calibrate
from facecov.fitting.fitter import Fit, add_int8, fit

__all__ = ["Fit", "Thresholds", "add_int8", "calibrate", "fit"]
