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
_LOSSLESS = {
    "compression": "jpeg",
    "compressionargs": {"lossless": True, "bitspersample": 16},
    "bitspersample": 16,
    "tile": (256, 256),
}
_BAYER: list[Any] = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]


def dng(
    scene: Image.Image,
    preview: Image.Image | None = None,
    orientation: int = 1,
    coded: bool = False,
) -> bytes:
    """Return a Bayer-mosaic DNG from a camera that sees linear sRGB.

    If `coded`, it is compressed as cameras do it: the sensor data without loss, the preview with.
    """
    pixels = np.asarray(scene)
    rows, columns = np.ogrid[: scene.height, : scene.width]
    linear = ((pixels[rows, columns, rows % 2 + columns % 2] / 255 + 0.055) / 1.055) ** 2.4
    tags: list[Any] = [*_CAMERA, (274, "H", 1, orientation)]
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        if preview:
            coding: Any = {"compression": "jpeg", "rowsperstrip": preview.height} if coded else {}
            first = np.asarray(preview)
            writer.write(first, subfiletype=1, subifds=1, extratags=tags, metadata=None, **coding)
        own, coding = _BAYER if preview else _BAYER + tags, _LOSSLESS if coded else {}
        mosaic = (linear * 65535).astype("u2")
        writer.write(mosaic, photometric="cfa", extratags=own, metadata=None, **coding)
    return file.getvalue()
