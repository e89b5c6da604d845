"""Read a JPEG file's segments, and judge whether its picture is all there."""

import io
import re
from collections.abc import Iterator
from itertools import product
from typing import IO, NamedTuple

import numpy as np
from blake3 import blake3
from PIL import Image

from cbir.imaging.chunks import read_at, whole_file
from cbir.imaging.samples import bands

START, END = b"\xff\xd8\xff", b"\xff\xd9"
_START_OF_SCAN, _END_OF_IMAGE, _RESTARTS = 0xDA, 0xD9, range(0xD0, 0xD8)
_METADATA = frozenset({*range(0xE0, 0xF0), 0xFE})  # APPn and COM
_WITHOUT_LENGTH = frozenset({0x00, 0x01, 0xD8, 0xFF, *_RESTARTS})
_SEARCH_BYTES = 128 << 10  # large enough to hide NumPy's overhead, small enough for the cache
_SCAN_ENDING = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_GREY = (128, (128,) * 3, (128,) * 4)
_UNWRITTEN = bytes(64)  # how a file ends whose space was reserved, but never filled
# Data for a decoder that has not finished, even if it is waiting for a restart marker.
_FILLER = b"".join(bytes(range(91, 255)) + bytes([0xFF, marker]) for marker in _RESTARTS) * 2
_STANDARD_TABLE_SUM = 3688  # of the luminance table in Annex K of the JPEG standard
_APP2, _MP_ENTRIES = 0xE2, 0xB002
_GAIN_MAP_MARKS = (b"hdr-gain-map", b"hdrgainmap", b"urn:iso:std:iso:ts:21496")


class Segment(NamedTuple):
    marker: int
    body: memoryview
    """What follows the marker and its length. A scan's body includes its entropy-coded data."""
    end: int


def segments(data: bytes, start: int = 0) -> Iterator[Segment]:
    """Yield the segments of the image at `start`, up to its end marker or the end of `data`."""
    view = memoryview(data)
    while True:
        start = data.find(b"\xff", start)
        if start < 0 or start == len(data) - 1:
            return
        marker = data[start + 1]
        if marker == _END_OF_IMAGE:
            return
        if marker in _WITHOUT_LENGTH:
            start += 1
            continue
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker == _START_OF_SCAN:
            end = _end_of_scan(data, end)
        yield Segment(marker, view[start + 4 : end], end)
        start = end


def _end_of_scan(data: bytes, start: int) -> int:
    """Find the next marker that is not a restart."""
    if len(data) > _SEARCH_BYTES:
        start = _skip_coded_data(data, start)
    marker = _SCAN_ENDING.search(data, start)
    end = marker.start() if marker else len(data)
    while data[end - 1] == 0xFF:  # padding, or half of an end marker
        end -= 1
    return end


def _skip_coded_data(data: bytes, start: int) -> int:
    """Go to the first possible end of a long scan, several times faster than a regex does."""
    everything = np.frombuffer(data, np.uint8)
    for offset in range(start, len(data), _SEARCH_BYTES):
        block = everything[offset : offset + _SEARCH_BYTES + 1]
        marked = ((block[:-1] == 0xFF) & (block[1:] != 0)).nonzero()[0]
        endings = marked[(block[marked + 1] & 0xF8) != _RESTARTS.start]
        if len(endings):
            return offset + int(endings[0])
    return len(data)


def metadata_starts(stream: IO[bytes], mark: bytes) -> Iterator[int]:
    """Yield where the data starts in each segment that opens with `mark`, reading little else."""
    start = 2
    while len(head := read_at(stream, start, 4 + len(mark))) > 4 and head[0] == 0xFF:
        if head[1] == _START_OF_SCAN:
            return
        if head[1] in _METADATA and head[4:] == mark:
            yield start + len(head)
        start += 1 if head[1] == 0xFF else 2 + int.from_bytes(head[2:4])


def frame_header(data: bytes) -> Segment | None:
    return next((segment for segment in segments(data) if segment.marker in _FRAMES), None)


