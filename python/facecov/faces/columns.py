"""Covariate columns, which hold either text or numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def blank_like(column: NDArray[Any], rows: int) -> NDArray[Any]:
    """A column of the same kind in which every value is missing."""
    return np.full(rows, "" if column.dtype == object else np.nan, column.dtype)
