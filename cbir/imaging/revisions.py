"""Tell from a header whether loader 1 stored the pixels that today's loader would.

Loader 2 gives other pixels for light artwork on transparency, unusual TIFFs, wide samples with
outliers, cropped AVIFs, and colour that is named without a profile. It also reads more files,
but loader 1 stored nothing for those.
"""

import io
import os
from functools import partial
from typing import IO

from PIL import ExifTags, Image

from cbir.imaging import cicp, heif, raw
from cbir.imaging.chunks import png_chunks, read_at
from cbir.imaging.colour import colour_of
from cbir.imaging.formats import open_header, recognise
from cbir.imaging.load import blamed_on
from cbir.imaging.orientation import orientation_of, turned
from cbir.imaging.types import Size

_NO_PIXELS = b"\0\0\0\0IDAT"


def size_if_unchanged(stream: IO[bytes], name: str) -> Size | None:
    """Return the upright size of a file that loader 1 read as we do, or None to decode it again.

    Raises `ImageError` if the header cannot be read.
    """
    with blamed_on(name):
        kind = recognise(stream, os.path.splitext(name)[1])
        if kind == "RAW":
            return raw.sensor_size(stream)
        if kind == "JXL":
            return None
        image = _png_header(stream) if kind == "PNG" else open_header(stream, kind)
        if image is None:
            from cbir.imaging import tiff

            with tiff.first_page(stream):  # raises if the file is damaged, not just unusual
                return None
        if _may_differ(image, kind, stream):
            return None
        if kind == "TIFF":  # Pillow's `size` heeds the orientation tag, but not one in XMP
            tags = image.getexif()
            stored = Size(tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength])
            return turned(stored, orientation_of(image))
        return turned(Size(*image.size), orientation_of(image))


def _may_differ(image: Image.Image, kind: str, stream: IO[bytes]) -> bool:
    colour = colour_of(image)
    names_other_colour = isinstance(colour, cicp.ColourSpace) and colour != cicp.SRGB
    if image.has_transparency_data or names_other_colour:
        return True
    if kind == "AVIF":
        return heif.crop_box(stream, Size(*image.size)) is not None
    if kind == "TIFF":
        tags = vars(image)["tag_v2"]
        # Under Pillow 12, loader 1 took the extra channels of grey for alpha or colour.
        has_extras = bool(tags.get(ExifTags.Base.ExtraSamples))
        return image.mode in ("I", "F") or (len(image.getbands()) == 1 and has_extras)
    return False


def _png_header(stream: IO[bytes]) -> Image.Image | None:
    """Gather the chunks that follow the pixels too, which Pillow reaches only by decoding."""
    parts, past_pixels = [read_at(stream, 0, 8)], False
    for chunk in png_chunks(stream):
        if chunk.name == b"IDAT":
            past_pixels = True
        elif chunk.name == b"fcTL" and past_pixels:
            break  # Pillow stops at the next frame
        else:
            parts.append(chunk._replace(start=chunk.start - 8, end=chunk.end + 4).read(stream))
    image = open_header(io.BytesIO(b"".join(parts) + _NO_PIXELS), "PNG")
    if image:  # PNG's own `getexif` would decode the pixels first
        vars(image)["getexif"] = partial(Image.Image.getexif, image)
    return image
