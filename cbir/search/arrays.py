"""Names for the arrays that the engine passes around."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Metric = Literal["l2", "l1"]
Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Rows = NDArray[np.intp]
Distances = NDArray[np.float64]
Measured = tuple[Rows, Distances]
Records = NDArray[np.void]
Encoded = Sequence[Records]
"""One or more images, as their records at each level."""
