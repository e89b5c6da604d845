"""Exact nearest neighbours of many short vectors at once, as matrix products.

At a few dozen bytes a vector there is nothing left to prune, and a tiled scan is fastest.
"""

import numkong
import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Rows

_TILE, _QUERIES = 4096, 48  # their products stay in the level 2 cache


class UnitVectors:
    """Vectors of equal length, so that the nearest has the greatest inner product."""

    def __init__(self, vectors: NDArray[np.int8]) -> None:
        starts = range(0, len(vectors), _TILE)
        self._tiles = [numkong.dots_pack(vectors[at : at + _TILE], dtype="int8") for at in starts]

    def nearest(self, queries: NDArray[np.int8], barred: Rows) -> tuple[Rows, NDArray[np.int32]]:
        """Return each query's nearest row and its product, passing over its `barred` rows."""
        rows = np.empty((len(self._tiles), len(queries)), np.intp)
        products = np.empty(rows.shape, np.int32)
        tiles, columns = np.divmod(barred, _TILE)
        places = np.arange(_QUERIES)
        for number, tile in enumerate(self._tiles):
            concerned = set((np.nonzero(tiles == number)[0] // _QUERIES).tolist())
            for start in range(0, len(queries), _QUERIES):
                some = slice(start, start + _QUERIES)
                block = np.asarray(numkong.dots_packed(queries[some], tile))
                if start // _QUERIES in concerned:
                    asking, which = np.nonzero(tiles[some] == number)
                    block[asking, columns[some][asking, which]] = np.iinfo(np.int32).min
                rows[number, some] = best = block.argmax(axis=1)
                products[number, some] = block[places[: len(best)], best]
        winner = products.argmax(axis=0), np.arange(len(queries))
        return rows[winner] + _TILE * winner[0], products[winner]
