"""Walk the segments of a JPEG file without decoding it."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

START, END = b"\xff\xd8\xff", b"\xff\xd9"
_START_OF_SCAN, _END_OF_IMAGE, _COMMENT = 0xDA, 0xD9, 0xFE
_RESTARTS, _APPLICATIONS = range(0xD0, 0xD8), range(0xE0, 0xF0)
_WITHOUT_LENGTH = (0x00, 0x01, 0xD8, *_RESTARTS)
_SEARCH_BYTES = 128 << 10  # large enough to hide NumPy's overhead, small enough for the cache
_MP_ENTRIES = 0xB002
_GAIN_MAP_MARKS = (b"hdr-gain-map", b"hdrgainmap", b"urn:iso:std:iso:ts:21496")


class Segment(NamedTuple):
    marker: int
    body: memoryview
    """What follows the marker and its length. A scan's body includes its entropy-coded data."""
    end: int

    @property
    def is_metadata(self) -> bool:
        return self.marker in _APPLICATIONS or self.marker == _COMMENT


def segments(data: bytes, start: int = 0) -> Iterator[Segment]:
    """Yield the segments of the image at `start`, up to its end marker or the end of `data`."""
    view = memoryview(data)
    while 0 <= (start := data.find(b"\xff", start)) < len(data) - 1:
        marker = data[start + 1]
        if marker == _END_OF_IMAGE:
            return
        if marker == 0xFF or marker in _WITHOUT_LENGTH:
            start += 1
            continue
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker == _START_OF_SCAN:
            end = _end_of_scan(data, end)
        yield Segment(marker, view[start + 4 : end], end)
        start = end


def _end_of_scan(data: bytes, start: int) -> int:
    """Find the next marker that is not a restart. NumPy is several times faster than `find`."""
    everything, end = np.frombuffer(data, np.uint8), len(data)
    for offset in range(start, len(data), _SEARCH_BYTES):
        block = everything[offset : offset + _SEARCH_BYTES + 1]
        marked = ((block[:-1] == 0xFF) & (block[1:] != 0)).nonzero()[0]
        markers = block[marked + 1]
        endings = marked[((markers & 0xF8) != _RESTARTS.start) & (markers != 0xFF)]
        if len(endings):
            end = offset + int(endings[0])
            break
    while data[end - 1 : end] == b"\xff":  # padding, or half of an end marker
        end -= 1
    return end


def coded_parts(data: bytes) -> Iterator[bytes | memoryview]:
    """Yield the tables and scans of every picture in the file, and none of its metadata."""
    image = list(segments(data))
    yield from _tables_and_scans(image)
    for is_preview in _further_images(data, image):
        # Editors often leave the index's offsets stale, so look for the image itself.
        start = data.find(START, image[-1].end)
        if start < 0 or not (image := list(segments(data, start))):
            return
        if not is_preview and not _is_gain_map(image):
            yield START
            yield from _tables_and_scans(image)


def _tables_and_scans(image: list[Segment]) -> Iterator[bytes | memoryview]:
    for segment in image:
        if not segment.is_metadata:
            yield bytes([segment.marker])
            yield segment.body


def _further_images(data: bytes, first: list[Segment]) -> list[bool]:
    """Say of each further image in a multi-picture file whether it is only a preview."""
    if not any(bytes(segment.body[:4]) == b"MPF\0" for segment in first):
        return []
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        entries = getattr(image, "mpinfo", {}).get(_MP_ENTRIES, [])
    return ["Thumbnail" in entry["Attribute"]["MPType"] for entry in entries[1:]]


def _is_gain_map(image: list[Segment]) -> bool:
    """A gain map is a display hint, which tools strip along with the metadata."""
    metadata = b"".join(segment.body for segment in image if segment.is_metadata).lower()
    return any(mark in metadata for mark in _GAIN_MAP_MARKS)
