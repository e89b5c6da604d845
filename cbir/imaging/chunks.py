"""Walk the chunks of PNG, WebP and GIF files, and the boxes of HEIF, AVIF and JPEG XL files."""

import io
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

_BLOCK_BYTES = 1 << 20  # stored content hashes depend on where blocks are cut, so this must stay
_GIF_IMAGE, _GIF_EXTENSION, _GIF_END = b",", b"!", b";"


class Chunk(NamedTuple):
    """A named stretch of a file, without the header that announces it."""

    name: bytes
    start: int
    end: int

    def read(self, stream: IO[bytes]) -> bytes:
        return b"".join(self.blocks(stream))

    def blocks(self, stream: IO[bytes]) -> Iterator[bytes]:
        """Yield the bytes a block at a time, as far as the file has them."""
        for start in range(self.start, self.end, _BLOCK_BYTES):
            block = read_at(stream, start, min(_BLOCK_BYTES, self.end - start))
            if not block:
                return
            yield block


def read_at(stream: IO[bytes], start: int, count: int = -1) -> bytes:
    stream.seek(start)
    return stream.read(count)


def whole_file(stream: IO[bytes]) -> Chunk:
    return Chunk(b"file", 0, stream.seek(0, io.SEEK_END))


def png_chunks(stream: IO[bytes]) -> Iterator[Chunk]:
    start = 8
    while len(header := read_at(stream, start, 8)) == 8:
        length, name = struct.unpack(">I4s", header)
        if name == b"IEND":
            return
        yield Chunk(name, start + 8, start + 8 + length)
        start += 12 + length


def webp_chunks(stream: IO[bytes]) -> Iterator[Chunk]:
    start, end = 12, 8 + int.from_bytes(read_at(stream, 4, 4), "little")
    while start < end:
        header = read_at(stream, start, 8)
        if len(header) < 8:
            return
        name, length = struct.unpack("<4sI", header)
        yield Chunk(name, start + 8, start + 8 + length)
        start += 8 + length + length % 2


def gif_chunks(stream: IO[bytes]) -> Iterator[Chunk]:
    """Yield the `screen` with its palette, then each `frame`, `control`, `loop` and `other`."""
    stream.seek(13 + _gif_palette_bytes(read_at(stream, 10, 1)))
    start = stream.tell()
    yield Chunk(b"screen", 6, start)
    while header := read_at(stream, start, 14):
        if header.startswith(_GIF_END):
            return
        if header.startswith(_GIF_IMAGE):
            name, header_bytes = b"frame", 11 + _gif_palette_bytes(header[9:10])
        elif header.startswith(_GIF_EXTENSION):
            name, header_bytes = b"other", 2
            if header[1:2] == b"\xf9":
                name = b"control"
            elif header.endswith(b"NETSCAPE2.0"):
                name = b"loop"
        else:  # a stray byte, which decoders skip
            start += 1
            continue
        stream.seek(start + header_bytes)
        while length := int.from_bytes(stream.read(1)):
            stream.read(length)
        end = stream.tell()
        yield Chunk(name, start, end)
        start = end


def _gif_palette_bytes(flags: bytes) -> int:
    bits = int.from_bytes(flags)
    return 3 * 2 ** ((bits & 7) + 1) if bits & 0x80 else 0


def boxes(stream: IO[bytes], parent: Chunk, skip: int = 0) -> Iterator[Chunk]:
    """Yield the ISO base media boxes in `parent`, which start after `skip` bytes of fields."""
    start = parent.start + skip
    while start + 8 <= parent.end:
        header = read_at(stream, start, 16)
        if len(header) < 8:
            return
        length, name = struct.unpack_from(">I4s", header)
        header_bytes = 8
        if length == 1:  # the real length follows, in 64 bits
            length, header_bytes = int.from_bytes(header[8:]), 16
        elif length == 0:  # the box takes all that is left
            length = parent.end - start
        if length < header_bytes:
            return
        yield Chunk(name, start + header_bytes, min(start + length, parent.end))
        start += length
