"""Recognise a format by content and open it with that format's decoder alone.

Pillow knows dozens of formats, and some of them (EPS, WMF) start outside programs.
A decoder is imported only when a file needs it, which keeps a one-off query quick.
"""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import IO, Any

from PIL import Image, ImageFile, UnidentifiedImageError

from cbir.imaging import cicp, jpeg
from cbir.imaging.chunks import png_chunks, read_at
from cbir.imaging.kinds import HEADER_BYTES, RAW_SUFFIXES, identify
from cbir.imaging.limits import check_size
from cbir.imaging.types import SampleObserver, Size

_JPEG_BLOCK_BYTES = 8 << 20  # libjpeg leaves its fast path near the end of each block

# Asked for a format that it has not loaded yet, Pillow loads all that it knows.
_PLUGINS = {
    "AVIF": "PIL.AvifImagePlugin",
    "TIFF": "PIL.TiffImagePlugin",
    "WEBP": "PIL.WebPImagePlugin",
}
_pillow_settings = threading.RLock()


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


def recognise(stream: IO[bytes], suffix: str) -> str:
    """Return the format of the file in `stream`, and leave the stream at its start."""
    header = read_at(stream, 0, HEADER_BYTES)
    stream.seek(0)
    if not header:
        raise ValueError("the file is empty")
    kind = identify(header)
    if kind in (None, "TIFF") and suffix.lower() in RAW_SUFFIXES:
        return "RAW"
    if kind == "TIFF":
        from cbir.imaging import tiff

        return "RAW" if tiff.has_sensor_data(stream) else kind
    if kind is None:
        raise ValueError("not a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF, HEIC, JPEG XL or RAW image")
    return kind


def open_image(
    stream: IO[bytes],
    suffix: str,
    observe: SampleObserver | None = None,
    enough: Size | None = None,
) -> tuple[Image.Image, str]:
    """Return the image in `stream`, not yet decoded where that can wait, and its format.

    Given an upright size that is `enough`, a HEIC or RAW file may give a faithful preview.
    """
    kind = recognise(stream, suffix)
    if kind == "RAW":
        from cbir.imaging.raw import open_raw

        return open_raw(stream, observe, enough), kind
    if kind == "JXL":
        from cbir.imaging.jxl import open_jxl

        return open_jxl(stream, observe), kind
    image = open_header(stream, kind)
    if image is None:
        from cbir.imaging import tiff

        image = tiff.open_unusual(stream)
    elif kind == "JPEG":
        image = _prepare_jpeg(image, stream)
    elif kind == "WEBP" and not getattr(image, "is_animated", False):
        image = _decode_webp(stream, image.info)
    elif kind == "HEIF" and enough:
        from cbir.imaging.heif import is_whole

        # pillow-heif takes a thumbnail only if its shape, turn, crop and colour are the picture's.
        image.info["full_size"] = image.size
        if is_whole(stream):
            image.draft(None, enough)
    elif kind == "AVIF":
        from cbir.imaging.heif import crop_box

        box = crop_box(stream, Size(*image.size))
        if box:
            image = image.crop(box)  # libavif leaves this to its caller, and so does Pillow
    return image, kind


def open_header(stream: IO[bytes], kind: str) -> Image.Image | None:
    """Open a file with Pillow, decoding nothing. Return None for a TIFF that is beyond it."""
    try:
        image = _open_as(stream, kind)
    except UnidentifiedImageError, SyntaxError:  # the second is how a plugin refuses a header
        if kind == "TIFF":
            return None
        image = _open_damaged(stream, kind)
    check_size(*image.size)
    if kind == "TIFF":
        from cbir.imaging import tiff

        return None if tiff.pillow_misreads(image) else image
    if kind == "AVIF" and "icc_profile" not in image.info:
        from cbir.imaging.heif import named_colour

        image.info["colour"] = named_colour(stream)
    elif kind == "PNG" and (colour := _named_png_colour(stream)):
        # A profile beside the codes says the same, except that it can only approximate HDR.
        profile = image.info.get("icc_profile")
        image.info["colour"] = profile if profile and not colour.is_hdr else colour
    return image


def _open_as(stream: IO[bytes], kind: str) -> Image.Image:
    if kind == "JPEG":
        from PIL.JpegImagePlugin import JpegImageFile

        return JpegImageFile(stream)  # `Image.open` would first load four other plugins
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.register_heif_opener()
    elif kind in _PLUGINS:
        import_module(_PLUGINS[kind])
    return Image.open(stream, formats=[kind])


def _named_png_colour(stream: IO[bytes]) -> cicp.ColourSpace | None:
    for chunk in png_chunks(stream):
        if chunk.name == b"IDAT":
            break
        if chunk.name == b"cICP" and chunk.end - chunk.start == 4:
            return cicp.from_codes(*chunk.read(stream)[:2])
    return None


def _prepare_jpeg(image: Image.Image, stream: IO[bytes]) -> Image.Image:
    if mended := jpeg.with_missing_end(stream):
        image = Image.open(io.BytesIO(mended), formats=["JPEG"])
        image.info["known_whole"] = True
    if isinstance(image, ImageFile.ImageFile):
        image.decodermaxblock = _JPEG_BLOCK_BYTES
    return image


def _decode_webp(stream: IO[bytes], metadata: dict[Any, Any]) -> Image.Image:
    """Decode a still WebP without Pillow, which would hold four copies of the frame."""
    import imagecodecs

    stream.seek(0)
    image = Image.fromarray(imagecodecs.webp_decode(stream.read()))
    image.info = metadata
    return image


def _open_damaged(stream: IO[bytes], kind: str) -> Image.Image:
    if kind == "PNG":
        # Pillow gives up at any damaged chunk, unless it is lenient; that spares only metadata.
        ImageFile.LOAD_TRUNCATED_IMAGES = True
        try:
            with suppress(UnidentifiedImageError):
                return Image.open(stream, formats=[kind])
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES = False
    raise ValueError(f"the {kind} header is damaged or cut short")
