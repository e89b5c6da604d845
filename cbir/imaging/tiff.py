"""Read what Pillow cannot of a TIFF file: unusual samples, their full depth, and every page."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT

from cbir.imaging.chunks import Chunk, read_at
from cbir.imaging.limits import check_size
from cbir.imaging.samples import BAND_PIXELS, strips, to_bytes, unpremultiply

_COLOUR_CHANNELS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)

# Both log what they get over or raise anyway. With no handler, that would reach the terminal.
for _name in ("tifffile", "PIL.TiffImagePlugin"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


@contextmanager
def first_page(stream: IO[bytes]) -> Iterator[tifffile.TiffPage]:
    try:
        # Without a name, tifffile takes the stream's, and fails if that is bytes or a number.
        with tifffile.TiffFile(stream, name="image", offset=0) as tiff:
            if not tiff.pages:
                raise ValueError("the TIFF header is damaged or cut short")
            yield tiff.pages.first
    finally:
        stream.seek(0)


def has_sensor_data(stream: IO[bytes]) -> bool:
    """Say whether a TIFF is really a RAW file, whatever it is named."""
    try:
        with first_page(stream) as first:
            models = (page.aspage().photometric for page in first.pages or ())
            return first.is_dng or PHOTOMETRIC.CFA in models
    except ValueError, IndexError:
        return False  # the decoder will say what is wrong


def all_pages(first: tifffile.TiffPage) -> Iterator[tifffile.TiffPage]:
    """Yield each page of the file, followed by the pages that hang from it."""
    for page in first.parent.pages:
        yield page.aspage()
        yield from (child.aspage() for child in page.aspage().pages or ())


def is_sensor_data(page: tifffile.TiffPage) -> bool:
    return page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)


def is_preview(page: tifffile.TiffPage) -> bool:
    return page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and page.bitspersample == 8


def pillow_misreads(image: Image.Image) -> bool:
    """Say whether Pillow, having opened a TIFF, would garble its samples or fail on them."""
    tags, names = vars(image)["tag_v2"], ExifTags.Base
    model = tags.get(names.PhotometricInterpretation)
    if model not in _COLOUR_CHANNELS:
        return False
    bits, extras = max(tags.get(names.BitsPerSample, (1,))), tags.get(names.ExtraSamples, ())
    compressed = tags.get(names.Compression, 1) != 1
    signed = SAMPLEFORMAT.INT in tags.get(names.SampleFormat, ())
    if bits > 8 and model == PHOTOMETRIC.MINISWHITE:  # it does not invert them
        return True
    if bits == 16 and signed:  # it widens them, which hides their range
        return True
    if bits > 16 and compressed and tags.prefix == b"MM":  # it swaps their bytes twice
        return True
    if tags.get(names.PlanarConfiguration, 1) == 1:
        return False
    if not compressed:  # it takes each plane for plain bytes
        rgba = model == PHOTOMETRIC.RGB and extras == (EXTRASAMPLE.UNASSALPHA,)
        return bits not in (1, 8) or model == PHOTOMETRIC.MINISWHITE or bool(extras and not rgba)
    if any(extra in _ALPHAS for extra in extras):
        return model != PHOTOMETRIC.RGB or len(extras) > 1
    return bits > 16 and bool(extras)


def open_unusual(stream: IO[bytes]) -> Image.Image:
    """Open the TIFFs that Pillow has no mode for, such as floating-point RGB, or misreads."""
    with first_page(stream) as page:
        check_size(page.imagewidth, page.imagelength)
        image = _as_image(page)
        image.info["icc_profile"] = page.iccprofile
        image.getexif()[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)
    return image


def _as_image(page: tifffile.TiffPage) -> Image.Image:
    colours = _COLOUR_CHANNELS.get(page.photometric)
    if colours is None or page.samplesperpixel < colours:
        raise ValueError("the TIFF has a colour model that cannot be read")
    extras: tuple[int, ...] = page.extrasamples
    if not extras:  # many writers declare neither their alpha nor their RGB
        if page.photometric == PHOTOMETRIC.MINISBLACK and page.samplesperpixel in (3, 4):
            colours = 3
        if page.samplesperpixel == colours + 1:
            extras = (EXTRASAMPLE.UNASSALPHA,)
    alpha = next((number for number, extra in enumerate(extras) if extra in _ALPHAS), None)
    samples = read_samples(page)
    if alpha is not None and alpha > 0:  # bring it next to the colours
        samples[..., colours] = samples[..., colours + alpha]
    channels = colours if alpha is None else colours + 1
    pixels = to_bytes(samples[..., :channels], page.bitspersample)
    del samples
    if alpha is not None and extras[alpha] == EXTRASAMPLE.ASSOCALPHA:
        unpremultiply(pixels)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = 255 - pixels[..., 0]
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return _as_cmyk(pixels)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _as_cmyk(pixels: NDArray[np.uint8]) -> Image.Image:
    """Return a CMYK image. Pillow has no alpha for it, so inks are thinned where it is clear."""
    inks = np.ascontiguousarray(pixels[..., :4])
    if pixels.shape[2] > 4:
        for rows in strips(inks):
            inks[rows] = (inks[rows] * (pixels[rows, :, 4:] / np.float32(255))).round()
    return Image.frombytes("CMYK", (inks.shape[1], inks.shape[0]), inks.data)


def read_samples(page: tifffile.TiffPage) -> NDArray[Any]:
    """Return the samples of `page`, shaped (height, width, channels) however they are stored."""
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)


def sample_bands(stream: IO[bytes], page: tifffile.TiffPage) -> Iterator[NDArray[Any]]:
    """Yield what `read_samples` returns, a few rows at a time where the layout allows it."""
    planes, _, height, width, channels = page.shaped
    if planes > 1 or page.is_tiled or page.dtype is None:
        yield read_samples(page)
    elif page.is_contiguous and page.predictor == 1 and page.fillorder == 1:
        dtype = page.dtype.newbyteorder(page.parent.byteorder)
        row_bytes, rows = width * channels * dtype.itemsize, max(1, BAND_PIXELS // width)
        for top in range(0, height, rows):
            start, count = page.dataoffsets[0] + top * row_bytes, min(rows, height - top)
            data = read_at(stream, start, count * row_bytes)
            yield np.frombuffer(data, dtype).reshape(count, width, channels)
    else:
        for strip, _, shape in page.segments(maxworkers=1, buffersize=BAND_PIXELS):
            yield np.zeros(shape[1:], page.dtype) if strip is None else strip[0]


def interpretation(page: tifffile.TiffPage) -> bytes:
    """Return the tags that say what the samples of `page` mean."""
    numbers = (page.photometric, page.sampleformat, *page.extrasamples)
    palette = b"" if page.colormap is None else page.colormap.astype("<u2").tobytes()
    return repr((page.shaped[1:3], page.bitspersample, *map(int, numbers))).encode() + palette


def later_pages(stream: IO[bytes], first: tifffile.TiffPage) -> Iterator[bytes]:
    """Yield the coded data of the other pages, leaving out thumbnails of a full-size first."""
    for page in islice(all_pages(first), 1, None):
        if first.is_reduced or not page.is_reduced:
            yield from coded_page(stream, page)


def coded_page(stream: IO[bytes], page: tifffile.TiffPage) -> Iterator[bytes]:
    coding = (page.compression, page.predictor, page.fillorder, *page.shaped, *page.chunks)
    yield interpretation(page)
    yield repr((page.parent.byteorder, *map(int, coding))).encode()
    yield page.jpegtables or b""
    for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
        yield from Chunk(b"strip", start, start + length).blocks(stream)
