"""Read the HEIF container, which AVIF shares, for what the decoders do not pass on.

A still image is an *item*: some extents of the file, with a list of properties. An animation
is a *track*, as in a video.
"""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from cbir.imaging import cicp
from cbir.imaging.chunks import Chunk, boxes, read_at, whole_file
from cbir.imaging.types import Size

_METADATA_ITEMS = (b"Exif", b"mime", b"uri ")
_CODING_PROPERTIES = (b"av1C", b"hvcC", b"ispe", b"clap", b"auxC")
_VERSION_AND_FLAGS = 4  # bytes
_TAIL = 8  # bytes; HEVC never codes so many zeros in a row
_IN_FILE, _IN_META_BOX = 0, 1  # where an item's data lies


@dataclass
class Item:
    kind: bytes
    is_primary: bool
    is_thumbnail: bool = False
    extents: list[Chunk] = field(default_factory=list)
    properties: list[tuple[bytes, bytes]] = field(default_factory=list)


class _Fields(io.BytesIO):
    """The big-endian fields of a box that starts with a version and flags."""

    def __init__(self, stream: IO[bytes], box: Chunk) -> None:
        super().__init__(box.read(stream))
        self.version, self.flags = self.number(1), self.number(3)

    def number(self, length: int) -> int:
        data = self.read(length)
        if len(data) < length:
            raise ValueError("a box is cut short")
        return int.from_bytes(data)

    def item_number(self, wide_from_version: int) -> int:
        return self.number(4 if self.version >= wide_from_version else 2)


def _children(stream: IO[bytes], parent: Chunk, skip: int = 0) -> dict[bytes, Chunk]:
    """Return the first box of each name in `parent`."""
    return {box.name: box for box in reversed(list(boxes(stream, parent, skip)))}


def read_items(stream: IO[bytes]) -> list[Item]:
    """Return the file's items in the order of their numbers."""
    top = _children(stream, whole_file(stream))
    meta = _children(stream, top[b"meta"], _VERSION_AND_FLAGS) if b"meta" in top else {}
    if b"pitm" not in meta:
        return []
    primary = _Fields(stream, meta[b"pitm"]).item_number(1)
    items = {}
    count_bytes = 4 if _Fields(stream, meta[b"iinf"]).version else 2
    for box in boxes(stream, meta[b"iinf"], _VERSION_AND_FLAGS + count_bytes):
        entry = _Fields(stream, box)
        number, _protection = entry.item_number(3), entry.number(2)
        items[number] = Item(entry.read(4), number == primary)
    for number, extent in _extents(stream, meta):
        items[number].extents.append(extent)
    for number, box in _properties(stream, meta[b"iprp"]):
        items[number].properties.append((box.name, box.read(stream)))
    if b"iref" in meta:
        number_bytes = 4 if _Fields(stream, meta[b"iref"]).version else 2
        for box in boxes(stream, meta[b"iref"], _VERSION_AND_FLAGS):
            if box.name == b"thmb":
                items[int.from_bytes(box.read(stream)[:number_bytes])].is_thumbnail = True
    return [items[number] for number in sorted(items)]


def _extents(stream: IO[bytes], meta: dict[bytes, Chunk]) -> Iterator[tuple[int, Chunk]]:
    fields = _Fields(stream, meta[b"iloc"])
    offset_bytes, length_bytes = divmod(fields.number(1), 16)
    base_bytes, index_bytes = divmod(fields.number(1), 16)
    for _ in range(fields.item_number(2)):
        number = fields.item_number(2)
        construction = fields.number(2) & 0xF if fields.version > 0 else _IN_FILE
        source = meta[b"idat"] if construction == _IN_META_BOX else whole_file(stream)
        _data_reference, base = fields.number(2), source.start + fields.number(base_bytes)
        for _ in range(fields.number(2)):
            fields.number(index_bytes if fields.version else 0)
            start, length = base + fields.number(offset_bytes), fields.number(length_bytes)
            yield number, Chunk(b"extent", start, start + length if length else source.end)


def _properties(stream: IO[bytes], parent: Chunk) -> Iterator[tuple[int, Chunk]]:
    properties = list(boxes(stream, _children(stream, parent)[b"ipco"]))
    for box in boxes(stream, parent):
        if box.name != b"ipma":
            continue
        fields = _Fields(stream, box)
        index_bytes, mask = (2, 0x7FFF) if fields.flags & 1 else (1, 0x7F)
        for _ in range(fields.number(4)):
            number = fields.item_number(1)
            for _ in range(fields.number(1)):
                if index := fields.number(index_bytes) & mask:
                    yield number, properties[index - 1]


