"""When, with what and how a photo was taken, as its EXIF says."""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import IO, Any, NamedTuple

from PIL import ExifTags, Image

from cbir.imaging import jpeg
from cbir.imaging.chunks import png_chunks, read_at, webp_chunks
from cbir.imaging.formats import open_header, recognise, strict_pillow

_Tag = ExifTags.Base
_EXPOSURE = (_Tag.ExposureTime, _Tag.FNumber, _Tag.ISOSpeedRatings, _Tag.ExposureBiasValue)
_WANTED = frozenset({
    _Tag.Make, _Tag.Model, _Tag.ExifOffset, _Tag.DateTimeOriginal, _Tag.DateTimeDigitized,
    _Tag.SubsecTimeOriginal, *_EXPOSURE,
})  # fmt: skip
_EXIF = b"Exif\0\0"
_TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)(?:\D(\d\d)\D(\d\d)(?:\D(\d\d))?)?")
_TEXT, _LONGEST_TEXT = 2, 128
_NUMBERS = {3: "H", 4: "I", 5: "II", 10: "ii", 11: "f", 12: "d", 13: "I"}  # by TIFF's types
_CONTAINER_BYTES = 256 << 10  # where CR3 and RAF files keep their tags
_TIFF_START = re.compile(rb"II\*\0|MM\0\*")
_SAME_SETTING = 0.1  # programs round these; the smallest step of a bracket is a quarter


class Capture(NamedTuple):
    taken: str | None = None
    """The camera's own clock, as 2019-06-30T18:05:00."""
    camera: str = ""
    fraction: float | None = None
    """Of a second."""
    exposure: tuple[float | None, ...] = (None,) * len(_EXPOSURE)

    def is_another_exposure(self, other: Capture) -> bool:
        """Whether one camera took the two at different moments, or with different settings."""
        if not (self.taken and other.taken and self.camera and self.camera == other.camera):
            return False
        settings = zip(self.exposure, other.exposure, strict=True)
        return (
            self.taken != other.taken
            or (None not in (self.fraction, other.fraction) and self.fraction != other.fraction)
            or any(
                abs(a - b) > _SAME_SETTING * max(abs(a), abs(b))
                for a, b in settings
                if a is not None and b is not None
            )
        )


def read_capture(stream: IO[bytes], name: str, kind: str | None = None) -> Capture:
    """Read the header alone. What is absent or broken is left out."""
    tags: dict[int, Any] = {}
    with suppress(Exception):  # broken metadata must not cost a readable picture
        kind = kind or recognise(stream, os.path.splitext(name)[1])
        for source, start in _tiff_structures(stream, kind):
            _read_tags(source, start, tags)
    if not tags:
        return Capture()
    make, model = (str(tags.get(tag, "")) for tag in (_Tag.Make, _Tag.Model))
    names_its_maker = model.lower().startswith(make.lower().partition(" ")[0])
    digits = str(tags.get(_Tag.SubsecTimeOriginal, ""))
    return Capture(
        taken=_time(tags.get(_Tag.DateTimeOriginal)) or _time(tags.get(_Tag.DateTimeDigitized)),
        camera=model if names_its_maker else f"{make} {model}".strip(),
        fraction=float(f"0.{digits}") if digits.isdecimal() else None,
        exposure=tuple(v if isinstance(v := tags.get(tag), float) else None for tag in _EXPOSURE),
    )


def _time(text: object) -> str | None:
    if match := _TIME.match(str(text)):
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
        with suppress(ValueError):  # a clock that was never set gives zeros
            return datetime(year, month, day, hour, minute, second).isoformat()
    return None


def _tiff_structures(stream: IO[bytes], kind: str) -> Iterator[tuple[IO[bytes], int]]:
    """Yield each stream that holds EXIF, and where in it that starts."""
    header = read_at(stream, 0, 12)
    if kind == "JPEG":
        for start in jpeg.metadata_starts(stream, _EXIF):
            yield stream, start
    elif kind in ("PNG", "WEBP"):
        for chunk in png_chunks(stream) if kind == "PNG" else webp_chunks(stream):
            if chunk.name in (b"eXIf", b"EXIF"):
                has_mark = read_at(stream, chunk.start, len(_EXIF)) == _EXIF
                yield stream, chunk.start + has_mark * len(_EXIF)
    elif kind in ("HEIF", "AVIF"):
        with strict_pillow():
            stream.seek(0)
            image = open_header(stream, kind) or Image.Image()
        yield io.BytesIO(image.info["exif"].removeprefix(_EXIF)), 0
    elif header[:2] in (b"II", b"MM"):  # TIFF, and most RAW formats
        yield stream, 0
    elif kind in ("RAW", "JXL"):
        for match in _TIFF_START.finditer(read_at(stream, 0, _CONTAINER_BYTES)):
            yield stream, match.start()


def _read_tags(stream: IO[bytes], start: int, tags: dict[int, Any]) -> None:
    """Add the wanted tags. Pillow would parse them all, in a third of a small photo's decoding."""
    order = "<" if read_at(stream, start, 2) == b"II" else ">"
    (first,) = struct.unpack(f"{order}I", read_at(stream, start + 4, 4))

    def read_directory(offset: int) -> None:
        (count,) = struct.unpack(f"{order}H", read_at(stream, start + offset, 2))
        for tag, kind, length, cell in struct.iter_unpack(f"{order}HHI4s", stream.read(12 * count)):
            if tag in _WANTED and (kind == _TEXT or kind in _NUMBERS):
                layout = f"{min(length, _LONGEST_TEXT)}s" if kind == _TEXT else _NUMBERS[kind]
                if (size := struct.calcsize(order + layout)) > len(cell):
                    cell = read_at(stream, start + struct.unpack(f"{order}I", cell)[0], size)
                tags.setdefault(tag, _value(*struct.unpack_from(order + layout, cell)))

    read_directory(first)
    if offset := tags.pop(_Tag.ExifOffset, None):
        read_directory(int(offset))


def _value(first: Any, denominator: int = 1) -> str | float | None:
    if isinstance(first, bytes):
        return first.partition(b"\0")[0].decode(errors="replace").strip()
    return first / denominator if denominator else None
