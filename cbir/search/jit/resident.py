"""A pyramid that is all in memory, as a meter that compiled code can read without Python."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Bytes, Measured, Rows
from cbir.search.bounds import Grid, finish, lower_bounds, remainders
from cbir.search.engine import LadderMeter
from cbir.search.kernels import as_bytes, as_table
from cbir.search.rungs import RoundedBound, TrueDistance

DEPTH = 6
"""numba compiles anew for each length of tuple, so all ladders are padded to this."""


class Tables(NamedTuple):
    """A ladder's records, by step."""

    rows: tuple[Bytes, ...]
    grids: tuple[Grid, ...]
    strips: int


def resident_meter(meter: LadderMeter) -> Resident | None:
    """Return `meter` in a form for compiled code, if all of a pyramid's levels are in memory."""
    ladder, true = meter.ladder, meter.ladder[-1]
    if not (isinstance(true, TrueDistance) and true.guide and len(ladder) <= DEPTH):
        return None
    tables = [as_table(held) for r in ladder if (held := meter.source.held(r.level)) is not None]
    grids = [rung.grid for rung in ladder if isinstance(rung, RoundedBound)]
    if not len(ladder) == len(tables) == len(grids) + 1:
        return None
    query = padded([as_bytes(meter.query[rung.level]) for rung in ladder])
    all_levels = Tables(padded(tables), padded(grids), true.strips)
    return Resident(all_levels, query, meter.last, meter.smallest_wave, meter.tally)


def padded[T](items: list[T]) -> tuple[T, ...]:
    return (*items, *items[-1:] * (DEPTH - len(items)))


class Resident(NamedTuple):
    tables: Tables
    query: tuple[Bytes, ...]
    last: int
    smallest_wave: int
    tally: NDArray[np.intp]

    def measure(self, step: int, rows: Rows, radius: float) -> Measured:
        (tables, grids, strips), query = self.tables, self.query
        grid = grids[step]  # by the padding, the last step has its guide's
        guided = len(rows) * grid.planes * grid.blocks
        self.tally[0, step] += len(rows)
        if step < self.last:
            self.tally[1, step] += guided
            return rows, lower_bounds(grid, tables[step], rows, query[step])
        strips = strips if radius < math.inf else 1
        rest = remainders(grid, tables[step - 1], rows, query[step - 1], strips)
        found, compared = finish(tables[step], rows, query[step], rest, grid.squared, radius)
        self.tally[1, step] += compared + guided * (strips > 1)
        return rows[found[0]], found[1]
