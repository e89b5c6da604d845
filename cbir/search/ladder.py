"""What the engine searches.

A space describes each image at several *levels*, from a few numbers up to the whole vector.
A level is an array of fixed-width *records*, and an image has the same *row* in every level.
A *ladder* is a sequence of *rungs*, cheapest first. Each rung measures one level: the last
gives the true distance, and every other gives a distance that the true one cannot be below.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Metric = Literal["l2", "l1"]
Rows = NDArray[np.intp]
Distances = NDArray[np.float64]
Records = NDArray[np.void]
Encoded = Sequence[Records]
"""One or more images, as their records at each level."""


class Rung(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def level(self) -> int:
        """The level whose records this rung measures."""

    @property
    def coordinates(self) -> int:
        """How many numbers it compares for each row."""

    def measure(self, records: Records, rows: Rows, query: Records) -> Distances:
        """Compare the given rows of `records` with the one record in `query`."""


Ladder = Sequence[Rung]


class Source(Protocol):
    """Where records come from: memory, a file, or some of each."""

    def read(self, level: int, rows: Rows) -> Iterable[tuple[Records, Rows]]:
        """Yield arrays of records and positions in them, which together give `rows` in order."""


@dataclass(frozen=True)
class InMemory:
    """A source over plain arrays, for experiments and small sets."""

    levels: Encoded

    def read(self, level: int, rows: Rows) -> Iterable[tuple[Records, Rows]]:
        return ((self.levels[level], rows),)
