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

_COARSE, _FINE, _TILE = 24, 96, 8
_PLANE = (128, 128)
_LEAST_COARSE_AGREEMENT = 0.8
_FAINT = 1.0  # grey levels from one sample to the next that compression alone can cause
_LEAST_DETAIL = 0.06
_MOST_DISAGREEMENT = 0.14
_MOST_FOR_SIMILAR = 0.7
_MOST_MARKED = 0.125
_BLURS = (0.7, 1.2, 2.0)
_MOST_DRIFT = (0.033, 0.08)  # between equally sharp pictures, and otherwise
_SPECKS = 0.03
_LEAST_ONE_SIDED = 0.4
_COLOURFUL = 6.0
_COLOURLESS = 1.5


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
    guess: np.void
    source: Floats
    target: Floats


def screen(sketches: Records, guesses: Records) -> list[Screened]:
    """Align many guesses on their sketches, and return those that still look alike."""
    if not len(guesses):
        return []
    sources, targets = (
        gaussian_filter(
            sketches["grey"][guesses[role]].astype("f4"), (0, 0.7, 0.7), radius=(0, 1, 1)
        )
        for role in ("source", "target")
    )
    start, fixed = placements(sketches, guesses)
    templates = sample(targets, fixed, _COARSE)
    fitted = align(sources, start, templates, steps=5)
    a, b = (
        _edges(each).reshape(len(guesses), -1)
        for each in (sample(sources, fitted, _COARSE), templates)
    )
    agreement = (a * b).sum(axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1) + 1e-6)
    # A fit that had to go far has found something else.
    near = np.abs(fitted - start).max(axis=(1, 2)) < 0.25
    kept = np.flatnonzero(near & (agreement >= _LEAST_COARSE_AGREEMENT))
    return [Screened(guesses[place], fitted[place], fixed[place]) for place in kept]


def verify(
    sketches: Records, screened: Screened, source: Pixels, target: Pixels
) -> CopyPair | None:
    """Align one pair at full detail, and judge it."""
    guess, start, fixed = screened
    images = Image.fromarray(source), Image.fromarray(target)
    planes = [
        np.asarray(i.convert("L").resize(_PLANE, Image.Resampling.BILINEAR), "f4")[None]
        for i in images
    ]
    fitted = align(planes[0], start[None], sample(planes[1], fixed[None], _FINE // 2), steps=3)
    a, b = sample(planes[0], fitted, _FINE), sample(planes[1], fixed[None], _FINE)
    found = _compare(a, b)
    if found.detail < _LEAST_DETAIL or found.disagreement > _MOST_FOR_SIMILAR:
        return None
    tints = _tints(source, fitted[0]), _tints(target, fixed)
    # A watermark adds edges to one picture. Something that moved has other edges in each.
    marked = found.stray <= _MOST_MARKED and abs(found.surplus) >= _LEAST_ONE_SIDED
    same = found.disagreement <= _MOST_DISAGREEMENT and found.drift <= 1
    copy = same and (marked or found.stray <= _SPECKS) and not _recoloured(*tints)
    inner = [sketches["inner"][guess[role]].tolist() for role in ("source", "target")]
    trimmed = guess["source_view"] == INNER, guess["target_view"] == INNER
    sides = [
        Side(
            placement=placement.tolist(),
            inside_border=inner[n] if trimmed[n] and not trimmed[1 - n] else None,
            marked=marked and found.surplus * (1, -1)[n] > 0,
            grey=bool(tints[n].std() < _COLOURLESS),
            brightness=float(samples.mean()),
            contrast=float(samples.std()),
        )
        for n, (placement, samples) in enumerate(((fitted[0], a), (fixed, b)))
    ]
    return CopyPair(copy, found.disagreement, found.touched > 0, *sides)


def _edges(samples: Floats) -> Floats:
    """Return the steps across and the steps down, the same size as `samples`."""
    return np.stack([np.gradient(samples, axis=axis) for axis in (1, 2)], axis=1)


def _compare(a: Floats, b: Floats) -> _Comparison:
    pair = np.concatenate([standardised(a), standardised(b)]) * np.sqrt(a.std() * b.std())
    # A copy that was shrunk has lost fine detail: blur both until neither is much the sharper.
    for blur in _BLURS:
        edges = _edges(gaussian_filter(pair, (0, blur, blur)))
        energies = _tiles(np.square(edges))
        busy = energies.sum(axis=0) > 2 * _FAINT**2
        ratio = (
            float(np.median(energies[0][busy] / (energies[1][busy] + 1e-6))) if busy.any() else 1
        )
        if 0.6 < ratio < 1 / 0.6:
            break
    gain = max(ratio, 1e-6) ** 0.25
    edges *= np.array([1 / gain, gain], "f4")[:, None, None, None]
    energies, gaps = _tiles(np.square(edges)), _tiles(np.square(edges[0] - edges[1]))
    total = energies.sum(axis=0)
    say = total / (total + 2 * _FAINT**2)
    say *= total > _FAINT**2 / 2
    disagreement = (say * (gaps / (total + 1e-6)).clip(0, 1)).sum() / (say.sum() + 1e-6)
    mine, theirs = energies.sum(axis=1)
    stray = gaps.sum(axis=0) > np.maximum(0.3 * (mine + theirs), 12 * _FAINT**2)
    clear = (total > 16 * _FAINT**2) & ~stray
    drift = (gaps / (total + 1e-6))[clear].mean() if clear.any() else disagreement
    drift /= _MOST_DRIFT[blur != _BLURS[0]]
    touched = gaps.sum(axis=0) > np.maximum(0.15 * (mine + theirs), 12 * _FAINT**2)
    surplus = (mine - theirs)[stray].sum() / (gaps.sum(axis=0)[stray].sum() + 1e-6)
    # Stripes and horizons have detail in one direction only, and are alike in many pictures.
    return _Comparison(
        *map(
            float,
            (disagreement, say.min(axis=0).mean(), stray.mean(), touched.mean(), surplus, drift),
        )
    )


def _tiles(values: Floats) -> NDArray[np.float32]:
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
    """The same product in red and in blue is two pictures. A cast over everything is an edit."""
    a, b = (tints - tints.mean(axis=(1, 2), keepdims=True) for tints in (a, b))
    return bool(min(a.std(), b.std()) > _COLOURFUL and (a * b).mean() < 0.3 * a.std() * b.std())
