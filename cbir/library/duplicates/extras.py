"""What a file holds beyond the one frame that was compared: frames, pages, layers or a video."""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat, zip_longest

from blake3 import blake3
from PIL import Image

from cbir.imaging.formats import strict_pillow
from cbir.imaging.jpeg import END
from cbir.store.files import File

# Every maker's motion photo holds a whole MP4 or QuickTime file, which opens with this box.
_VIDEO = re.compile(rb"ftyp(?<=\0\0\0[\x08-\xff]ftyp)")
_OWN_HEADER_BYTES = 24  # HEIC, AVIF and JPEG XL open with such a box of their own
_HEIF_SEQUENCE = re.compile(rb".{4}ftyp(?:.{4}){0,12}?(?:msf1|hev[cxms])", re.DOTALL)
_MPO_ENTRIES = 0xB002
_PHOTOSHOP_LAYERS = 37724  # a TIFF tag


def has_other_video(file: File, keeper: File) -> bool:
    video = _video(file)
    return video is not None and video != _video(keeper)


def has_other_frames(file: File, keeper: File) -> bool:
    with strict_pillow():
        kept = chain(_later_frames(keeper), repeat(None))
        pairs = zip(_later_frames(file), kept, strict=False)
        return any(frame != kept_frame for frame, kept_frame in pairs)


def differ_in_pages(one: File, other: File) -> bool:
    """Whether they are not the same document or animation. Layers and other views do not count."""
    with strict_pillow():
        return any(a != b for a, b in zip_longest(*map(_later_pages, (one, other))))


def has_video(file: File) -> bool:
    """Whether it is a motion photo. One that cannot be read is not."""
    with suppress(OSError, ValueError), open(file.path, "rb") as stream:
        stream.seek(-len(END), os.SEEK_END)
        may_be = file.format in ("HEIF", "AVIF") or (file.format == "JPEG" and stream.read() != END)
        return may_be and _video(file) is not None
    return False


def _later_pages(file: File) -> Iterator[bytes]:
    if file.format == "TIFF":
        return _later_tiff_pages(file.path, with_layers=False)
    return iter(()) if file.format in ("JPEG", "HEIF") else _later_frames(file)


def _video(file: File) -> bytes | None:
    """Return a digest of the embedded video."""
    with (
        open(file.path, "rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        if _HEIF_SEQUENCE.match(data[:64]) and file.format == "HEIF":
            return file.digest
        found = _VIDEO.search(data, _OWN_HEADER_BYTES)
        return _digest(data[found.start() :]) if found else None


def _later_frames(file: File) -> Iterator[bytes]:
    """Yield a digest of each frame after the first, decoding it only when it is asked for."""
    if file.format == "TIFF":
        yield from _later_tiff_pages(file.path, with_layers=True)
    elif file.format == "JXL":
        yield from _later_jxl_frames(file.path)
    elif file.format != "RAW":
        yield from _later_pillow_frames(file.path, file.format)


def _later_pillow_frames(path: bytes, kind: str) -> Iterator[bytes]:
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.register_heif_opener()
    with open(path, "rb") as stream, Image.open(stream, formats=[kind]) as image:
        shown = image.tell()  # a HEIC's main picture need not be its first
        for number in range(getattr(image, "n_frames", 1)):
            if number != shown and not _is_camera_preview(image, number):
                image.seek(number)
                yield _digest(image.convert("RGBA").tobytes())


def _is_camera_preview(image: Image.Image, number: int) -> bool:
    """Say whether a frame of an MPO is only a preview, as in many cameras' plain JPEGs."""
    entries = getattr(image, "mpinfo", {}).get(_MPO_ENTRIES, ())
    return bool(entries) and "Thumbnail" in entries[number]["Attribute"]["MPType"]


def _later_tiff_pages(path: bytes, with_layers: bool) -> Iterator[bytes]:
    import tifffile

    with open(path, "rb") as stream, tifffile.TiffFile(stream, name="image") as tiff:
        first = tiff.pages.first
        if with_layers and (layers := first.tags.get(_PHOTOSHOP_LAYERS)):
            stream.seek(layers.valueoffset)
            yield _digest(stream.read(layers.valuebytecount))
        for each in chain(first.pages or (), tiff.pages[1:]):
            page = each.aspage()
            if not page.is_reduced:
                yield _digest(page.asarray().tobytes())


def _later_jxl_frames(path: bytes) -> Iterator[bytes]:
    import imagecodecs

    with open(path, "rb") as stream:
        data = stream.read()
    # Asking for a frame past the last is no error, so only the whole shows how many there are.
    whole = imagecodecs.jpegxl_decode(data)
    if whole.ndim > imagecodecs.jpegxl_decode(data, index=0).ndim:
        yield from (_digest(frame.tobytes()) for frame in whole[1:])


def _digest(data: bytes) -> bytes:
    return blake3(data).digest()
