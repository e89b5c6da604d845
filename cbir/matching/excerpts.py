"""Find the pictures that an image is a part of, and where.

The image, shrunk to about a hundred samples, is correlated by its edges with every sketch, at
every size and place. Pictures of one shape are resized together, and lie along the last axis, so
that each step is one matrix product. The likeliest are then aligned, more and more finely.
"""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cbir.imaging.types import Pixels
from cbir.matching.align import Floats, agreement, align, blurred, brightness, resized, sample
from cbir.matching.sketch import SIDE
from cbir.matching.verify import LEAST_DETAIL, compare
from cbir.search.arrays import Records, Rows
from cbir.util.threads import on_all_cores, one_thread_each

_SAMPLES = 100  # more tell pictures apart better, and forgive less error in size and place
_SMALLEST = 0.28  # of a side; the time grows as the inverse square of this
_SIZE_STEP, _SHAPE_STEP = 1.12, 1.1  # ratios; finer ones miss less, and take longer
_SOFTNESS = 0.6  # the blur, in samples, that lets a place be half of one out
_AT_ONCE = 256  # pictures, which stay in the cache
# How many go on to be aligned on their sketches, and then on their stored images.
_SHORTLIST, _FINALISTS = 160, 10
_LEAST_COARSE_AGREEMENT = 0.8
_FINE = 48  # samples along a side, for the verdict
# Looser limits find more harshly treated excerpts, and more photos that are not the original.
_LEAST_AGREEMENT, _MOST_DISAGREEMENT = 0.85, 0.05
_MOST_OUTSIDE = 0.06  # of a side
_UNIT = np.array([[1, 0, 0.5], [0, 1, 0.5]], "f4")


class Excerpt(NamedTuple):
    place: int
    """Of the picture, among those searched."""
    box: list[float]
    disagreement: float


def find_excerpt(
    image: Pixels, sketches: Records, aspects: Floats, images: Callable[[Rows], Pixels]
) -> list[Excerpt]:
    """Return the pictures that show `image`.

    Args:
        aspects: Each picture's width over its height.
        images: Gives the stored images at some places.
    """
    grey = brightness(image)
    if not len(sketches) or min(grey.shape) < _FINE // 3 or grey.std() < 1:
        return []
    scores, boxes = _correlate(grey, sketches["grey"], aspects)
    places = np.argsort(-scores, kind="stable")[:_SHORTLIST]
    planes = [blurred(each, 0.6) for each in sketches["grey"][places].astype("f4")]
    centres, sizes = (
        (boxes[places, 2:] + boxes[places, :2]) / 2,
        boxes[places, 2:] - boxes[places, :2],
    )
    placements = np.dstack([sizes[:, :, None] * np.eye(2), centres])
    placements, cosines = _fit(grey, planes, placements, 14, steps=4)
    best = np.argsort(-cosines, kind="stable")
    best = best[(cosines[best] >= _LEAST_COARSE_AGREEMENT) & _is_plausible(placements[best], 3)]
    found: list[Excerpt] = []
    # An original may have many copies, so go on for as long as they keep turning up.
    for some in np.split(best, range(_FINALISTS, len(best), _FINALISTS)):
        own = list(_verified(grey, places[some], placements[some], images)) if len(some) else []
        found += own
        if 2 * len(own) < _FINALISTS:
            break
    return found