def with_missing_end(stream: IO[bytes]) -> bytes | None:
    """Return the file with an end marker added, if that is all it lacks."""
    if read_at(stream, whole_file(stream).end - len(END)) == END:
        return None
    data = read_at(stream, 0)
    image = list(segments(data))
    if not image or data[image[-1].end :].strip(b"\xff"):
        return None
    is_padded = data.endswith(_UNWRITTEN)
    data = data[: image[-1].end].rstrip(b"\0") if is_padded else data[: image[-1].end]
    # libjpeg makes up what is missing. If nothing is, then more data changes nothing.
    if _has_every_scan(image) and _pixel_hash(data + END) == _pixel_hash(data + _FILLER + END):
        return data + END
    if is_padded:  # libjpeg would decode the zeros as if they were the rest of the picture
        raise ValueError("its end is blank, as after an interrupted copy")
    return None


def _has_every_scan(image: list[Segment]) -> bool:
    """Say whether the scans reach the last bit of all 64 coefficients of each component."""
    components = 0
    finished: set[tuple[int, int]] = set()
    for marker, body, _ in image:
        if marker in _FRAMES:
            components = body[5]
        elif marker == _START_OF_SCAN and body and len(body) > 3 + 2 * body[0]:
            end = 1 + 2 * body[0]
            selectors, (first, last, bits) = body[1:end:2], body[end : end + 3]
            if bits % 16 == 0:  # the scan goes down to the lowest bit
                finished.update(product(selectors, range(first, last + 1)))
    return len(finished) == 64 * components


def _pixel_hash(data: bytes) -> bytes:
    hasher = blake3()
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        for band in bands(image):
            hasher.update(band.tobytes())
    return hasher.digest()


def ends_early(image: Image.Image, stream: IO[bytes]) -> bool:
    """Spot a cut JPEG that a recovery tool has closed: libjpeg quietly paints the rest grey."""
    if image.info.get("known_whole") or image.getpixel((-1, -1)) not in _GREY:
        return False
    # The grey is the picture's own if giving the decoder more data changes nothing.
    body, end, rest = read_at(stream, 0).rpartition(END)
    with Image.open(io.BytesIO(body + bytes(4096) + end + rest), formats=["JPEG"]) as fed:
        fed.draft(None, (max(1, image.width - 1), max(1, image.height - 1)))
        return fed.size == image.size and fed.tobytes() != image.tobytes()


def quality(image: Image.Image) -> int | None:
    """Invert libjpeg's scaling of the standard table, giving a quality from 1 to 100."""
    table = getattr(image, "quantization", {}).get(0)
    if not table:
        return None
    percent = 100 * sum(table) / _STANDARD_TABLE_SUM
    return max(1, round(5000 / percent if percent > 100 else 100 - percent / 2))


def coded_parts(data: bytes) -> Iterator[bytes | memoryview]:
    """Yield the tables and scans of every picture in the file, and none of its metadata."""
    image = list(segments(data))
    yield from _tables_and_scans(image)
    for is_preview in _further_images(data, image):
        # Editors often leave the index's offsets stale, so look for the image itself.
        start = data.find(START, image[-1].end)
        image = list(segments(data, start)) if start >= 0 else []
        if not image:
            return
        if not is_preview and not _is_gain_map(image):
            yield START
            yield from _tables_and_scans(image)


def _tables_and_scans(image: list[Segment]) -> Iterator[bytes | memoryview]:
    coded = [segment for segment in image if segment.marker not in _METADATA]
    yield bytes(segment.marker for segment in coded)
    yield from (segment.body for segment in coded)


def _further_images(data: bytes, first: list[Segment]) -> list[bool]:
    """Say of each further image in a multi-picture file whether it is only a preview."""
    if not any(bytes(body[:4]) == b"MPF\0" for marker, body, _ in first if marker == _APP2):
        return []
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        entries = getattr(image, "mpinfo", {}).get(_MP_ENTRIES, [])
    return ["Thumbnail" in entry["Attribute"]["MPType"] for entry in entries[1:]]


def _is_gain_map(image: list[Segment]) -> bool:
    """Say whether this is a gain map: a display hint, which tools strip along with metadata."""
    metadata = b"".join(segment.body for segment in image if segment.marker in _METADATA).lower()
    return any(mark in metadata for mark in _GAIN_MAP_MARKS)
