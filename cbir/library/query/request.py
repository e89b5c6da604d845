"""What to retrieve, for any number of images."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import get_args

from cbir.errors import ArgumentError
from cbir.search.arrays import Metric
from cbir.spaces.registry import PIXELS, get_space
from cbir.store.filters import EVERYTHING, Filter

DEFAULT_K = 10
_METRICS = get_args(Metric)


@dataclass(frozen=True)
class Request:
    k: int | None = None
    epsilon: float | None = None
    metric: Metric = "l2"
    filter: Filter = EVERYTHING
    space: str = PIXELS
    weights: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if self.k is not None and not (isinstance(self.k, Integral) and self.k >= 1):
            raise ArgumentError(f"k must be a whole number of at least 1, not {self.k!r}")
        if self.epsilon is not None and not (isinstance(self.epsilon, Real) and self.epsilon >= 0):
            raise ArgumentError(f"epsilon must be a number of at least 0, not {self.epsilon!r}")
        if self.metric not in _METRICS:
            raise ArgumentError(f'the metric must be "l2" or "l1", not {self.metric!r}')
        get_space(self.space)

    @property
    def count(self) -> int | None:
        """How many to return, or None for all within the radius."""
        return DEFAULT_K if self.k is None and self.epsilon is None else self.k

    @property
    def radius(self) -> float:
        return math.inf if self.epsilon is None else float(self.epsilon)
