"""The functions that take a search's time, as one value, so that `jit` can offer others."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.search import bounds, descent, kernels
from cbir.search.arrays import Bytes, Distances, Measured, Rows


class Routines(NamedTuple):
    """Every set gives the same results, and counts the same cost."""

    summarise: Callable[..., tuple[Bytes, NDArray[np.float32]]]
    lower_bounds: Callable[..., Distances]
    remainders: Callable[..., Distances]
    finish: Callable[..., tuple[Measured, int]]
    gap_sums: Callable[..., Distances]
    descend: Callable[[Any, Rows, int, float], Measured]
    parallel: bool
    """Whether they leave the interpreter free for long enough for threads to pay."""


PLAIN = Routines(
    bounds.summarise,
    bounds.lower_bounds,
    bounds.remainders,
    bounds.finish,
    kernels.gap_sums,
    descent.descend,
    parallel=False,
)
