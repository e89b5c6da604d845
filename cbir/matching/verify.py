"""Decide whether a guess is a copy, a similar shot, or neither.

Two aligned pictures are compared by their edges, tile by tile and direction by direction, and
every tile with any detail has an equal say. So a shared frame, background or page layout
cannot outvote what is different, and a picture with no detail matches nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cbir.imaging.types import Pixels
from cbir.matching.align import (
    Floats,
    agreement,
    align,
    blurred,
    brightness,
    edges,
    resized,
    sample,
)
from cbir.matching.borders import inside_added_border
from cbir.matching.candidates import placements
from cbir.matching.colours import is_grey, is_recoloured
from cbir.matching.copy_pair import CopyPair, Side
from cbir.search.arrays import Records

# Samples along a side, for screening and for the verdict. More see finer detail, and take longer.
_COARSE, _FINE = 24, 96
_COLOURS = 20  # and for comparing colours
_TILE = 8  # samples along a tile's side; smaller tiles notice smaller changes, and more noise

# Screening. Looser limits lose fewer copies, but more pairs must then be read and verified.
_LEAST_COARSE_AGREEMENT = 0.75  # the cosine between the two pictures' edges
_HOPELESS = 0.6  # after two steps of the fit
_FARTHEST_FIT = 0.25  # a fit that had to go farther has found something else

# The verdict. Looser limits accept harder edits, but also more pictures that are not copies.
LEAST_DETAIL = 0.06  # the share of tiles with edges; with fewer, two skies would match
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


class Comparison(NamedTuple):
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
    start, fixed = placements(sketches, guesses)
    templates = sample(_smoothed(sketches["grey"][guesses["target"]]), fixed, _COARSE)
    fitted, kept = start.copy(), np.arange(len(guesses))
    for steps, least in ((2, _HOPELESS), (3, _LEAST_COARSE_AGREEMENT)):
        fitted[kept] = align(sources[kept], fitted[kept], templates[kept], steps)
        found = agreement(sample(sources[kept], fitted[kept], _COARSE), templates[kept])
        passed = (np.abs(fitted - start)[kept].max(axis=(1, 2)) < _FARTHEST_FIT) & (found >= least)
        if not len(kept := kept[passed]):
            return []
    return [Screened(guesses[place], fitted[place], fixed[place]) for place in kept]


def verify(
    sketches: Records, screened: Sequence[Screened], sources: Pixels, targets: Pixels
) -> list[CopyPair | None]:
    """Align some pairs on their stored images, and judge them."""
    if not screened:
        return []
    source_planes, target_planes = (list(map(plane_of, each)) for each in (sources, targets))
    start, fixed = (np.array([each[role] for each in screened]) for role in (1, 2))
    halves = [[_halved(plane) for plane in each] for each in (source_planes, target_planes)]
    fitted = align(halves[0], start, sample(halves[1], fixed, _FINE // 2), steps=3)
    a, b = sample(source_planes, fitted, _FINE), sample(target_planes, fixed, _FINE)
    inner = sketches["inner"]
    return [
        _judge(
            _Seen(sources[n], source_planes[n], inner[each.guess["source"]], fitted[n], a[n]),
            _Seen(targets[n], target_planes[n], inner[each.guess["target"]], fixed[n], b[n]),
        )
        for n, each in enumerate(screened)
    ]


def plane_of(pixels: Pixels) -> Floats:
    """Return a stored image's brightness, smooth enough to be sampled `_FINE` times each way."""
    height, width = pixels.shape[:2]
    across, down = (max(side / _FINE / 3, 0.1) for side in (width, height))
    plane: Floats = cv2.GaussianBlur(brightness(pixels), (0, 0), across, sigmaY=down)
    return plane


class _Seen(NamedTuple):
    """One picture of an aligned pair."""

    pixels: Pixels
    plane: Floats
    inner: Floats
    placement: Floats
    samples: Floats


