"""Rungs over byte vectors: the true distance, and bounds from rounded projections."""

from dataclasses import dataclass

from cbir.search.kernels import distances
from cbir.search.ladder import Distances, Metric, Records, Rows

FLOAT_MARGIN = 1 - 1e-9
"""A tight bound could come out above the true distance by rounding alone."""
ROUND_UP = 1 + 1e-6
"""More than float32 can lose when it stores a rounding error."""


@dataclass(frozen=True)
class TrueDistance:
    """The distance between the `vector` fields themselves."""

    name: str
    level: int
    coordinates: int
    metric: Metric

    def measure(self, records: Records, rows: Rows, query: Records) -> Distances:
        return distances(self.metric, records, rows, query["vector"][0])


@dataclass(frozen=True)
class RoundedBound:
    """A lower bound from the leading `coordinates` of a projection that was rounded to bytes."""

    name: str
    level: int
    coordinates: int
    metric: Metric
    scale: float

    def measure(self, records: Records, rows: Rows, query: Records) -> Distances:
        rounded = distances(self.metric, records, rows, query["vector"][0, : self.coordinates])
        # Rounding moved each vector by a known length, so give that much back.
        error = f"{self.metric}_error"
        slack = records[error][rows] + query[error].astype(float)
        bounds: Distances = self.scale * (rounded * FLOAT_MARGIN - slack)
        return bounds
