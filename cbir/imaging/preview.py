"""JPEGs for people to look at."""

import io
import os

from PIL import Image

from cbir.imaging.load import opened, render
from cbir.imaging.types import Pixels, Size


def preview(image: str | os.PathLike[str] | bytes, side: int) -> bytes:
    """Return any readable image as an upright sRGB JPEG of at most `side` pixels each way."""
    with opened(image) as (stream, name):
        # Its proportions are known only once it is decoded, so stretch it and then undo that.
        rendered = render(stream, name, Size(side, side))
    return as_jpeg(rendered.pixels, rendered.size, min(side, max(*rendered.size, 240)))


def as_jpeg(pixels: Pixels, proportions: Size, side: int) -> bytes:
    width, height = (max(1, round(length * side / max(proportions))) for length in proportions)
    Image.fromarray(pixels).resize((width, height)).save(data := io.BytesIO(), "JPEG", quality=88)
    return data.getvalue()
