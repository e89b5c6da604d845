"""A file becomes upright sRGB pixels of one fixed size."""

from cbir.imaging.load import FULL_SIZE, LOADER_VERSION, Decoded, ImageLike, decode, load_image
from cbir.imaging.types import Pixels, Size

__all__ = [
    "FULL_SIZE",
    "LOADER_VERSION",
    "Decoded",
    "ImageLike",
    "Pixels",
    "Size",
    "decode",
    "load_image",
]
