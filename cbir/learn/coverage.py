"""Choose the examples that are most worth labelling next."""

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats
from cbir.learn.validation import Indices

Points = NDArray[np.float32]
_BLOCK = 2048  # points compared at a time: 16 MB of distances


def most_useful(between: Floats, to_known: Floats, doubt: Floats, count: int) -> list[int]:
    """Greedily pick the candidates that bring the doubtful ones closest to a labelled image.

    This favours the middle of an unexplored cluster over an oddity, and never picks two alike.
    `between` has the distances between candidates, and `to_known` each one's distance to the
    nearest labelled image.
    """
    gap = np.minimum(to_known, between.max(initial=0))
    chosen: list[int] = []
    gains = np.full(len(gap), np.inf)
    for _ in range(min(count, len(gap))):
        # Gains only fall as picks are made, so a stale best need only be refreshed, and rechecked.
        fresh = set()
        best = int(gains.argmax())
        while best not in fresh:
            gains[best] = (gap - between[best]).clip(0) @ doubt
            fresh.add(best)
            best = int(gains.argmax())
        chosen.append(best)
        gains[best] = -1
        gap = np.minimum(gap, between[best])
    return chosen


def farthest_first(points: Points, taken: list[int], count: int) -> list[int]:
    """Pick `count` more points, each the farthest from those `taken` and from the earlier picks.

    Gaps only shrink, so picks are made among the widest until one outside them would win. Only
    then are the other points brought up to date, by one matrix product.
    """
    left = np.setdiff1d(np.arange(len(points)), taken)
    gap = np.full(len(left), np.inf)
    chosen: list[int] = []
    count = min(count, len(left))
    while len(chosen) < count:
        _, to_taken = nearest(points, points[taken], 1)
        gap = np.minimum(gap, to_taken[left, 0])
        order = np.argsort(-gap, kind="stable")
        widest, bar = order[:_BLOCK], gap[order[_BLOCK:]].max(initial=0)
        contenders, live = points[left[widest]], gap[widest]
        between = np.sqrt(_squares(contenders, contenders))
        picks: list[int] = []
        while len(chosen) + len(picks) < count and live[best := live.argmax()] >= bar:
            picks.append(widest[best])
            live = np.minimum(live, between[best])
            live[best] = -1
        taken = left[picks].tolist()
        chosen += taken
        left, gap = np.delete(left, picks), np.delete(gap, picks)
    return chosen


def nearest(queries: Points, points: Points, k: int) -> tuple[Indices, Floats]:
    """Return each query's `k` nearest points and their distances, in order, a block at a time."""
    indices, distances = np.zeros((len(queries), k), np.intp), np.full((len(queries), k), np.inf)
    for start in range(0, len(queries), _BLOCK):
        rows = slice(start, start + _BLOCK)
        for first in range(0, len(points), _BLOCK):
            squares = _squares(queries[rows], points[first : first + _BLOCK])
            near = squares.argpartition(min(k, squares.shape[1]) - 1, axis=1)[:, :k]
            gaps = np.hstack([distances[rows], np.sqrt(np.take_along_axis(squares, near, 1))])
            best = gaps.argsort(axis=1, kind="stable")[:, :k]
            indices[rows] = np.take_along_axis(np.hstack([indices[rows], first + near]), best, 1)
            distances[rows] = np.take_along_axis(gaps, best, 1)
    return indices, distances


def _squares(a: Points, b: Points) -> Points:
    origin = b.mean(axis=0)  # far from it, single precision would lose the small distances
    a, b = a - origin, b - origin
    squares: Points = a @ b.T
    squares *= -2
    squares += np.vecdot(a, a)[:, None]
    squares += np.vecdot(b, b)
    return np.maximum(squares, 0, out=squares)
