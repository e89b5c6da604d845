"""How very small images, and feature vectors, take part in a batch's matrix product."""

import numpy as np

from cbir.search.arrays import Bytes, Distances, Records
from cbir.search.batch import Coded, Pairs, Products, centred, widened
from cbir.search.grouped import EmbeddedDistance, GroupedBound, Points
from cbir.search.kernels import squared_lengths
from cbir.search.ladder import Source
from cbir.util.threads import on_all_cores

_PAIRS_IN_A_TASK = 1024
_ROUNDING = 1e-7  # of a length: what a root makes of float64's error in a difference of squares


class ImageScan:
    """Images are bytes already, so the product gives their true distances."""

    level = 0

    def __init__(self, images: Bytes) -> None:
        samples = images.reshape(len(images), -1)
        self._in_colour, self._in_grey = _coded(samples, 1), _coded(samples[:, ::3], 3)
        self._is_grey = _is_grey(samples)

    def compared(self, records: Records) -> Products:
        """Where both sides are grey, one channel is compared and counts three times."""
        samples = records["vector"]
        if self._is_grey and _is_grey(samples):
            return Products(self._in_grey, _coded(samples[:, ::3], 3), 3)
        return Products(self._in_colour, _coded(samples, 1), 1)

    def distances(self, source: Source, pairs: Pairs) -> Distances:
        return pairs.estimates


def _is_grey(samples: Bytes) -> bool:
    flat = samples.reshape(-1)
    steps = flat[1:] != flat[:-1]
    # Only the steps from one pixel to the next may be other than zero.
    return bool(np.count_nonzero(steps) == np.count_nonzero(steps[2::3]))


def _coded(samples: Bytes, times: int) -> Coded:
    vectors = centred(samples)
    return Coded(vectors, times * squared_lengths(vectors), np.zeros(len(vectors)))


class VectorScan:
    """A stored byte has its group's own step. Folding that into the query makes one product do."""

    def __init__(
        self, rounded: GroupedBound, true: EmbeddedDistance, points: Points, centre: Points
    ) -> None:
        self._rounded, self._true = rounded, true
        self.level = rounded.level
        self._points = points
        steps = np.zeros(self._points.shape[1])
        for _, span, step in rounded.groups:
            steps[span] = step
        self._unit = float(steps.max() ** 2)
        grid = np.divide(self._unit, steps, out=np.zeros_like(steps), where=steps > 0)
        exact = self._points - centre
        codes = np.rint(exact * (steps / self._unit)).clip(-127, 127)
        moved = codes * grid
        squares = np.vecdot(moved, moved)
        exact -= moved
        errors = np.sqrt(np.vecdot(exact, exact)) + _ROUNDING * np.sqrt(squares)
        self._asked = Coded(widened(codes), squares, errors)

    def compared(self, records: Records) -> Products:
        vectors = centred(records["vector"])
        squares, errors = np.zeros((2, len(records)))
        for group, span, step in self._rounded.groups:
            squares += step**2 * squared_lengths(vectors[:, span])
            errors += np.square(step * records["errors"][:, group].astype(float))
        return Products(self._asked, Coded(vectors, squares, np.sqrt(errors)), self._unit)

    def distances(self, source: Source, pairs: Pairs) -> Distances:
        by_row, distances = pairs.rows.argsort(), np.empty(len(pairs.rows))

        def measure(start: int) -> None:
            some = by_row[start : start + _PAIRS_IN_A_TASK]
            rows, which = pairs.rows[some], pairs.queries[some]
            distances[some] = self._true.of_pairs(source, rows, self._points, which)

        on_all_cores(measure, range(0, len(by_row), _PAIRS_IN_A_TASK))
        return distances
