"""Many queries at once.

Feature vectors prune less well than pixels, and for a batch it is faster to compare all their
rounded copies by one matrix product. That is float32, so it only shortlists: a row is dropped
when it is beyond the radius even after every rounding is given back. The engine decides.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Distances, Encoded, Rows
from cbir.search.engine import Found, search
from cbir.search.grouped import GroupedBound
from cbir.search.ladder import Ladder, Source
from cbir.util.threads import on_all_cores

_WORTH_A_PRODUCT = 32  # queries, which share the cost of turning every row into floats
_MOST_NEIGHBOURS = 256  # must be well under a tile, whose k-th least bound is the first radius
_TILE = 2048  # rows whose products with a batch stay in the cache


def search_many(
    ladder: Ladder,
    source: Source,
    rows: Rows,
    queries: Sequence[Encoded],
    k: int | None = None,
    radius: float = math.inf,
) -> list[Found]:
    """Return what `search` would for each query."""
    rung = ladder[-2] if len(ladder) > 1 else None
    selective = k is not None and k <= min(_MOST_NEIGHBOURS, len(rows) // 4)
    if (
        not (isinstance(rung, GroupedBound) and rung.complete and selective and k)
        or len(queries) < _WORTH_A_PRODUCT
    ):
        each = partial(search, ladder, source, rows, k=k, radius=radius)
        threaded = len(queries) > 1 and source.routines.parallel
        return on_all_cores(each, queries) if threaded else list(map(each, queries))
    results = []
    for query, shortlist in zip(queries, _shortlists(rung, source, rows, queries, k), strict=True):
        found = search(ladder[-1:], source, shortlist, query, k, radius)
        skipped = [0] * (len(ladder) - 2)
        measured = *skipped, len(rows), *found.measured
        compared = *skipped, len(rows) * rung.coordinates, *found.compared
        results.append(Found(found.rows, found.distances, measured, compared))
    return results


def _shortlists(
    rung: GroupedBound, source: Source, rows: Rows, queries: Sequence[Encoded], k: int
) -> list[Rows]:
    asked, asked_errors = rung.points(np.concatenate([query[rung.level] for query in queries]))
    # A float32 sum of n products is off by at most n / 2^24 of the sum of their sizes.
    doubt = (asked.shape[1] + 8) * 2.0**-22
    asked_squares = _squares(asked)
    ceilings = np.full((len(asked), k), np.inf)  # the k least upper bounds so far
    kept = []
    for start in range(0, len(rows), _TILE):
        tile = rows[start : start + _TILE]
        records = np.concatenate([part.take(at) for part, at in source.read(rung.level, tile)])
        points, errors = rung.points(records)
        squares, products = _squares(points), asked @ points.T
        if not start:
            uppers = (
                np.sqrt((1 + doubt) * (asked_squares[:, None] + squares) - 2.0 * products) + errors
            )
            first = np.partition(uppers, k - 1, axis=1)[:, k - 1] + asked_errors
        # Rounded points must be within reach + error, which expands to a test on the product.
        reach = np.minimum(first, ceilings.max(axis=1)) + asked_errors
        spare = 2 * reach.max() * errors + errors**2 + doubt * squares
        needed = (asked_squares * (1 - doubt) - reach**2 * (1 + doubt)) / 2
        which, column = np.divmod(
            np.flatnonzero(
                products - ((squares - spare) / 2).astype("f4") >= needed.astype("f4")[:, None]
            ),
            len(tile),
        )
        lengths = asked_squares[which] + squares[column]
        gaps, given = lengths - 2.0 * products[which, column], errors[column] + asked_errors[which]
        kept.append((which, tile[column], np.sqrt((gaps - doubt * lengths).clip(0)) - given))
        ceilings = _least(ceilings, which, np.sqrt(gaps + doubt * lengths) + given)
    which, found, floors = map(np.concatenate, zip(*kept, strict=True))
    near = np.flatnonzero(floors <= ceilings.max(axis=1)[which])
    near = near[which[near].argsort(kind="stable")]
    return np.split(found[near], which[near].searchsorted(np.arange(1, len(asked))))


def _squares(points: NDArray[np.float32]) -> Distances:
    return np.asarray(np.einsum("ij,ij->i", points, points), float)


def _least(least: Distances, which: Rows, values: Distances) -> Distances:
    """Merge `values` into the rows `which`, in ascending order, keeping each row's least."""
    places = np.arange(len(which)) - which.searchsorted(which)
    extra = np.full((len(least), places.max(initial=0) + 1), np.inf)
    extra[which, places] = values
    return np.partition(np.hstack([least, extra]), least.shape[1] - 1, axis=1)[:, : least.shape[1]]
