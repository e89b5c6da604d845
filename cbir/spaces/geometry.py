"""How a space lays out and compares its records. Every space shows the engine this one face."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Distances, Encoded, Metric, Records
from cbir.search.batch import Scan
from cbir.search.ladder import Ladder
from cbir.search.routines import Routines

Description = NDArray[Any]
"""An image as a space takes it: its pixels, or its features."""
Arrays = Mapping[str, NDArray[Any]]
"""What a space has fitted to a library's photos."""


class Geometry(Protocol):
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

    def encode(self, description: Description, /) -> Encoded:
        """Return the records of one image, from its pixels or its features."""

    def encode_each(
        self, descriptions: Sequence[Description], routines: Routines, /
    ) -> list[Encoded]:
        """Encode a batch of queries."""

    def scan(self, descriptions: Sequence[Description], /) -> Scan | None:
        """Return a batch of queries as one Euclidean matrix product, if that pays in this space."""

    def descriptions(self, full: Records) -> Sequence[Description]:
        """Return what the images whose level 0 is `full` were encoded from."""

    def rederive(self, full: Records) -> Encoded:
        """Return every level of the images whose level 0 is `full`."""

    def squared_distances(self, a: Records, b: Records) -> dict[str, Distances]:
        """Compare all pairs of records of level 0, within each group and before weighting."""

    def squares_within(self, sets: Records) -> Distances:
        """Return the weighted squared distances within each row of some records of level 0."""

    def points(self, records: Records) -> NDArray[np.float32]:
        """Return plain coordinates, few enough to average and rotate, on the space's scale."""
