"""Decide whether a guess is a copy, a similar shot, or neither.

Two aligned pictures are compared by their edges, tile by tile and direction by direction, and
every tile with any detail has an equal say. So a shared frame, background or page layout
cannot outvote what is different, and a picture with no detail matches nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from cbir.imaging.types import Pixels
from cbir.matching.align import Floats, align, sample, standardised
from cbir.matching.candidates import INNER, placements
from cbir.matching.copy_pair import CopyPair, Side
from cbir.search.arrays import Records

# Samples along a side, for screening and for the verdict. More see finer detail, and take longer.
_COARSE, _FINE = 24, 96
_PLANE = (128, 128)  # what a picture is shrunk to before it is sampled
_TILE = 8  # samples along a tile's side; smaller tiles notice smaller changes, and more noise

# Screening. Looser limits lose fewer copies, but more pairs must then be read and verified.
_LEAST_COARSE_AGREEMENT = 0.8  # the cosine between the two pictures' edges
_FARTHEST_FIT = 0.25  # a fit that had to go farther has found something else

# The verdict. Looser limits accept harder edits, but also more pictures that are not copies.
_LEAST_DETAIL = 0.06  # the share of tiles with edges; with fewer, two skies would match
_MOST_DISAGREEMENT = 0.14
_MOST_FOR_SIMILAR = 0.7  # the disagreement of shots that are similar, but not copies
_MOST_DRIFT_IF_EQUALLY_SHARP = 0.033
_MOST_DRIFT_IF_BLURRED = 0.08
_SPECKS = 0.03  # the share of tiles that may plainly differ in any copy
_MOST_MARKED = 0.125  # the share that may differ under a watermark
_LEAST_ONE_SIDED = 0.4  # how much of that difference must be edges of one picture alone

_FAINT = 1.0  # grey levels from one sample to the next that compression alone can cause
# The blurs that are tried, in samples. More blur forgives more shrinking, and hides more changes.
_BLURS = (0.7, 1.2, 2.0)
_EQUALLY_SHARP = 0.6  # the least ratio between the energies of the two pictures' edges
# The share of a tile's edge energy that must differ. Less notices fainter changes, and more noise.
_STRAY_SHARE = 0.3
_TOUCHED_SHARE = 0.15

# Standard deviations of the tints, in levels of 255. Between the two, a picture has too little
# colour for its colours to be compared, and too much to be called grey.
_COLOURFUL = 6.0
_COLOURLESS = 1.5
# Lower accepts stronger colour filters as edits, but also one product in two colours.
_LEAST_TINT_CORRELATION = 0.3


class _Comparison(NamedTuple):
    disagreement: float
    """The mean over tiles, from 0 for the same edges to 1 for unrelated ones."""
    detail: float
    """The share of tiles with edges in both directions."""
    stray: float
    """The share of tiles that plainly differ."""
    touched: float
    """The share that differ more than resaving explains."""
    surplus: float
    """How much of the strays' difference is edges of the first alone (1), or the second (-1)."""
    drift: float
    """How much the other tiles' strong edges disagree: above 1, more than resaving explains."""


class Screened(NamedTuple):
    """A guess that passed screening, with the placement of the shared part in each picture."""

    guess: np.void
    source: Floats
    target: Floats


def screen(sketches: Records, guesses: Records) -> list[Screened]:
    """Align many guesses on their sketches, and return those that still look alike."""
    if not len(guesses):
        return []
    sources = _smoothed(sketches["grey"][guesses["source"]])
    targets = _smoothed(sketches["grey"][guesses["target"]])
    start, fixed = placements(sketches, guesses)
    templates = sample(targets, fixed, _COARSE)
    fitted = align(sources, start, templates, steps=5)
    a = _edges(sample(sources, fitted, _COARSE)).reshape(len(guesses), -1)
    b = _edges(templates).reshape(len(guesses), -1)
    agreement = (a * b).sum(axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1) + 1e-6)
    near = np.abs(fitted - start).max(axis=(1, 2)) < _FARTHEST_FIT
    kept = np.flatnonzero(near & (agreement >= _LEAST_COARSE_AGREEMENT))
    return [Screened(guesses[place], fitted[place], fixed[place]) for place in kept]


