"""The form that the precision "auto" takes on this machine's CPU."""

from facecov.runtime.graph.prelu import _has_byte_max
from facecov.runtime.int8.equivalent import sums_exactly

AUTO = "int8" if _has_byte_max(13) and sums_exactly() else "float"
