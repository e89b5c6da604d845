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
from cbir.search.products import UnitVectors

Floats = NDArray[np.float32]

WHOLE, INNER = 0, 1
# Any crop of up to a fifth of each side is within 5% of one of these.
_CUTS = [(0,) * 4, (0,) * 4, (0.03,) * 4, (0.1,) * 4, *product((0.05, 0.15), repeat=4)]
_BOXES = np.array([(left, top, 1 - right, 1 - bottom) for left, top, right, bottom in _CUTS], "f4")
_TURNS = list(product((False, True), (1, -1), (1, -1)))
_MATRICES = np.array([np.diag([x, y])[:: -1 if swap else 1] for swap, x, y in _TURNS], "f4")

_FREQUENCIES = 8
_RADIUS = np.hypot(*np.indices((_FREQUENCIES,) * 2))
_USED = (_RADIUS > 0) & (_RADIUS < _FREQUENCIES - 0.5)
# Photos' amplitudes fall as 1/f, so this evens them out, until misalignment takes over.
_EMPHASIS = (_RADIUS * np.exp(-((_RADIUS / 6) ** 2)))[_USED].astype("f4")
_NEARLY_STANDARD = 0.15
_LEAST_LIKENESS = 0.75
_FULL_SCALE = 127
# For each turn: where each coefficient comes from, and its sign and weight.
_DOWN, _ACROSS = np.nonzero(_USED)
_ORDERS = np.array(
    [
        np.ravel_multi_index((_DOWN, _ACROSS)[:: -1 if swap else 1], _USED.shape)
        for swap, _, _ in _TURNS
    ]
)
_GAINS = np.array([y**_DOWN * x**_ACROSS * _EMPHASIS * _FULL_SCALE for _, x, y in _TURNS], "f4")

GUESS = np.dtype([
    ("source", "i4"), ("target", "i4"), ("source_view", "i1"), ("target_view", "i1"),
    ("source_turn", "i1"), ("target_turn", "i1"), ("likeness", "f4"),
])  # fmt: skip


class Views(NamedTuple):
    vectors: NDArray[np.int8]
    picture: Rows
    view: Rows
    turn: Rows


class Targets:
    def __init__(self, sketches: Records, places: Rows) -> None:
        parts = (_as_targets(sketches, some) for some in pieces(places))
        self.views = Views(*map(np.concatenate, zip(*parts, strict=True)))
        self._index = UnitVectors(self.views.vectors)
        self._own = np.full((len(sketches), INNER + 1), -1)
        self._own[self.views.picture, self.views.view] = np.arange(len(self.views.picture))

    def nearest(self, sketches: Records, places: Rows) -> Records:
        """Return the likeliest target for each view of each of these pictures."""
        sources = _as_sources(sketches, places)
        if not len(sources.vectors) or not len(self.views.vectors):
            return np.empty(0, GUESS)
        rows, products = self._index.nearest(sources.vectors, self._own[sources.picture])
        return best_of_each_pair(
            _guesses(sources, np.arange(len(rows)), self.views, rows, products)
        )


def guess_between(sketches: Records, one: int, others: Rows) -> Records:
    """Return the best guess for `one` with each of `others`, whichever is cropped from which."""
    own = np.array([one])
    as_source, as_target = _as_sources(sketches, own), _as_targets(sketches, own)
    found = [np.empty(0, GUESS)]
    for some in pieces(others):
        for sources, targets in (
            (as_source, _as_targets(sketches, some)),
            (_as_sources(sketches, some), as_target),
        ):
            products = sources.vectors.astype("f4") @ targets.vectors.T.astype("f4")
            pairs = np.nonzero(products >= _LEAST_LIKENESS * _FULL_SCALE**2)
            found.append(_guesses(sources, pairs[0], targets, pairs[1], products[pairs]))
    return best_of_each_pair(np.concatenate(found))


def best_of_each_pair(guesses: Records) -> Records:
    guesses = guesses[np.argsort(-guesses["likeness"], kind="stable")]
    low, high = np.sort([guesses["source"], guesses["target"]], axis=0).astype(np.int64)
    return guesses[np.sort(np.unique(low << 32 | high, return_index=True)[1])]


def shortlist(guesses: Records, each: int) -> Records:
    """Keep the guesses that are among the best few of their source or of their target."""
    guesses = best_of_each_pair(guesses)
    kept = np.zeros(len(guesses), bool)
    for role in ("source", "target"):
        order = np.argsort(guesses[role], kind="stable")
        pictures = guesses[role][order]
        kept[order] |= np.arange(len(order)) - pictures.searchsorted(pictures) < each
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


def pieces(places: Rows) -> Iterator[Rows]:
    return (places[start : start + 512] for start in range(0, max(1, len(places)), 512))


def _as_targets(sketches: Records, places: Rows) -> Views:
    return _views(sketches, places, INNER + 1, 0)


def _as_sources(sketches: Records, places: Rows) -> Views:
    return _views(sketches, places, len(_BOXES), _NEARLY_STANDARD)


def _views(sketches: Records, places: Rows, count: int, leeway: float) -> Views:
    """Describe the first `count` views of some pictures, in their (nearly) standard turns."""
    grey, inner = sketches["grey"][places].astype("f4"), sketches["inner"][places]
    down, across = _fixed_cosines()
    spectra = down[:count] @ grey[:, None] @ across[:count]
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
    if not leeway:
        near &= near.cumsum(axis=-1) == 1
    picture, view, turn = np.nonzero(near & wanted[..., None])
    vectors = np.zeros((len(turn), 64), np.int8)
    turned = spectra.take(((picture * count + view) * _USED.size)[:, None] + _ORDERS[turn])
    vectors[:, : _USED.sum()] = np.rint(turned * _GAINS[turn])
    return Views(vectors, places[picture], view, turn)


@cache
def _fixed_cosines() -> tuple[Floats, Floats]:
    across, down = (_cosines(_BOXES[:, axis], _BOXES[:, axis + 2]) for axis in (0, 1))
    return down, np.ascontiguousarray(across.swapaxes(1, 2))


def _cosines(start: Floats, stop: Floats) -> Floats:
    """Return the cosine basis of the span from `start` to `stop`, integrated over each pixel."""
    edges = (np.linspace(0, 1, SIDE + 1) - start[..., None]) / (stop - start)[..., None]
    edges = edges.clip(0, 1)[..., None, :]
    frequencies = np.arange(_FREQUENCIES)[:, None]
    integrals = edges * np.sinc(frequencies * edges) * np.where(frequencies, np.sqrt(2), 1)
    return np.asarray(np.diff(integrals), "f4")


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