def verify(
    sketches: Records, screened: Screened, source: Pixels, target: Pixels
) -> CopyPair | None:
    """Align one pair at full detail, and judge it."""
    guess, start, fixed = screened
    source_plane, target_plane = _plane(source), _plane(target)
    template = sample(target_plane, fixed[None], _FINE // 2)
    fitted = align(source_plane, start[None], template, steps=3)
    a, b = sample(source_plane, fitted, _FINE), sample(target_plane, fixed[None], _FINE)
    found = _compare(a, b)
    if found.detail < _LEAST_DETAIL or found.disagreement > _MOST_FOR_SIMILAR:
        return None
    a_tints, b_tints = _tints(source, fitted[0]), _tints(target, fixed)
    # A watermark adds edges to one picture. Something that moved has other edges in each.
    marked = found.stray <= _MOST_MARKED and abs(found.surplus) >= _LEAST_ONE_SIDED
    same = found.disagreement <= _MOST_DISAGREEMENT and found.drift <= 1
    copy = same and (marked or found.stray <= _SPECKS) and not _recoloured(a_tints, b_tints)

    a_border = b_border = None
    if guess["source_view"] == INNER and guess["target_view"] != INNER:
        a_border = sketches["inner"][guess["source"]].tolist()
    if guess["target_view"] == INNER and guess["source_view"] != INNER:
        b_border = sketches["inner"][guess["target"]].tolist()
    first = _side(fitted[0], a, a_tints, a_border, marked=marked and found.surplus > 0)
    second = _side(fixed, b, b_tints, b_border, marked=marked and found.surplus < 0)
    return CopyPair(copy, found.disagreement, found.touched > 0, first, second)


def _smoothed(greys: Pixels) -> Floats:
    smoothed: Floats = gaussian_filter(greys.astype("f4"), (0, 0.7, 0.7), radius=(0, 1, 1))
    return smoothed


def _plane(pixels: Pixels) -> Floats:
    """Return the picture's brightness, as a stack of one plane."""
    grey = Image.fromarray(pixels).convert("L").resize(_PLANE, Image.Resampling.BILINEAR)
    return np.asarray(grey, "f4")[None]


def _side(
    placement: Floats,
    samples: Floats,
    tints: Floats,
    inside_border: list[float] | None,
    marked: bool,
) -> Side:
    return Side(
        placement=placement.tolist(),
        inside_border=inside_border,
        marked=marked,
        grey=bool(tints.std() < _COLOURLESS),
        brightness=float(samples.mean()),
        contrast=float(samples.std()),
    )


def _edges(samples: Floats) -> Floats:
    """Return the steps across and the steps down, the same size as `samples`."""
    return np.stack([np.gradient(samples, axis=axis) for axis in (1, 2)], axis=1)


def _matched_edges(a: Floats, b: Floats) -> tuple[Floats, float]:
    """Return the edges of both pictures at the same strength, and the blur that this took."""
    pair = np.concatenate([standardised(a), standardised(b)]) * np.sqrt(a.std() * b.std())
    # A copy that was shrunk has lost fine detail: blur both until neither is much the sharper.
    for blur in _BLURS:
        edges = _edges(gaussian_filter(pair, (0, blur, blur)))
        energies = _tiles(np.square(edges))
        busy = energies.sum(axis=0) > 2 * _FAINT**2
        ratio = 1.0
        if busy.any():
            ratio = float(np.median(energies[0][busy] / (energies[1][busy] + 1e-6)))
        if _EQUALLY_SHARP < ratio < 1 / _EQUALLY_SHARP:
            break
    gain = max(ratio, 1e-6) ** 0.25
    edges *= np.array([1 / gain, gain], "f4")[:, None, None, None]
    return edges, blur


def _compare(a: Floats, b: Floats) -> _Comparison:
    edges, blur = _matched_edges(a, b)
    energies = _tiles(np.square(edges))  # by picture, direction and tile
    gaps = _tiles(np.square(edges[0] - edges[1]))  # by direction and tile
    total = energies.sum(axis=0)
    relative_gaps = gaps / (total + 1e-6)

    # A tile's weight rises to 1 once its edges are more than faint.
    weights = total / (total + 2 * _FAINT**2)
    weights[total <= _FAINT**2 / 2] = 0
    disagreement = (weights * relative_gaps.clip(0, 1)).sum() / (weights.sum() + 1e-6)
    # Stripes and horizons have detail in one direction only, and are alike in many pictures.
    detail = weights.min(axis=0).mean()

    a_energy, b_energy = energies.sum(axis=1)
    tile_gaps, noise = gaps.sum(axis=0), 12 * _FAINT**2
    stray = tile_gaps > np.maximum(_STRAY_SHARE * (a_energy + b_energy), noise)
    touched = tile_gaps > np.maximum(_TOUCHED_SHARE * (a_energy + b_energy), noise)
    surplus = (a_energy - b_energy)[stray].sum() / (tile_gaps[stray].sum() + 1e-6)

    strong = (total > 16 * _FAINT**2) & ~stray
    drift = relative_gaps[strong].mean() if strong.any() else disagreement
    most_drift = _MOST_DRIFT_IF_EQUALLY_SHARP if blur == _BLURS[0] else _MOST_DRIFT_IF_BLURRED
    return _Comparison(
        disagreement=float(disagreement),
        detail=float(detail),
        stray=float(stray.mean()),
        touched=float(touched.mean()),
        surplus=float(surplus),
        drift=float(drift / most_drift),
    )


def _tiles(values: Floats) -> NDArray[np.float32]:
    """Return the mean of each tile, over the last two axes."""
    count = _FINE // _TILE
    rows = values.reshape(*values.shape[:-2], count, _TILE, _FINE).sum(axis=-2)
    means: Floats = rows.reshape(*rows.shape[:-1], count, _TILE).sum(axis=-1) / _TILE**2
    return means


def _tints(pixels: Pixels, placement: Floats) -> Floats:
    """Return how far each channel is from grey, over the shared part."""
    channels = pixels[::4, ::4].transpose(2, 0, 1).astype("f4", order="C")
    colours = sample(channels, np.repeat(placement[None], 3, 0), 16)
    tints: Floats = colours - colours.mean(axis=0)
    return tints


def _recoloured(a: Floats, b: Floats) -> bool:
    """Say whether the colours differ as those of one product in red and in blue do.

    A cast over everything is only an edit, so the mean tint is ignored.
    """
    a = a - a.mean(axis=(1, 2), keepdims=True)
    b = b - b.mean(axis=(1, 2), keepdims=True)
    both_colourful = min(a.std(), b.std()) > _COLOURFUL
    return bool(both_colourful and (a * b).mean() < _LEAST_TINT_CORRELATION * a.std() * b.std())
