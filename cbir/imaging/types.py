"""Names shared by everything that handles pixels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""sRGB samples, shaped (height, width, 3)."""

SampleObserver = Callable[[NDArray[Any]], None]
"""A callback that is given a decoder's samples at full depth, before they become a Pillow image."""


class Size(NamedTuple):
    width: int
    height: int

    def within(self, longest: int) -> Size:
        """Return this size, scaled to have this longer side."""
        return Size(*(max(1, round(length * longest / max(self))) for length in self))

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"
