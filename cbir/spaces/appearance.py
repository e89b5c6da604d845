"""The `appearance` features: colour, texture and shape, with no model to download.

Histograms are square-rooted, which makes the Euclidean distance between them Hellinger's.
"""

import math
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import cache
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbir.imaging.types import Pixels
from cbir.spaces.recipes import FeatureRecipe
from cbir.spaces.space import Download, Extractor, Features, FeatureSpace

Bins = NDArray[np.intp]

_BATCHES_WORTH_WORKERS = 10  # fewer are done before the workers have imported scikit-image
# These define the stored features, so they cannot change. They were chosen for accuracy of
# labelling on Corel-1k, Caltech-101 and COIL-20, against the time that each image takes.
_WORKING_SIZE = (120, 90)
_FINE_HSV = (24, 6, 6)
# Uniform patterns of eight neighbours, with a bin for all others: by direction, and regardless.
_PATTERNS = {"nri_uniform": 59, "uniform": 10}
_GREY_CONTRASTS = (10, 40)
_TINT_CONTRASTS = (1, 3, 6, 12, 23)


class AppearanceExtractor(Extractor):
    @property
    def recipe(self) -> FeatureRecipe:
        return FeatureRecipe({"colour": 324, "texture": 651, "shape": 180})

    def describe(self, images: Pixels) -> Features:
        return describe(images)

    def describe_all(self, batches: Iterable[Pixels], jobs: int | None) -> Generator[Features]:
        from cbir.util import processes

        batches = iter(batches)
        first = list(islice(batches, _BATCHES_WORTH_WORKERS))
        if len(first) < _BATCHES_WORTH_WORKERS or jobs == 1:
            yield from map(describe, chain(first, batches))
        else:
            with closing(processes.run_all(describe, chain(first, batches), jobs)) as results:
                yield from processes.trusted(results)


class AppearanceSpace(FeatureSpace):
    name = "appearance"
    standardised = True

    def load(self, model: str | None, precision: str | None, download: Download) -> Extractor:
        return AppearanceExtractor()


SPACE = AppearanceSpace()


def describe(images: Pixels) -> Features:
    """Return a row for each image: 324 numbers for colour, 651 for texture, 180 for shape."""
    rows = []
    for pixels in images:
        image = Image.fromarray(pixels)
        whole = image.size == (2 * _WORKING_SIZE[0], 2 * _WORKING_SIZE[1])
        image = image.reduce(2) if whole else image.resize(_WORKING_SIZE, Image.Resampling.BILINEAR)
        small, grey = image.reduce(2), np.asarray(image.convert("L"))
        histograms = [*_colour(small), *_texture(grey, small), _shape(grey)]
        rows.append(np.sqrt(np.concatenate(histograms)))
    return np.array(rows, np.float32)


def _sharing(bins: int, circular: bool) -> Features:
    """Return how each of twice as many fine bins is shared between its two nearest bins."""
    # Hue's bins are centred on red, which straddles zero.
    gaps = abs(
        (np.arange(2 * bins) + 0.5) / 2 - np.arange(bins)[:, None] - (0 if circular else 0.5)
    )
    shares = (1 - (np.minimum(gaps, bins - gaps) if circular else gaps)).clip(0)
    return np.asarray(shares / shares.sum(axis=0), np.float32)


@cache
def _hsv_sharing() -> Features:
    return np.kron(_sharing(12, True), np.kron(_sharing(3, False), _sharing(3, False)))


def _colour(image: Image.Image) -> list[Features]:
    """HSV histograms of the top, middle and bottom, which tell sky from ground.

    A pixel counts partly in neighbouring bins, so a slight tint makes only a slight difference.
    """
    hsv = np.asarray(image.convert("HSV")) * np.array(_FINE_HSV) // 255
    bins = np.ravel_multi_index(tuple(hsv.T), _FINE_HSV, mode="clip").T
    bands = (_shares(band, math.prod(_FINE_HSV)) for band in np.array_split(bins, 3))
    return [_hsv_sharing() @ band for band in bands]


def _texture(grey: Pixels, small: Image.Image) -> list[Features]:
    """Local binary patterns of brightness at two scales and in the middle, and of each tint."""
    brightness, *tints = map(np.asarray, small.convert("YCbCr").split())
    fine, count = _patterns(grey, "nri_uniform", _GREY_CONTRASTS)
    middle = fine[len(fine) // 4 : -len(fine) // 4, fine.shape[1] // 4 : -fine.shape[1] // 4]
    return [
        _shares(fine, count),
        _shares(middle, count),
        _shares(*_patterns(brightness, "nri_uniform", _GREY_CONTRASTS)),
        *(_shares(*_patterns(plane, "uniform", _TINT_CONTRASTS)) for plane in tints),
    ]


def _patterns(plane: Pixels, method: str, contrasts: tuple[int, ...]) -> tuple[Bins, int]:
    """Bin by pattern and by its strength: alone, it cannot tell noise in a sky from foliage."""
    from skimage.feature import local_binary_pattern

    codes = local_binary_pattern(plane, 8, 1, method)[1:-1, 1:-1].astype(int)
    wide = plane.astype(np.int16)
    contrast = abs(wide[1:-1, 2:] - wide[1:-1, :-2]) + abs(wide[2:, 1:-1] - wide[:-2, 1:-1])
    strength = sum(contrast >= threshold for threshold in contrasts)
    grades = len(contrasts) + 1
    return codes * grades + strength, _PATTERNS[method] * grades


def _shape(grey: Pixels) -> Features:
    """Histograms of oriented gradients, on a 5x4 grid."""
    from skimage.feature import hog

    cells: Features = hog(grey.astype(np.float32), 9, (22, 24), (4, 5), "L1")
    return cells


def _shares(bins: Bins, count: int) -> Features:
    return (np.bincount(bins.ravel(), minlength=count) / bins.size).astype(np.float32)
