"""A picture's brightness as its file codes it: at full size, and with no colour management."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.imaging.formats import open_image
from cbir.imaging.load import blamed_on, opened
from cbir.imaging.orientation import orientation_of
from cbir.imaging.samples import eight_bit, load_samples
from cbir.imaging.types import Pixels


class Native(NamedTuple):
    brightness: Pixels
    """One plane, not yet turned upright."""
    orientation: int
    steps: NDArray[np.float32] | None
    """A JPEG's quantisation table, as 8 by 8."""


def load_native(path: str | os.PathLike[str]) -> Native:
    with opened(path) as (stream, name), blamed_on(name):
        image, kind = open_image(stream, os.path.splitext(name)[1])
        steps = None
        if kind == "JPEG" and image.mode in ("L", "RGB"):
            steps = np.reshape(vars(image)["quantization"][0], (8, 8)).astype("f4")
            image.draft("L", None)
        load_samples(image)
        return Native(np.asarray(eight_bit(image).convert("L")), orientation_of(image), steps)
