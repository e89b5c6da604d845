"""Guess which pictures show part of which others, and roughly where.

A *view* is a box in a picture, described by its lowest cosine frequencies, which ignore
brightness and contrast and forgive a few percent of misalignment. Each picture is a *target*
in two views, whole and inside its border, and a *source* in those and eighteen crops. Turning
a view only permutes and negates its description, so targets are stored turned to a standard
orientation, and a source asks only in the orientations that are nearly standard for it.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.matching.sketch import SIDE
from cbir.search.arrays import Records, Rows
from cbir.search.products import InvertedFile
from cbir.util.threads import on_all_cores, one_thread_each

Floats = NDArray[np.float32]

WHOLE, INNER = 0, 1
# How much each view cuts from the left, top, right and bottom. Any crop of up to a fifth of each
# side is within 5% of one of these. More views would find deeper crops, and cost time.
_CUTS = [
    (0, 0, 0, 0),  # WHOLE
    (0, 0, 0, 0),  # a place for INNER, which is each picture's own
    (0.03, 0.03, 0.03, 0.03),
    (0.1, 0.1, 0.1, 0.1),
    *product((0.05, 0.15), repeat=4),
]
_BOXES = np.array([(left, top, 1 - right, 1 - bottom) for left, top, right, bottom in _CUTS], "f4")

# The eight turns: whether the axes are swapped, and the sign of each.
_TURNS = list(product((False, True), (1, -1), (1, -1)))
_MATRICES = np.array(
    [[[0, y], [x, 0]] if swap else [[x, 0], [0, y]] for swap, x, y in _TURNS], "f4"
)

_FREQUENCIES = 8  # each way; more tell pictures apart better, and forgive less misalignment
_RADIUS = np.hypot(*np.indices((_FREQUENCIES, _FREQUENCIES)))
_USED = (_RADIUS > 0) & (_RADIUS < _FREQUENCIES - 0.5)
# Photos' amplitudes fall as 1/f, so this evens them out, until misalignment takes over.
_EMPHASIS = (_RADIUS * np.exp(-((_RADIUS / 6) ** 2)))[_USED].astype("f4")
# How far a turn's merit may fall short of the best. More finds copies whose standard turn an edit
# has changed, and asks more questions.
_NEARLY_STANDARD = 0.15
# The least cosine for a guess. Lower finds harder edits, and leaves more guesses to be screened.
_LEAST_LIKENESS = 0.75
_FOR_WHOLE = 0.01  # the likeness that another view must gain to be believed
_FULL_SCALE = 127  # the length of a description, so that its coefficients fit in signed bytes
_PICTURES_AT_ONCE = 128  # more fall out of the cache, and fewer take more calls

# For each turn: where each coefficient comes from, and its sign and weight.
_DOWN, _ACROSS = np.nonzero(_USED)
_PLAIN_ORDER = np.ravel_multi_index((_DOWN, _ACROSS), _USED.shape)
_SWAPPED_ORDER = np.ravel_multi_index((_ACROSS, _DOWN), _USED.shape)
_ORDERS = np.array([_SWAPPED_ORDER if swap else _PLAIN_ORDER for swap, _, _ in _TURNS])
_GAINS = np.array([y**_DOWN * x**_ACROSS * _EMPHASIS * _FULL_SCALE for _, x, y in _TURNS], "f4")

GUESS = np.dtype([
    ("source", "i4"), ("target", "i4"), ("source_view", "i1"), ("target_view", "i1"),
    ("source_turn", "i1"), ("target_turn", "i1"), ("likeness", "f4"),
])  # fmt: skip


class Views(NamedTuple):
    """Descriptions, and for each the picture, view and turn that it describes."""

    vectors: NDArray[np.int8]
    picture: Rows
    view: Rows
    turn: Rows


class Targets:
    """An index of the pictures at `places` in `sketches`, in their target views."""

    def __init__(self, sketches: Records, places: Rows) -> None:
        self.views = _joined([_as_targets(sketches, some) for some in pieces(places)])
        self._index = InvertedFile(self.views.vectors, self.views.picture)

    def nearest(self, sketches: Records, places: Rows) -> Records:
        """Return the likeliest target for each view of each of these pictures."""
        sources = _joined([_as_sources(sketches, some) for some in pieces(places)])
        if not len(sources.vectors) or not len(self.views.vectors):
            return np.empty(0, GUESS)
        rows, products = self._index.nearest(sources.vectors, sources.picture)
        return best_of_each_pair(
            _guesses(sources, np.arange(len(rows)), self.views, rows, products)
        )


def guess_between(own: Records, sketches: Records) -> Records:
    """Return the best guess for one picture with each of `sketches`, whichever is the crop.

    It has the place after theirs.
    """
    as_source, as_target = (
        views._replace(picture=views.picture + len(sketches))
        for views in (_as_sources(own, np.arange(1)), _as_targets(own, np.arange(1)))
    )

    def among(some: Rows) -> Records:
        others = _as_sources(sketches, some)
        # Its nearly standard turns include its standard one, so these serve as targets too.
        is_target = others.view <= INNER
        targets = Views._make(column[is_target] for column in others)
        return np.concatenate([_alike(as_source, targets), _alike(others, as_target)])

    with one_thread_each():
        found = on_all_cores(among, list(pieces(np.arange(len(sketches)))))
    return best_of_each_pair(np.concatenate(found))


def guess_pairs(sketches: Records, pairs: Rows) -> Records:
    """Return the best guess for each of some pairs of places in `sketches`."""
    places = np.arange(len(sketches))
    sources, targets = _as_sources(sketches, places), _as_targets(sketches, places)
    # Every view of one picture of a pair meets both target views of the other.
    one, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    first, counts = (
        sources.picture.searchsorted(one),
        np.bincount(sources.picture, minlength=len(places))[one],
    )
    asked = np.arange(counts.sum()) + np.repeat(first - counts.cumsum() + counts, counts)
    by_view = np.full((len(places), INNER + 1), -1)
    by_view[targets.picture, targets.view] = np.arange(len(targets.view))
    found = by_view[np.repeat(other, counts)]
    asked, found = np.repeat(asked, INNER + 1)[found.ravel() >= 0], found[found >= 0]
    products = np.vecdot(sources.vectors[asked].astype("f4"), targets.vectors[found].astype("f4"))
    return best_of_each_pair(_guesses(sources, asked, targets, found, products))


def best_of_each_pair(guesses: Records) -> Records:
    """Keep the likeliest guess for each pair of pictures, and sort them likeliest first."""
    # Rows of print match about as well when they are one row out.
    is_whole = (guesses["source_view"] == WHOLE) & (guesses["target_view"] == WHOLE)
    guesses = guesses[np.argsort(-guesses["likeness"] - _FOR_WHOLE * is_whole, kind="stable")]
    low, high = np.sort([guesses["source"], guesses["target"]], axis=0).astype(np.int64)
    _, first_of_pair = np.unique(low << 32 | high, return_index=True)
    best: Records = guesses[np.sort(first_of_pair)]
    return best


def shortlist(guesses: Records, each: int) -> Records:
    """Keep the guesses that are among the best few of their source or of their target."""
    guesses = best_of_each_pair(guesses)
    kept = np.zeros(len(guesses), bool)
    for role in ("source", "target"):
        order = np.argsort(guesses[role], kind="stable")
        pictures = guesses[role][order]
        rank_in_picture = np.arange(len(order)) - pictures.searchsorted(pictures)
        kept[order] |= rank_in_picture < each
    return guesses[kept]


def placements(sketches: Records, guesses: Records) -> tuple[Floats, Floats]:
    """Return the affine maps from a square about the origin into each source and each target."""
    maps = []
    for role in ("source", "target"):
        views = guesses[f"{role}_view"]
        boxes = np.where((views == INNER)[:, None], sketches["inner"][guesses[role]], _BOXES[views])
        linear = (boxes[:, 2:] - boxes[:, :2])[:, :, None] * _MATRICES[guesses[f"{role}_turn"]]
        maps.append(np.dstack([linear, (boxes[:, 2:] + boxes[:, :2])[:, :, None] / 2]))
    return maps[0], maps[1]


def pieces(places: Rows, size: int = _PICTURES_AT_ONCE) -> Iterator[Rows]:
    """Cut `places` into batches. There is always at least one, though it may be empty."""
    for start in range(0, max(1, len(places)), size):
        yield places[start : start + size]


def _joined(parts: list[Views]) -> Views:
    columns = zip(*parts, strict=True)
    return Views(*(np.concatenate(column) for column in columns))


def _as_targets(sketches: Records, places: Rows) -> Views:
    return _views(sketches, places, INNER + 1, 0)


def _as_sources(sketches: Records, places: Rows) -> Views:
    return _views(sketches, places, len(_BOXES), _NEARLY_STANDARD)


def _views(sketches: Records, places: Rows, count: int, leeway: float) -> Views:
    """Describe the first `count` views of some pictures, in their (nearly) standard turns."""
    grey, inner = sketches["grey"][places].astype("f4"), sketches["inner"][places]
    spectra = _spectra(grey, count)
    bordered = (inner != _BOXES[WHOLE]).any(axis=1)
    across, down = (_cosines(inner[bordered, axis], inner[bordered, axis + 2]) for axis in (0, 1))
    spectra[bordered, INNER] = down @ grey[bordered] @ across.swapaxes(1, 2)
    lengths = np.linalg.norm(spectra[..., _USED] * _EMPHASIS, axis=-1)
    spectra /= lengths[..., None, None].clip(1e-6)
    wanted = lengths > 0.5  # a blank view has no description
    wanted[:, INNER] &= bordered

    # The standard turn is the one that is brightest on the left, and then at the top.
    slopes = np.stack([spectra[..., 0, 1], spectra[..., 1, 0]], axis=-1)
    merit = slopes @ (_MATRICES @ np.array([2, 1], "f4")).T
    near = merit >= merit.max(axis=-1, keepdims=True) - leeway
    if not leeway:  # of several equally standard turns, take the first
        near &= near.cumsum(axis=-1) == 1
    picture, view, turn = np.nonzero(near & wanted[..., None])
    vectors = np.zeros((len(turn), 64), np.int8)
    turned = spectra.take(((picture * count + view) * _USED.size)[:, None] + _ORDERS[turn])
    vectors[:, : _USED.sum()] = np.rint(turned * _GAINS[turn])
    return Views(vectors, places[picture], view, turn)


def _spectra(grey: Floats, count: int) -> Floats:
    """Return the cosine frequencies of the first `count` boxes."""
    basis, across, down = _spans(count)
    both_ways = basis @ (grey.reshape(-1, SIDE) @ basis.T).reshape(len(grey), SIDE, len(basis))
    spans = len(basis) // _FREQUENCIES
    by_span = both_ways.reshape(len(grey), spans, _FREQUENCIES, spans, _FREQUENCIES)
    return np.ascontiguousarray(by_span.swapaxes(2, 3)[:, down, across])


@cache
def _spans(count: int) -> tuple[Floats, Rows, Rows]:
    """Return the bases of the boxes' few distinct spans, and which each has across and down."""
    spans, which = np.unique(
        _BOXES[:count, [0, 2, 1, 3]].reshape(-1, 2), axis=0, return_inverse=True
    )
    across, down = which.reshape(count, 2).T
    return _cosines(spans[:, 0], spans[:, 1]).reshape(-1, SIDE), across, down


