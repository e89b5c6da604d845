"""Convert to sRGB from the colour space that a file embeds or names."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from cbir.imaging import cicp

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

Colour = bytes | cicp.ColourSpace | None
"""An ICC profile, a named space, or None if the file does not say."""

_ADOBE_RGB, _UNCALIBRATED, _ADOBE_RGB_INDEX = 2, 65535, "R03"  # EXIF's and DCF's marks
# Parsing EXIF takes a third as long as decoding a small JPEG, so first look for a mark's bytes:
# the index, or a whole ColorSpace entry in either byte order.
ADOBE_RGB_MARKS = (b"R03\0", b"\x01\xa0\3\0\1\0\0\0\2\0", b"\xa0\x01\0\3\0\0\0\1\0\2")


def colour_of(image: Image.Image) -> Colour:
    """Return the colour space of `image`. Its opener may have put one in `info["colour"]`."""
    for key in ("colour", "icc_profile"):
        colour = image.info.get(key)
        if colour and isinstance(colour, bytes | cicp.ColourSpace):
            return colour
    if codes := image.info.get("nclx_profile"):
        return cicp.from_codes(codes["color_primaries"], codes["transfer_characteristics"])
    if image.mode.startswith("RGB") and _marked_adobe_rgb(image):
        return cicp.ADOBE_RGB
    return None


def _marked_adobe_rgb(image: Image.Image) -> bool:
    try:
        data = image.info.get("exif", b"")
        if image.format != "TIFF" and not any(mark in data for mark in ADOBE_RGB_MARKS):
            return False
        exif = image.getexif()
        space = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace)
        if space == _UNCALIBRATED:
            index = exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)
            return bool(index == _ADOBE_RGB_INDEX)
        return bool(space == _ADOBE_RGB)
    except Exception:  # broken metadata must not cost a readable picture
        return False


def to_srgb(image: Image.Image, colour: Colour) -> Image.Image:
    """Return `image` as sRGB. Without a usable colour space, it is taken to be sRGB already."""
    if isinstance(colour, cicp.ColourSpace) and colour != cicp.SRGB:
        return Image.fromarray(cicp.convert(np.asarray(image.convert("RGB")), colour))
    transform = _transform(colour, image.mode) if isinstance(colour, bytes) else None
    if transform:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCmsTransform | None:
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    return None if mode == "RGB" and _changes_nothing(transform) else transform


def _changes_nothing(transform: ImageCmsTransform) -> bool:
    """Say whether a profile is sRGB under another name.

    Adding or stripping such a profile must not make a new picture.
    """
    steps = np.arange(0, 256, 17, dtype=np.uint8)
    cube = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(64, 64, 3)
    converted = np.asarray(transform.apply(Image.fromarray(cube)), dtype=int)
    return bool(np.abs(converted - cube).max() <= 1)
