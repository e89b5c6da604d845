"""Tell from a RAW file's header whether all of it is there. Its preview comes first, and cannot."""

import struct
from contextlib import suppress
from enum import Enum, auto
from typing import IO

from cbir.imaging.chunks import Chunk, boxes, read_at, whole_file

_TAIL = 4096  # bytes; a file that was allocated and never finished ends in more zeros than this
_RAF_SENSOR_DATA = 100  # where the header has its start and length


class Extent(Enum):
    WHOLE = auto()
    CUT_SHORT = auto()
    UNSURE = auto()
    """Its layout is unknown or its end is blank, so only decoding can tell."""


def extent_of(stream: IO[bytes]) -> Extent:
    size, end = whole_file(stream).end, 0
    with suppress(Exception):  # a damaged header raises every kind
        end = _stated_end(stream, size)
    if end > size:
        return Extent.CUT_SHORT
    is_written = end >= _TAIL and any(read_at(stream, end - _TAIL, _TAIL))
    return Extent.WHOLE if is_written else Extent.UNSURE


def _stated_end(stream: IO[bytes], size: int) -> int:
    from cbir.imaging import tiff

    header = read_at(stream, 0, _RAF_SENSOR_DATA + 8)
    if header.startswith(b"FUJIFILM"):
        return int(sum(struct.unpack_from(">II", header, _RAF_SENSOR_DATA)))
    if header[4:8] == b"ftyp":  # a CR3
        unbounded = Chunk(b"file", 0, size + 1)
        return next(box.end for box in boxes(stream, unbounded) if box.name == b"mdat")
    with tiff.first_page(stream) as first:
        if (last_header := max(first.subifds or [0])) >= size:
            return int(last_header) + 1
        pages = list(tiff.all_pages(first))
        pieces = (zip(page.dataoffsets, page.databytecounts, strict=True) for page in pages)
        end = max(start + length for each in pieces for start, length in each)
    # Where the sensor data is hidden in the maker's own tags, these were only its previews.
    return int(end) if 2 * end > size else 0
