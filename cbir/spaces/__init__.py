"""Pixels become a vector and its nested levels. Every space shows the engine the same face."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Distances, Encoded, Metric, Records
from cbir.search.ladder import Ladder

SPACES = ("pixels", "appearance", "semantic")


class Space(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def layouts(self) -> tuple[np.dtype[np.void], ...]:
        """The record type of each level. Level 0 is the vector itself."""

    @property
    def weights(self) -> Mapping[str, float]:
        """What each group of coordinates is multiplied by."""

    @property
    def point_level(self) -> int:
        """The level that `points` takes."""

    def weighted(self, weights: Mapping[str, float]) -> Self: ...

    def ladder(self, metric: Metric) -> Ladder: ...

    def encode(self, description: NDArray[Any], /) -> Encoded:
        """Return the records of one image, from its pixels or its features."""

    def encode_each(self, descriptions: Sequence[NDArray[Any]], hot: bool, /) -> list[Encoded]:
        """Encode queries. For a `hot` source, compiled code may be used."""

    def rederive(self, full: Records) -> Encoded:
        """Return every level of the images whose level 0 is `full`."""

    def squared_distances(self, a: Records, b: Records) -> dict[str, Distances]:
        """Compare all pairs of records of level 0, within each group and before weighting."""

    def points(self, records: Records) -> NDArray[np.float32]:
        """Return plain coordinates, few enough to average and rotate, on the space's scale."""
