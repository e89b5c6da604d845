"""Bounds and true distances between images whose levels are tables of bytes.

A coarse row is two float32 rounding errors, Euclidean and Manhattan, and then planes of blocks.
This module runs as it stands, and `jit` also compiles it, so it keeps to plain loops and arrays.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Bytes, Distances, Integers, Measured, Rows
from cbir.search.kernels import between, block_sums, gap_sums

FLOAT_MARGIN = 1 - 1e-9
"""A tight bound could come out above the true distance by rounding alone."""
ROUND_UP = 1 + 1e-6
"""More than float32 can lose when it stores a rounding error."""
_ERROR_BYTES = 8
_TILE = 4096  # rows whose intermediate results stay in the cache


class Grid(NamedTuple):
    """How one coarse level is compared."""

    planes: int
    blocks: int
    scale: float
    """What turns a distance between blocks into one between pixels."""
    squared: bool
    """Whether the metric is Euclidean."""


def summarise(
    pixels: Bytes, grids: Integers, starts: Integers, areas: Integers
) -> tuple[Bytes, NDArray[np.float32]]:
    """Return planes of rounded means and spreads, and the lengths of each level's rounding error.

    All levels go in one pass, since NumPy's cost here is in calls.
    """
    sums = block_sums(pixels, grids)
    red, green, blue, squares = sums[0], sums[1], sums[2], sums[3]
    exact = sums / areas
    # Integers keep the difference of two large sums exact, so a flat block has no spread.
    np.divide(np.sqrt(areas * squares - red * red - green * green - blue * blue), areas, exact[3])
    rounded = np.rint(exact)
    error = np.abs(exact - rounded)
    manhattan = error[0] + error[1] + error[2]
    euclidean = error[0] ** 2 + error[1] ** 2 + error[2] ** 2 + error[3] ** 2
    lengths = np.empty((len(grids), 2), np.float32)
    for level in range(len(grids)):
        start, stop = starts[level], starts[level + 1]
        lengths[level, 0] = math.sqrt(euclidean[start:stop].sum()) * ROUND_UP
        lengths[level, 1] = manhattan[start:stop].sum() * ROUND_UP
    return rounded.astype(np.uint8), lengths


def lower_bounds(grid: Grid, table: Bytes, rows: Rows, query: Bytes) -> Distances:
    """Return, for each row, a distance that its true distance cannot be below."""
    bounds, width = np.empty(len(rows)), grid.planes * grid.blocks
    for first in range(0, len(rows), _TILE):
        tile = rows[first : first + _TILE]
        sums = gap_sums(table, tile, query, _ERROR_BYTES, width, 1, grid.squared)[0]
        between_blocks = _unrounded(sums, _slack(grid, table, tile, query), grid.squared)
        np.multiply(between_blocks, grid.scale, bounds[first : first + _TILE])
    return bounds


def remainders(grid: Grid, table: Bytes, rows: Rows, query: Bytes, strips: int) -> Distances:
    """Return, for each turn and row, the least that the strips of later turns add to its sum."""
    later = np.zeros((strips, len(rows)))
    if strips == 1:
        return later
    width, count = grid.blocks // strips, grid.planes * strips
    sums = gap_sums(table, rows, query, _ERROR_BYTES, width, count, grid.squared)
    for turn in range(strips - 1, 0, -1):
        earlier = later[turn - 1]
        earlier += later[turn]
        for span in range(_strip(turn, strips), count, strips):
            earlier += sums[span]
    between_blocks = _unrounded(later, _slack(grid, table, rows, query), grid.squared)
    bounds = grid.scale * np.maximum(between_blocks, 0.0)
    return bounds * bounds if grid.squared else bounds


def finish(
    table: Bytes, rows: Rows, query: Bytes, rest: Distances, squared: bool, radius: float
) -> tuple[Measured, int]:
    """Compare full images strip by strip, dropping each once its sum and `rest` pass the radius.

    Return the places in `rows` of the others with their distances, and the coordinates compared.
    """
    strips, width = len(rest), len(query) // len(rest)
    places, sums, compared = np.arange(len(rows)), np.zeros(len(rows)), 0
    for turn in range(strips):
        start = _strip(turn, strips) * width
        sums += gap_sums(table, rows[places], query, start, width, 1, squared)[0]
        compared += len(places) * width
        least = _root(sums + rest[turn][places], squared)
        kept = between((np.arange(len(places)), least), -math.inf, radius)[0]
        places, sums = places[kept], sums[kept]
        if not len(places):
            break
    return (places, _root(sums, squared)), compared


def _strip(turn: int, strips: int) -> int:
    """Go from the middle outwards: photos have their detail there, where bounds are loosest."""
    return strips // 2 + (turn + 1) // 2 * (-1 if turn % 2 else 1)


def _slack(grid: Grid, table: Bytes, rows: Rows, query: Bytes) -> Distances:
    """Rounding moved each vector by a known length, which must be given back."""
    column = 0 if grid.squared else 1
    errors = table.view(np.float32)[:, column][rows]
    return errors + np.float64(query.view(np.float32)[column])


def _unrounded(sums: Distances, slack: Distances, squared: bool) -> Distances:
    return _root(sums, squared) * FLOAT_MARGIN - slack


def _root(sums: Distances, squared: bool) -> Distances:
    return np.sqrt(sums) if squared else sums