def _verified(
    grey: Floats, places: Rows, placements: Floats, images: Callable[[Rows], Pixels]
) -> Iterator[Excerpt]:
    stored = list(map(brightness, images(places)))
    for side in (_FINE // 2, _FINE):
        steps = np.abs(placements[:, :, :2]).sum(axis=2) * stored[0].shape[::-1] / side
        planes = [blurred(*each) for each in zip(stored, 0.6 * steps.mean(axis=1), strict=True)]
        placements, cosines = _fit(grey, planes, placements, side, steps=4)
    passed = (cosines >= _LEAST_AGREEMENT) & _is_plausible(placements, 1)
    template = _template(grey, _FINE)[0]
    for n in np.flatnonzero(passed).tolist():
        found = compare(sample([planes[n]], placements[n, None], _FINE)[0], template)
        if found.detail >= LEAST_DETAIL / 2 and found.disagreement <= _MOST_DISAGREEMENT:
            yield Excerpt(int(places[n]), box_of(placements[n]), found.disagreement)


def box_of(placement: NDArray[np.floating]) -> list[float]:
    """Return the left, top, right and bottom of what a placement covers, within the picture."""
    half, centre = np.abs(placement[:, :2]).sum(axis=1) / 2, placement[:, 2]
    box: list[float] = np.concatenate([centre - half, centre + half]).clip(0, 1).tolist()
    return box


def _template(grey: Floats, side: int) -> Floats:
    return sample([blurred(resized(grey, 2 * side, 2 * side), 1.2)], _UNIT[None], side)


def _fit(
    grey: Floats, planes: list[Floats], placements: NDArray[np.floating], side: int, steps: int
) -> tuple[Floats, Floats]:
    templates = np.repeat(_template(grey, side), len(planes), axis=0)
    fitted = align(planes, placements, templates, steps, upright=True)
    return fitted, agreement(sample(planes, fitted, side), templates)


def _is_plausible(placements: Floats, leeway: float) -> NDArray[np.bool_]:
    """A crop lies inside its original."""
    sizes, centres = placements[:, [0, 1], [0, 1]], placements[:, :, 2]
    outside = np.abs(centres - 0.5) + sizes / 2 - 0.5
    is_sound = (outside < leeway * _MOST_OUTSIDE) & (sizes > 0)
    return np.asarray(is_sound.all(axis=1) & (sizes.max(axis=1) > 0.7 * _SMALLEST))


def _correlate(grey: Floats, sketches: Pixels, aspects: Floats) -> tuple[Floats, Floats]:
    """Return each picture's best cosine with the image, and the box that gives it."""
    aspect = grey.shape[1] / grey.shape[0]
    width = int(np.clip(round((_SAMPLES * aspect) ** 0.5), 5, _SAMPLES // 5))
    height = round(_SAMPLES / width)
    template = _shrinking(len(grey), height) @ grey @ _shrinking(grey.shape[1], width).T
    correlator = _Correlator(template)
    shapes = np.rint(np.log(aspects / aspect) / np.log(_SHAPE_STEP)).astype(int)
    tasks = [
        (_SHAPE_STEP**shape, some)
        for shape in np.unique(shapes).tolist()
        for members in [np.flatnonzero(shapes == shape)]
        for some in np.array_split(members, -(-len(members) // _AT_ONCE))
    ]
    with one_thread_each():
        found = on_all_cores(lambda task: correlator.best(sketches[task[1]], task[0]), tasks)
    order = np.concatenate([some for _, some in tasks]).argsort()
    scores, boxes = (np.concatenate(each)[order] for each in zip(*found, strict=True))
    return scores, boxes


class _Correlator:
    def __init__(self, template: Floats) -> None:
        self._height, self._width = template.shape
        down, across = np.diff(template, axis=0), np.diff(template, axis=1)
        # Its edges against a picture's edges are this kernel against the picture itself.
        kernel = -np.diff(down, axis=0, prepend=0, append=0)
        kernel -= np.diff(across, axis=1, prepend=0, append=0)
        length = np.sqrt(np.sum(down**2) + np.sum(across**2)) + 1e-6
        self._at_every_place = cache(partial(_slid, (kernel / length).astype("f4")))

    def best(self, sketches: Pixels, wider: float) -> tuple[Floats, Floats]:
        """The pictures are `wider` times as wide, for their height, as the template's image."""
        count, each = len(sketches), np.arange(len(sketches))
        scores, boxes = np.full(count, -1, "f4"), np.zeros((count, 4), "f4")
        planes = np.ascontiguousarray(sketches.reshape(count, -1).T).astype("f4").reshape(SIDE, -1)
        planes -= 128
        for columns, rows in self._sizes(wider):
            small = (_shrinking(SIDE, rows) @ planes).reshape(rows, SIDE, count)
            cosines = self._cosines(_shrinking(SIDE, columns) @ small)
            best = cosines.reshape(-1, count).argmax(axis=0)
            own = cosines.reshape(-1, count)[best, each]
            top, left = np.divmod(best[better := own > scores], cosines.shape[1])
            found = [left, top, left + self._width, top + self._height]
            scores[better], boxes[better] = own[better], np.transpose(found) / ((columns, rows) * 2)
        boxes[scores < 0] = 0, 0, 1, 1
        return scores, boxes

    def _sizes(self, wider: float) -> Iterator[tuple[int, int]]:
        """Yield the sizes at which the pictures hold the template, from just to four times over."""
        shares = np.minimum(1.0, [1 / wider, wider])
        while shares.prod() >= _SMALLEST**2 / _SIZE_STEP:
            columns, rows = np.rint((self._width, self._height) / shares).astype(int).tolist()
            yield columns, rows
            shares /= _SIZE_STEP

    def _cosines(self, planes: Floats) -> Floats:
        """`planes` and the result are by row, column and picture."""
        _, columns, count = planes.shape
        bands = sliding_window_view(planes.reshape(-1, count), self._height * columns, axis=0)
        products: Floats = self._at_every_place(columns) @ bands[::columns].swapaxes(1, 2)
        down, across = planes[1:] - planes[:-1], planes[:, 1:] - planes[:, :-1]
        energy = _window_sums(np.square(down, out=down), self._height - 1, self._width)
        energy += _window_sums(np.square(across, out=across), self._height, self._width - 1)
        energy += _SAMPLES / 4  # so that rounding in a plain part correlates with nothing
        products /= np.sqrt(energy, out=energy)
        return products


def _slid(kernel: Floats, columns: int) -> Floats:
    """Return the kernel at each place along a band of this many columns, as rows."""
    height, width = kernel.shape
    slid = np.zeros((columns - width + 1, height, columns), "f4")
    for left, band in enumerate(slid):
        band[:, left : left + width] = kernel
    return slid.reshape(len(slid), -1)


def _window_sums(values: Floats, height: int, width: int) -> Floats:
    rows, columns, count = values.shape
    by_row = (_windows(rows, height) @ values.reshape(rows, -1)).reshape(-1, columns, count)
    sums: Floats = _windows(columns, width) @ by_row
    return sums


@cache
def _windows(length: int, window: int) -> Floats:
    return _slid(np.ones((1, window), "f4"), length)


@lru_cache(maxsize=256)
def _shrinking(length: int, shorter: int) -> Floats:
    """Return the matrix that resizes a line, with a little blur."""
    gaps = (np.arange(length) + 0.5) * shorter / length - (np.arange(shorter)[:, None] + 0.5)
    weights = np.exp(-((gaps / max(_SOFTNESS, 0.4 * shorter / length)) ** 2) / 2)
    weights[weights < 1e-6] = 0  # or products would be denormal, which is slow
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), "f4")
