"""Decode an image and stretch it to the library's size.

Shrinking comes first, and turning and colour conversion last, when they cost almost nothing.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import Image

from cbir.errors import ImageError
from cbir.imaging.colour import to_srgb
from cbir.imaging.content import ContentHash
from cbir.imaging.formats import open_image, strict_pillow
from cbir.imaging.orientation import UPRIGHT, orientation_of, turned
from cbir.imaging.samples import bands, eight_bit, flatten, load_samples
from cbir.imaging.types import Pixels, Size

ImageLike = str | os.PathLike[str] | bytes | Image.Image | Pixels

FULL_SIZE = Size(240, 180)
LOADER_VERSION = 1
"""Stored with each file. Raise it with any change to the pixels that a file gives."""

TURNS = ("upright", "mirrored", "rotated", "mirrored", *("mirrored, rotated", "rotated") * 2)
"""What each EXIF orientation does to a picture."""
_GREY = (128, (128,) * 3, (128,) * 4)
_OVERSAMPLING = 3  # box-average down to this many times the target, then filter properly
_STANDARD_TABLE_SUM = 3688  # of the luminance table in Annex K of the JPEG standard


@dataclass(frozen=True)
class Rendered:
    """The stretched pixels, and what the original was like."""

    pixels: Pixels
    size: Size
    format: str
    quality: int | None


@dataclass(frozen=True)
class Decoded(Rendered):
    """All that `index` needs of a file."""

    content: bytes
    """A hash of every page, frame and sample in the file, and of none of its metadata."""


def load_image(image: ImageLike, size: tuple[int, int] = FULL_SIZE) -> Pixels:
    """Return what `index` stores for an image: upright sRGB, stretched to (width, height).

    `image` is a path, a file's bytes, a Pillow image or a uint8 array. An RGB array of the
    right size is returned as it is.
    """
    size = Size(*size)
    if isinstance(image, np.ndarray):
        return _from_array(image, size)
    if isinstance(image, Image.Image):
        return _from_pillow(image, size)
    with opened(image) as (stream, name):
        return render(stream, name, size).pixels


def load_turned(image: ImageLike, size: Size) -> list[Pixels]:
    """Return the image in each of `TURNS`, turned before it is stretched."""
    if not isinstance(image, np.ndarray | Image.Image):
        with opened(image) as (stream, name), _blamed_on(name):
            data = stream.read()
            whole, _ = open_image(io.BytesIO(data), os.path.splitext(name)[1])
            load_samples(whole)
        plain = render(io.BytesIO(data), name, size).pixels
    else:
        plain = load_image(image, size)
        whole = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    with _blamed_on("the image"):
        upright = eight_bit(whole)
        if (orientation := orientation_of(whole)) in UPRIGHT:
            upright = upright.transpose(UPRIGHT[orientation])
        return [plain, *(_stretch(upright.transpose(turn), size, 1) for turn in UPRIGHT.values())]


@contextmanager
def opened(image: object) -> Iterator[tuple[IO[bytes], str]]:
    if isinstance(image, bytes):
        yield io.BytesIO(image), "the image data"
    elif isinstance(image, str | os.PathLike):
        name = os.fspath(image)
        try:
            with open(name, "rb") as file:
                yield file if file.seekable() else io.BytesIO(file.read()), name
        except OSError as error:
            raise ImageError(name, error.strerror or str(error)) from error
    else:
        kinds = "a path, bytes, a Pillow image or a uint8 array"
        raise ImageError(f"the {type(image).__name__} given", f"an image must be {kinds}")


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        with strict_pillow():
            yield
    except Exception as error:  # decoders raise every kind of exception on damaged files
        raise ImageError(name, _reason(error)) from error


def decode(stream: IO[bytes], name: str, size: Size) -> Decoded:
    """Render the file in `stream`, and hash its whole content."""
    content = ContentHash()
    rendered = render(stream, name, size, content)
    with _blamed_on(name):  # the image is freed by now, which leaves room to read on
        return Decoded(**vars(rendered), content=content.finish(rendered.format, stream))


def render(
    stream: IO[bytes], name: str, size: Size, content: ContentHash | None = None
) -> Rendered:
    """Decode the first picture in `stream`. Its `name` goes into errors and marks RAW files."""
    with _blamed_on(name):
        observe = content.add_samples if content else None
        image, kind = open_image(stream, os.path.splitext(name)[1], observe)
        with image:
            turned_on_load = orientation_of(image) if image.format == "TIFF" else 1
            rendered = _render_open(image, kind, size)
            if kind == "JPEG" and _ends_early(image, stream):
                raise ValueError("image file is truncated")
            if content:
                content.add_image(image, kind, stream, turned_on_load)
            return rendered


def _render_open(image: Image.Image, kind: str, size: Size) -> Rendered:
    box = None
    if kind == "JPEG":
        original, orientation = Size(*image.size), orientation_of(image)
        reduced = image.draft(None, turned(size, orientation))
        box = reduced[1] if reduced else None
        image.load()
    else:
        # The TIFF decoder turns the image while loading, and then drops the tag.
        load_samples(image)
        original, orientation = (
            Size(*image.info.get("sensor_size", image.size)),
            orientation_of(image),
        )
    pixels = _stretch(image, size, orientation, box)
    return Rendered(pixels, turned(original, orientation), kind, _jpeg_quality(image))


def _ends_early(image: Image.Image, stream: IO[bytes]) -> bool:
    """Spot a cut JPEG that a recovery tool has closed: libjpeg quietly paints the rest grey."""
    if image.getpixel((image.width - 1, image.height - 1)) not in _GREY:
        return False
    # The grey is the picture's own if giving the decoder more data changes nothing.
    stream.seek(0)
    body, end, rest = stream.read().rpartition(b"\xff\xd9")
    with Image.open(io.BytesIO(body + bytes(4096) + end + rest), formats=["JPEG"]) as fed:
        fed.draft(None, (max(1, image.width - 1), max(1, image.height - 1)))
        return fed.size == image.size and fed.tobytes() != image.tobytes()


def _from_pillow(image: Image.Image, size: Size) -> Pixels:
    stream = getattr(image, "fp", None)
    name = os.fsdecode(getattr(image, "filename", "")) or "the Pillow image"
    if stream and getattr(image, "tile", None) and image.format in ("JPEG", "MPO", "PNG"):
        # Opened but not yet decoded: read it as `index` would, and leave the caller's alone.
        stream.seek(0)
        if image.tell() == 0:
            return render(io.BytesIO(stream.read()), name, size).pixels
    with _blamed_on(name):
        image.load()
        return _stretch(image, size, orientation_of(image))


def _from_array(array: Pixels, size: Size) -> Pixels:
    if array.dtype == np.uint8 and array.shape == (size.height, size.width, 3):
        return np.ascontiguousarray(array)
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype != np.uint8 or not shaped or not array.size:
        rule = "it must be uint8, shaped (height, width) or (height, width, 3 or 4)"
        raise ImageError("the array", f"{rule}, not {array.dtype} {array.shape}")
    return _from_pillow(Image.fromarray(array), size)


def _stretch(
    image: Image.Image, size: Size, orientation: int, box: tuple[float, ...] | None = None
) -> Pixels:
    target = turned(size, orientation)
    width, height = box[2:] if box else image.size
    across = max(1, image.width // (_OVERSAMPLING * target.width))
    down = max(1, image.height // (_OVERSAMPLING * target.height))
    small = _reduce(eight_bit(image), across, down)
    small = small.resize(target, Image.Resampling.BILINEAR, (0, 0, width / across, height / down))
    if orientation in UPRIGHT:
        small = small.transpose(UPRIGHT[orientation])
    return np.asarray(to_srgb(small, image.info.get("icc_profile")))


def _reduce(image: Image.Image, across: int, down: int) -> Image.Image:
    """Flatten and box-average, band by band, so that a large image is never copied whole."""
    if across == down == 1:
        return flatten(image)
    reduced = [flatten(band).reduce((across, down)) for band in bands(image, multiple=down)]
    small = Image.new(reduced[0].mode, (reduced[0].width, sum(band.height for band in reduced)))
    for number, band in enumerate(reduced):
        small.paste(band, (0, number * reduced[0].height))
    return small


def _jpeg_quality(image: Image.Image) -> int | None:
    """Invert libjpeg's scaling of the standard table, giving a quality from 1 to 100."""
    table = getattr(image, "quantization", {}).get(0)
    if not table:
        return None
    percent = 100 * sum(table) / _STANDARD_TABLE_SUM
    return max(1, round(5000 / percent if percent > 100 else 100 - percent / 2))


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    return " ".join(str(error).split()) or f"the decoder failed ({type(error).__name__})"
