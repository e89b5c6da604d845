"""What the engine searches.

A space describes each image at several *levels*, from a few numbers up to the whole vector.
A level is an array of fixed-width *records*, and an image has the same *row* in every level.
A *ladder* is a sequence of *rungs*, cheapest first. Each rung measures one level: the last
gives the true distance, and every other gives a distance that the true one cannot be below.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from cbir.search.arrays import Distances, Encoded, Records, Rows
from cbir.search.routines import PLAIN, Routines


class Source(Protocol):
    """Where records come from: memory, a file, or some of each."""

    @property
    def routines(self) -> Routines:
        """The code to measure them with."""

    def held(self, level: int) -> Records | None:
        """Return a whole level, if it is in memory."""

    def read(self, level: int, rows: Rows) -> Iterable[tuple[Records, Rows]]:
        """Yield arrays of records and positions in them, which together give `rows` in order."""


class InMemory(NamedTuple):
    """A source over plain arrays, for experiments and small sets."""

    levels: Encoded
    routines: Routines = PLAIN

    def held(self, level: int) -> Records:
        return self.levels[level]

    def read(self, level: int, rows: Rows) -> Iterable[tuple[Records, Rows]]:
        return ((self.levels[level], rows),)


@dataclass(frozen=True)
class Rung(ABC):
    name: str
    level: int
    """The level whose records this rung measures."""
    coordinates: int
    """How many numbers it compares for a whole row."""

    @property
    def rank(self) -> float:
        """Its place among all the rungs that a space's ladder may have. The finest is highest."""
        return -self.level

    @abstractmethod
    def measure(
        self, source: Source, rows: Rows, query: Encoded, radius: float = math.inf
    ) -> tuple[Distances, int]:
        """Compare `rows` with the one image in `query`, and count the coordinates compared.

        A row that proves to be beyond `radius` may be given any lower bound that shows it.
        """


Ladder = Sequence[Rung]


def joined(parts: Iterable[Distances]) -> Distances:
    """Put together what was measured on each part that a source gave."""
    first, *others = parts
    return np.concatenate((first, *others), axis=-1) if others else first