def _judge(a: _Seen, b: _Seen) -> CopyPair | None:
    found = compare(a.samples, b.samples)
    if found.detail < LEAST_DETAIL or found.disagreement > _MOST_FOR_SIMILAR:
        return None
    a_colours, b_colours = _colours(a), _colours(b)
    # A watermark adds edges to one picture. Something that moved has other edges in each.
    marked = found.stray <= _MOST_MARKED and abs(found.surplus) >= _LEAST_ONE_SIDED
    same = found.disagreement <= _MOST_DISAGREEMENT and found.drift <= 1
    copy = same and (marked or found.stray <= _SPECKS) and not is_recoloured(a_colours, b_colours)
    first = _side(a, b, a_colours, marked=marked and found.surplus > 0)
    second = _side(b, a, b_colours, marked=marked and found.surplus < 0)
    return CopyPair(copy, found.disagreement, found.touched > 0, first, second)


def _halved(plane: Floats) -> Floats:
    """Fine patterns would alias, and send a fit astray."""
    return blurred(resized(plane, plane.shape[1] / 2, plane.shape[0] / 2), 0.8)


def _smoothed(greys: Pixels) -> Floats:
    return np.array([cv2.GaussianBlur(each, (3, 3), 0.7) for each in greys.astype("f4")])


def _colours(seen: _Seen) -> Floats:
    """Return a row of red, green and blue for each of some places in the shared part."""
    fine = sample([seen.pixels], seen.placement[None], 4 * _COLOURS)[0]
    return resized(fine, _COLOURS, _COLOURS).reshape(-1, 3)


def _side(own: _Seen, other: _Seen, colours: Floats, marked: bool) -> Side:
    mean, deviation = cv2.meanStdDev(own.samples)
    return Side(
        placement=own.placement.astype(float).round(6).tolist(),
        inside_border=inside_added_border(
            own.inner, (own.placement, other.placement), (own.plane, other.plane)
        ),
        marked=marked,
        grey=is_grey(colours),
        brightness=round(mean.item(), 2),
        contrast=round(deviation.item(), 2),
    )


def _matched_edges(a: Floats, b: Floats) -> tuple[Floats, Floats, float]:
    """Return both pictures' edges at one strength, their energies, and the blur that this took."""
    a_contrast, b_contrast = (cv2.meanStdDev(each)[1].item() + 1e-3 for each in (a, b))
    contrast_ratio = a_contrast / b_contrast
    # A copy that was shrunk has lost fine detail: blur both until neither is much the sharper.
    for blur in _BLURS:
        steps = edges(np.array([blurred(a, blur), blurred(b, blur)]))
        energies = _tiles(np.square(steps))
        energies[0] /= contrast_ratio
        energies[1] *= contrast_ratio
        busy = energies[0] + energies[1] > 2 * _FAINT**2
        ratios = np.sort(energies[0][busy] / (energies[1][busy] + 1e-6))
        ratio = max(float(ratios[len(ratios) // 2]), 1e-6) if len(ratios) else 1.0
        if _EQUALLY_SHARP < ratio < 1 / _EQUALLY_SHARP:
            break
    gains = np.array([ratio**-0.5, ratio**0.5], "f4")[:, None, None, None]
    evened = np.array([1 / contrast_ratio, contrast_ratio], "f4")[:, None, None, None]
    steps *= np.sqrt(gains * evened)
    return steps, energies * gains, blur


def compare(a: Floats, b: Floats) -> Comparison:
    """Compare two square planes, whose side is a whole number of tiles."""
    steps, energies, blur = _matched_edges(a, b)  # by picture, direction and tile
    gaps = _tiles(np.square(steps[0] - steps[1]))  # by direction and tile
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
    return Comparison(
        disagreement=float(disagreement),
        detail=float(detail),
        stray=float(stray.mean()),
        touched=float(touched.mean()),
        surplus=float(surplus),
        drift=float(drift / most_drift),
    )


def _tiles(values: Floats) -> Floats:
    """Return the mean of each tile, over the last two axes."""
    count = values.shape[-1] // _TILE
    means: Floats = resized(
        values.reshape(-1, count * _TILE), count, values.size / count / _TILE**2
    )
    return means.reshape(*values.shape[:-2], count, count)
