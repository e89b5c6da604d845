"""Read what Pillow cannot of a TIFF file: unusual samples, their full depth, and every page."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from cbir.imaging.chunks import Chunk, read_at
from cbir.imaging.samples import BAND_PIXELS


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
    """Tell a RAW file that has lost its name from a plain TIFF."""
    try:
        with first_page(stream) as first:
            models = (page.aspage().photometric for page in first.pages or ())
            return first.is_dng or tifffile.PHOTOMETRIC.CFA in models
    except (ValueError, IndexError):
        return False  # the decoder will say what is wrong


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
    chain = first.parent.pages
    for page in (*(first.pages or ()), *chain[1:]):
        if first.is_reduced or not page.aspage().is_reduced:
            yield from _coded_page(stream, page.aspage())


def _coded_page(stream: IO[bytes], page: tifffile.TiffPage) -> Iterator[bytes]:
    coding = (page.compression, page.predictor, page.fillorder, *page.shaped, *page.chunks)
    yield interpretation(page)
    yield repr((page.parent.byteorder, *map(int, coding))).encode()
    yield page.jpegtables or b""
    for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
        yield from Chunk(b"strip", start, start + length).blocks(stream)
