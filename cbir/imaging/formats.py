"""Recognise a format by content and open it with that format's decoder alone.

Pillow knows dozens of formats, and some of them (EPS, WMF) start outside programs.
"""

import importlib.util
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from cbir.imaging.samples import to_bytes
from cbir.imaging.types import SampleObserver

MAX_PIXELS = 500_000_000
HEADER_BYTES = 64
_JPEG_BLOCK_BYTES = 8 << 20  # libjpeg leaves its fast path near the end of each block
RAW_HINT = "install the raw extra: pip install '.[raw]' in the cbir checkout"

# Most RAW formats start like any TIFF, so a walk knows them by name.
RAW_SUFFIXES = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc",
    ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2",
    ".srf", ".srw", ".x3f",
})  # fmt: skip
IMAGE_SUFFIXES = frozenset({
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo",
    ".png", ".tif", ".tiff", ".webp",
})  # fmt: skip

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WEBP": rb"RIFF.{4}WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "RAW": rb"II\*\0.{4}CR\x02|.{4}ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|IIU\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb".{4}ftyp(?:avi[fs]|m[is]f1(?:.{4})*?avi[fs])",
    "HEIF": rb".{4}ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
}
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), pattern) for name, pattern in _SIGNATURES.items()),
    re.DOTALL,
)
_pillow_settings = threading.RLock()


def identify(header: bytes) -> str | None:
    """Return the format of a file that starts with `header`, if it is one that we read."""
    match = _SIGNATURE.match(header)
    return match.lastgroup if match else None


def raw_supported() -> bool:
    return importlib.util.find_spec("rawpy") is not None


@contextmanager
def strict_pillow() -> Iterator[None]:
    """Borrow Pillow's process-wide settings, which the host program may have changed.

    Our own pixel limit replaces Pillow's, which is below what a phone takes.
    """
    with _pillow_settings, warnings.catch_warnings(action="ignore"):
        saved = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = None, False
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = saved


def open_image(
    stream: IO[bytes], suffix: str, observe: SampleObserver | None = None
) -> tuple[Image.Image, str]:
    """Return the image in `stream`, not yet decoded where that can wait, and its format."""
    header = stream.read(HEADER_BYTES)
    stream.seek(0)
    if not header:
        raise ValueError("the file is empty")
    kind = identify(header)
    named_raw = kind in (None, "TIFF") and suffix.lower() in RAW_SUFFIXES
    if kind == "RAW" or named_raw or (kind == "TIFF" and _has_sensor_data(stream)):
        return _develop_raw(stream, observe), "RAW"
    if kind is None:
        raise ValueError("not a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF, HEIC or RAW image")
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.register_heif_opener()
    try:
        image: Image.Image = Image.open(stream, formats=[kind])
    except UnidentifiedImageError:
        image = _open_stubborn(stream, kind)
    _check_size(*image.size)
    if kind == "JPEG" and isinstance(image, ImageFile.ImageFile):
        image.decodermaxblock = _JPEG_BLOCK_BYTES
    elif kind == "WEBP" and not getattr(image, "is_animated", False):
        image = _decode_webp(stream, image.info)
    return image, kind


def _decode_webp(stream: IO[bytes], metadata: dict[Any, Any]) -> Image.Image:
    """Pillow treats each WebP as an animation, and holds four copies of the frame."""
    import imagecodecs

    stream.seek(0)
    image = Image.fromarray(imagecodecs.webp_decode(stream.read()))
    image.info = metadata
    return image


def _open_stubborn(stream: IO[bytes], kind: str) -> Image.Image:
    stream.seek(0)
    if kind == "TIFF":
        return _open_deep_tiff(stream)
    if kind == "PNG":
        # Pillow gives up at any damaged chunk, unless it is lenient; that spares only metadata.
        ImageFile.LOAD_TRUNCATED_IMAGES = True
        try:
            with suppress(UnidentifiedImageError):
                return Image.open(stream, formats=[kind])
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES = False
    raise ValueError(f"the {kind} header is damaged or cut short")


def _has_sensor_data(stream: IO[bytes]) -> bool:
    from cbir.imaging import tiff

    return tiff.has_sensor_data(stream)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        limit = MAX_PIXELS // 1_000_000
        raise ValueError(f"{width}x{height} pixels is over the limit of {limit} megapixels")


def _develop_raw(stream: IO[bytes], observe: SampleObserver | None) -> Image.Image:
    if not raw_supported():
        raise ValueError(f"a camera RAW file; {RAW_HINT}")
    import rawpy

    try:
        with rawpy.imread(stream) as raw:
            _check_size(raw.sizes.width, raw.sizes.height)
            sides = raw.sizes.width, raw.sizes.height  # developing halves these
            if observe:
                observe(raw.raw_image)
            # Half size needs no demosaicing. LibRaw turns the picture upright itself.
            srgb = raw.postprocess(half_size=True, use_camera_wb=True, gamma=(2.4, 12.92))
    except rawpy.LibRawError as error:
        raise ValueError("the RAW file is damaged, or from a camera that LibRaw lacks") from error
    image = Image.fromarray(srgb)
    image.info["sensor_size"] = sorted(sides, reverse=image.width > image.height)
    return image


def _open_deep_tiff(stream: IO[bytes]) -> Image.Image:
    """Open the TIFFs that Pillow has no mode for, such as floating-point RGB."""
    import tifffile

    from cbir.imaging import tiff

    with tiff.first_page(stream) as page:
        _check_size(page.imagewidth, page.imagelength)
        if page.photometric not in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.MINISBLACK):
            raise ValueError("the TIFF has a colour model that cannot be read")
        samples = page.asarray()
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        image = Image.fromarray(to_bytes(samples, page.bitspersample))
        image.info["icc_profile"] = page.iccprofile
        image.getexif()[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)
    return image
