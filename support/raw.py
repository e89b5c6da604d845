"""Make RAW files."""

import io
from typing import Any

import numpy as np
import tifffile
from PIL import Image

_FROM_XYZ = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
_CAMERA: list[Any] = [
    (50706, "B", 4, (1, 4, 0, 0)),
    (50721, "2i", 9, [part for value in _FROM_XYZ for part in (value, 10000)]),
    (50728, "2I", 3, (1, 1) * 3),
]
_BAYER: list[Any] = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]


def dng(
    scene: Image.Image, preview: Image.Image | None = None, orientation: int = 1, **coding: Any
) -> bytes:
    """Return a Bayer-mosaic DNG from a camera that sees linear sRGB. `coding` is the preview's."""
    pixels = np.asarray(scene)
    rows, columns = np.ogrid[: scene.height, : scene.width]
    linear = ((pixels[rows, columns, rows % 2 + columns % 2] / 255 + 0.055) / 1.055) ** 2.4
    tags: list[Any] = [*_CAMERA, (274, "H", 1, orientation)]
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        if preview:
            first = np.asarray(preview)
            writer.write(first, subfiletype=1, subifds=1, extratags=tags, metadata=None, **coding)
        own = _BAYER if preview else _BAYER + tags
        writer.write((linear * 65535).astype("u2"), photometric="cfa", extratags=own, metadata=None)
    return file.getvalue()
