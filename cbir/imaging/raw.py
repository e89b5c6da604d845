"""Take the preview that the camera put in a RAW file, or develop its sensor data."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from cbir.imaging import jpeg
from cbir.imaging.chunks import read_at
from cbir.imaging.colour import ADOBE_RGB_MARKS, colour_of
from cbir.imaging.kinds import RAW_HINT, raw_supported
from cbir.imaging.limits import check_size
from cbir.imaging.orientation import orientation_of, turned, upright
from cbir.imaging.raw_extent import Extent, extent_of
from cbir.imaging.types import SampleObserver, Size

_SWAPS_SIDES = 4  # a bit of LibRaw's `flip`
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, for each `flip`
_SAME_SHAPE = 0.02  # a camera trims the sensor's margins by up to about half of this
_GREY = 3  # levels between the channels that compression leaves in a monochrome picture
_MOST_JPEGS = 64  # cameras embed a few; this bounds the time that a damaged file takes
_HEADER_BYTES = 256 << 10  # how far to look for a header; farther costs time at each false start
_JPEG_START = re.compile(re.escape(jpeg.START) + rb"[\xc0\xc2\xc4\xdb\xdd\xe0-\xef\xfe]")
_LOSSY_FRAMES = (0xC0, 0xC1, 0xC2)  # a lossless JPEG holds sensor data, not a preview
_CR3_TAGS = b"CMT1"


class _Preview(NamedTuple):
    size: Size
    decode: Callable[[], Image.Image]


def open_raw(stream: IO[bytes], observe: SampleObserver | None, enough: Size | None) -> Image.Image:
    if not raw_supported():
        raise ValueError(f"a camera RAW file; {RAW_HINT}")
    import rawpy

    extent = extent_of(stream)
    stream.seek(0)
    try:
        with rawpy.imread(_by_name(stream)) as raw:
            size = _upright_size(raw.sizes)  # developing at half size halves `sizes`
            check_size(*size)
            is_whole = extent is Extent.WHOLE
            if enough and is_whole and (preview := _faithful_preview(raw, stream, enough)):
                preview.info["full_size"] = size
                return preview
            # Half size needs no demosaicing. LibRaw turns the picture upright itself.
            srgb = raw.postprocess(half_size=True, use_camera_wb=True, gamma=(2.4, 12.92))
            if observe and not enough:  # else it is hashed as coded, with or without a preview
                observe(raw.raw_image)
    except rawpy.LibRawError as error:
        if extent is Extent.CUT_SHORT:
            raise ValueError("the RAW file is cut short") from error
        if preview := _largest_preview(stream):
            return preview
        raise ValueError("the RAW file is damaged, or from a camera that LibRaw lacks") from error
    image = Image.fromarray(srgb)
    image.info["full_size"] = size
    return image


def _by_name(stream: IO[bytes]) -> str | IO[bytes]:
    """LibRaw reads only what it needs of a named file, but rawpy gives it the name in UTF-8."""
    name = getattr(stream, "name", None)
    is_usable = isinstance(name, str) and os.fsencode(name) == name.encode(errors="replace")
    return str(name) if is_usable else stream


def _faithful_preview(raw: Any, stream: IO[bytes], enough: Size) -> Image.Image | None:
    """Return the upright preview, unless it is small, cropped, monochrome or not in sRGB."""
    sensor, orientation = raw.sizes, _ORIENTATIONS[raw.sizes.flip]
    needed = turned(enough, orientation)
    try:
        data = raw.extract_thumb().data
        is_jpeg = isinstance(data, bytes)
        image = Image.open(io.BytesIO(data), formats=["JPEG"]) if is_jpeg else Image.fromarray(data)
        stretch = image.width * sensor.height / (image.height * sensor.width)
        if abs(stretch - 1) > _SAME_SHAPE or min(np.subtract(image.size, needed)) < 0:
            return None
        image.draft(None, needed)
        image.load()
    except Exception:  # there is none, or it is damaged
        return None
    if image.mode != "RGB" or not _has_colour(image):
        return None
    header = read_at(stream, 0, _HEADER_BYTES)
    if colour_of(image) is None and any(mark in header for mark in ADOBE_RGB_MARKS):
        return None
    image.info = {"colour": colour_of(image)}  # its own orientation tag would turn it twice
    return upright(image.copy(), orientation)


def _has_colour(image: Image.Image) -> bool:
    samples = np.asarray(image.resize((32, 32), Image.Resampling.NEAREST))
    return bool(np.ptp(samples, axis=2).max() > _GREY)


def sensor_size(stream: IO[bytes]) -> Size | None:
    """Return the upright size in the header, or None if LibRaw does not know the file."""
    if not raw_supported():
        raise ValueError(f"a camera RAW file; {RAW_HINT}")
    import rawpy

    try:
        with rawpy.imread(stream) as raw:
            return _upright_size(raw.sizes)
    except rawpy.LibRawError:
        return None


def _upright_size(sizes: Any) -> Size:
    sideways = sizes.flip & _SWAPS_SIDES
    return Size(sizes.height, sizes.width) if sideways else Size(sizes.width, sizes.height)


def _largest_preview(stream: IO[bytes]) -> Image.Image | None:
    """Find the preview without LibRaw, which will not even open many files that it lacks."""
    from cbir.imaging import tiff

    data = read_at(stream, 0)
    previews, orientation = [], 1
    pieces: set[int] = set()
    tags_start = 0
    if data[4:8] == b"ftyp":  # a CR3, which keeps its TIFF tags in a box
        tags_start = data.find(_CR3_TAGS, 0, _HEADER_BYTES) + len(_CR3_TAGS)
    with suppress(Exception), tiff.first_page(io.BytesIO(data[tags_start:])) as first:
        orientation = int(first.tags.valueof("Orientation", 1))
        for page in tiff.all_pages(first):
            if len(page.dataoffsets) > 1:
                pieces.update(page.dataoffsets)  # each strip or tile may be a JPEG of its own
            if tiff.is_preview(page):
                size = Size(page.imagewidth, page.imagelength)
                previews.append(_Preview(size, partial(_decode_page, data, page.offset)))
    for start, size in _embedded_jpegs(data, pieces):
        previews.append(_Preview(size, partial(_decode_jpeg, data, start)))
    for preview in sorted(previews, key=lambda each: _area(each.size), reverse=True):
        with suppress(Exception):  # a damaged preview leaves the smaller ones
            check_size(*preview.size)
            image = preview.decode()
            if orientation_of(image) == 1:
                image.getexif()[ExifTags.Base.Orientation] = orientation
            return image
    return None


def _area(size: Size) -> int:
    return size.width * size.height


def _embedded_jpegs(data: bytes, skip: set[int]) -> Iterator[tuple[int, Size]]:
    starts = (match.start() for match in _JPEG_START.finditer(data) if match.start() not in skip)
    for start in islice(starts, _MOST_JPEGS):
        frame = jpeg.frame_header(data[start : start + _HEADER_BYTES])
        if frame and frame.marker in _LOSSY_FRAMES:
            yield start, Size(int.from_bytes(frame.body[3:5]), int.from_bytes(frame.body[1:3]))


def _decode_jpeg(data: bytes, start: int) -> Image.Image:
    image = Image.open(io.BytesIO(data[start:]), formats=["JPEG"])
    image.load()
    return image


def _decode_page(data: bytes, offset: int) -> Image.Image:
    from cbir.imaging import tiff

    with tiff.first_page(io.BytesIO(data)) as first:
        page = next(page for page in tiff.all_pages(first) if page.offset == offset)
        return Image.fromarray(tiff.read_samples(page))


def coded_parts(stream: IO[bytes]) -> Iterator[bytes | memoryview]:
    """Yield the sensor data of a file that LibRaw cannot decode, or else its largest JPEG."""
    from cbir.imaging import tiff

    with suppress(ValueError), tiff.first_page(stream) as first:
        pages = [page for page in tiff.all_pages(first) if tiff.is_sensor_data(page)]
        if pages:
            for page in pages:
                yield from tiff.coded_page(stream, page)
            return
    data = read_at(stream, 0)
    start, _ = max(_embedded_jpegs(data, set()), key=lambda found: _area(found[1]))
    yield from jpeg.coded_parts(data[start:])
