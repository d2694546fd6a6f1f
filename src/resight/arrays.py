"""Names for the array types that cross package boundaries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
Pixels = NDArray[np.uint8]
TextArray = NDArray[np.str_]
