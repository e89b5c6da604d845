"""Nearest neighbours of many short vectors at once, as matrix products.

At a few dozen bytes a vector there is nothing left to prune. A tiled scan is exact, and an
inverted file is nearly so in a fraction of the time. Only the search for copies uses these.
"""

import numkong
import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Rows

_PRODUCTS = 200_000  # at once, which stay in the level 2 cache
_MOST_SCANNED = 4096  # vectors; with more, cells save time
# Each vector is filed in this many cells, and a query looks in that many. More miss fewer.
_FILINGS, _PROBES = 8, 2
_CELLS_PER_ROOT = 4  # which evens out the cost of choosing a cell and that of searching it
_ROUNDS = 4  # of k-means
_NONE = np.iinfo(np.int32).min
Bytes = NDArray[np.int8]


class UnitVectors:
    """Vectors of equal length, so that the nearest has the greatest inner product."""

    def __init__(self, vectors: Bytes) -> None:
        self._packed = numkong.dots_pack(vectors, dtype="int8")
        self._at_once = max(1, _PRODUCTS // len(vectors))

    def nearest(self, queries: Bytes, count: int) -> tuple[Rows, NDArray[np.int32]]:
        """Return each query's `count` nearest rows, and their products."""
        rows = np.empty((len(queries), count), np.intp)
        products = np.empty(rows.shape, np.int32)
        for start in range(0, len(queries), self._at_once):
            some = slice(start, start + self._at_once)
            block = np.asarray(numkong.dots_packed(queries[some], self._packed))
            places = np.arange(len(block))
            for rank in range(count):
                rows[some, rank] = best = block.argmax(axis=1)
                products[some, rank], block[places, best] = block[places, best], _NONE
        return rows, products

    def nearest_other(
        self, queries: Bytes, askers: Rows, owners: Rows
    ) -> tuple[Rows, NDArray[np.int32]]:
        """Return each query's nearest row, but for its asker's own. `owners` must be sorted."""
        rows, products = np.empty(len(queries), np.intp), np.empty(len(queries), np.int32)
        first, last = owners.searchsorted(askers), owners.searchsorted(askers, "right") - 1
        for start in range(0, len(queries), self._at_once):
            some = slice(start, start + self._at_once)
            block = np.asarray(numkong.dots_packed(queries[some], self._packed))
            own = np.flatnonzero(first[some] <= last[some])
            block[own, first[some][own]] = block[own, last[some][own]] = _NONE
            rows[some] = best = block.argmax(axis=1)
            products[some] = block[np.arange(len(block)), best]
        return rows, products


class InvertedFile:
    """Unit vectors in cells around k-means centres. Each has an owner, who has one or two."""

    def __init__(self, vectors: Bytes, owners: Rows) -> None:
        self._owners, self._centres = owners, None
        self._members = [np.arange(len(vectors))] if len(vectors) else []
        if len(vectors) > _MOST_SCANNED:
            self._centres = _centres(vectors, int(_CELLS_PER_ROOT * len(vectors) ** 0.5))
            self._members = _by_cell(self._centres.nearest(vectors, _FILINGS)[0])
        self._cells = [UnitVectors(vectors[each]) if len(each) else None for each in self._members]

    def nearest(self, queries: Bytes, askers: Rows) -> tuple[Rows, NDArray[np.int32]]:
        """Return each query's nearest row of another owner, and their product."""
        rows, products = np.zeros(len(queries), np.intp), np.full(len(queries), _NONE, np.int32)
        visitors = [np.arange(len(queries))]
        if self._centres:
            visitors = _by_cell(self._centres.nearest(queries, _PROBES)[0])
        for cell, members, asking in zip(self._cells, self._members, visitors, strict=False):
            if cell and len(asking):
                found, own = cell.nearest_other(
                    queries[asking], askers[asking], self._owners[members]
                )
                better = own > products[asking]
                rows[asking[better]], products[asking[better]] = members[found[better]], own[better]
        return rows, products


def _centres(vectors: Bytes, count: int) -> UnitVectors:
    length = np.linalg.norm(vectors[0].astype("f4"))
    centres = vectors[np.linspace(0, len(vectors) - 1, count).astype(np.intp)]
    for _ in range(_ROUNDS):
        cells = _by_cell(UnitVectors(centres).nearest(vectors, 1)[0])
        sums = np.array([vectors[each].sum(axis=0) for each in cells if len(each)])
        lengths = np.linalg.norm(sums, axis=1, keepdims=True).clip(1)
        centres = np.rint(sums * (length / lengths)).clip(-127, 127).astype(np.int8)
    return UnitVectors(centres)


def _by_cell(cells: Rows) -> list[Rows]:
    """Given some cells in each row, return the rows of each cell, in order."""
    numbers = cells.ravel().astype(np.uint16)  # which NumPy sorts in linear time
    rows = numbers.argsort(kind="stable") // cells.shape[1]
    return np.split(rows, np.bincount(numbers).cumsum()[:-1])
