"""Learning TPE, fusion, guards and thresholds from labelled faces."""

from facecov.fitting.calibration import Thresholds, calibrate
from facecov.fitting.fitter import Fit, add_int8, fit
from facecov.fitting.guard import add_guards

__all__ = ["Fit", "Thresholds", "add_guards", "add_int8", "calibrate", "fit"]