def _cosines(start: Floats, stop: Floats) -> Floats:
    """Return the cosine basis of the span from `start` to `stop`, integrated over each pixel."""
    edges = (np.linspace(0, 1, SIDE + 1, dtype="f4") - start[:, None]) / (stop - start)[:, None]
    edges = edges.clip(0, 1)[:, None, :]
    turns = (np.pi * np.arange(1, _FREQUENCIES)[:, None]).astype("f4")
    return np.diff(np.concatenate([edges, np.sin(turns * edges) * (2**0.5 / turns)], axis=1))


def _alike(sources: Views, targets: Views) -> Records:
    products = sources.vectors.astype("f4") @ targets.vectors.T.astype("f4")
    asked, found = np.nonzero(products >= _LEAST_LIKENESS * _FULL_SCALE**2)
    return _guesses(sources, asked, targets, found, products[asked, found])


def _guesses(
    sources: Views, asked: Rows, targets: Views, found: Rows, products: NDArray[Any]
) -> Records:
    guesses = np.empty(len(asked), GUESS)
    for role, views, rows in (("source", sources, asked), ("target", targets, found)):
        guesses[role], guesses[f"{role}_view"] = views.picture[rows], views.view[rows]
        guesses[f"{role}_turn"] = views.turn[rows]
    guesses["likeness"] = products / _FULL_SCALE**2
    kept: Records = guesses[guesses["likeness"] >= _LEAST_LIKENESS]
    return kept