def _primary_properties(stream: IO[bytes], name: bytes) -> list[bytes]:
    try:
        primary = next(item for item in read_items(stream) if item.is_primary)
    except ValueError, LookupError, StopIteration:
        return []  # the decoder has the last word on damage
    return [body for found, body in primary.properties if found == name]


def named_colour(stream: IO[bytes]) -> cicp.ColourSpace | None:
    for body in _primary_properties(stream, b"colr"):
        if body.startswith(b"nclx"):
            return cicp.from_codes(int.from_bytes(body[4:6]), int.from_bytes(body[6:8]))
    return None


def crop_box(stream: IO[bytes], size: Size) -> tuple[int, int, int, int] | None:
    """Return the part of the stored picture to show, if a valid box makes it less than all."""
    for body in _primary_properties(stream, b"clap"):
        try:
            terms = struct.iter_unpack(">iI", body)
            width, height, across, down = (above / below for above, below in terms)
        except ValueError, ZeroDivisionError, struct.error:
            continue
        # The offsets are those of the box's centre from the picture's.
        left = round((size.width - width) / 2 + across)
        top = round((size.height - height) / 2 + down)
        right, bottom = left + round(width), top + round(height)
        inside = 0 <= left < right <= size.width and 0 <= top < bottom <= size.height
        if inside and (right - left, bottom - top) != size:
            return left, top, right, bottom
    return None


def is_whole(stream: IO[bytes]) -> bool:
    """Say, without decoding, that no item is cut short or blank, as an interrupted copy's are."""
    try:
        items = [item for item in read_items(stream) if item.kind == b"hvc1"]
    except ValueError, LookupError:
        return False
    extents = (extent for item in items for extent in item.extents)
    ends = (read_at(stream, max(0, extent.end - _TAIL), _TAIL) for extent in extents)
    return all(len(end) == _TAIL and any(end) for end in ends)


def _descend(stream: IO[bytes], parent: Chunk, *path: bytes) -> Iterator[Chunk]:
    """Yield every box that is reached from `parent` through boxes with the names in `path`."""
    if not path:
        yield parent
        return
    for box in boxes(stream, parent):
        if box.name == path[0]:
            yield from _descend(stream, box, *path[1:])


def coded_parts(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the coded data of every image and track, without thumbnails and metadata."""
    for item in read_items(stream):
        if item.is_thumbnail or item.kind in _METADATA_ITEMS:
            continue
        yield item.kind + bytes([item.is_primary])
        for name, body in sorted(item.properties):
            if name in _CODING_PROPERTIES:
                yield name + body
        for extent in item.extents:
            yield from extent.blocks(stream)
    for media in _descend(stream, whole_file(stream), b"moov", b"trak", b"mdia"):
        header = _Fields(stream, _children(stream, media)[b"mdhd"])
        header.read(16 if header.version else 8)  # pass over the dates
        yield header.read(4)  # ticks per second
        for table in _descend(stream, media, b"minf", b"stbl"):
            tables = _children(stream, table)
            yield tables[b"stts"].read(stream)  # how long each frame lasts
            for run in _runs_of_frames(stream, tables):
                yield from run.blocks(stream)


def _runs_of_frames(stream: IO[bytes], tables: dict[bytes, Chunk]) -> Iterator[Chunk]:
    sizes = _Fields(stream, tables[b"stsz"])
    common_size, _count = sizes.number(4), sizes.number(4)
    layout = struct.iter_unpack(">3I", tables[b"stsc"].read(stream)[8:])
    frames_from_run = {first_run: frames for first_run, frames, _ in layout}
    name, offset_bytes = (b"co64", 8) if b"co64" in tables else (b"stco", 4)
    offsets, frames = _Fields(stream, tables[name]), 0
    for run in range(1, offsets.number(4) + 1):
        frames = frames_from_run.get(run, frames)
        if common_size:
            length = common_size * frames
        else:  # each frame's own size follows
            length = sum(sizes.number(4) for _ in range(frames))
        start = offsets.number(offset_bytes)
        yield Chunk(b"frames", start, start + length)
