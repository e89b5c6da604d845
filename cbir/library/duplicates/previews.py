"""A HEIC or RAW file's stored image is of its preview, which outlives damage to the rest."""

import numpy as np

from cbir.imaging import FROM_PREVIEWS
from cbir.imaging.heif import is_whole
from cbir.imaging.load import load_image, load_whole, opened
from cbir.imaging.types import Pixels, Size
from cbir.matching.align import resized
from cbir.matching.outline import LOOKS_ALIKE, outline
from cbir.store.files import File
from cbir.util.paths import as_path

_BLOCKS = 12  # each way
_MOST_GAP = 10  # levels between a block's means; compressing a thumbnail moves them by a few


def may_mislead(first: File, second: File, stored: Size) -> bool:
    """Whether the stored images of two different pictures may agree though the files do not."""
    if any(file.format == "HEIF" and not _has_every_part(file) for file in (first, second)):
        return True
    previews = []
    for file in (file for file in (first, second) if file.loader == FROM_PREVIEWS):
        preview, whole = (load(as_path(file.path), stored) for load in (load_image, load_whole))
        if not np.array_equal(preview, whole):
            if not _shows(preview, whole, file.format):
                return True
            previews.append(preview)
    # One preview over two contents: a file was damaged, or changed by what ignores previews.
    return len(previews) == 2 and np.array_equal(previews[0], previews[1])


def _has_every_part(file: File) -> bool:
    with opened(as_path(file.path)) as (stream, _):
        return is_whole(stream)


def _shows(preview: Pixels, whole: Pixels, kind: str) -> bool:
    if kind == "RAW":  # the camera has its own tones, and corrects its lens
        return bool(outline(preview) @ outline(whole) >= LOOKS_ALIKE)
    gaps = resized(preview.astype("f4") - whole, _BLOCKS, _BLOCKS)
    return bool(np.abs(gaps).max() <= _MOST_GAP)
