"""JPEGs for people to look at."""

import io
import os

from PIL import Image

from cbir.imaging.load import opened, render
from cbir.imaging.types import Pixels, Size

_QUALITY = 88  # higher shows fewer artefacts, and makes pages heavier
_SMALLEST_SIDE = 240  # a tiny picture is enlarged to this, and no further


def preview(image: str | os.PathLike[str] | bytes, side: int) -> bytes:
    """Return any readable image as an upright sRGB JPEG of at most `side` pixels each way."""
    with opened(image) as (stream, name):
        # Its proportions are known only once it is decoded, so stretch it and then undo that.
        rendered = render(stream, name, Size(side, side))
    longest = max(*rendered.size, _SMALLEST_SIDE)
    return as_jpeg(rendered.pixels, rendered.size, min(side, longest))


def as_jpeg(pixels: Pixels, proportions: Size, side: int) -> bytes:
    """Return stretched `pixels` as a JPEG in these `proportions`, with this longer `side`."""
    data = io.BytesIO()
    Image.fromarray(pixels).resize(proportions.within(side)).save(data, "JPEG", quality=_QUALITY)
    return data.getvalue()
