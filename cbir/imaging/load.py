"""Decode an image and stretch it to the library's size.

Shrinking comes first, and turning and colour conversion last, when they cost almost nothing.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from cbir.errors import ImageError
from cbir.imaging import jpeg
from cbir.imaging.colour import Colour, colour_of, to_srgb
from cbir.imaging.formats import open_image, strict_pillow
from cbir.imaging.orientation import UPRIGHT, orientation_of, turned, upright
from cbir.imaging.paper import flatten, paper_for
from cbir.imaging.samples import bands, eight_bit, load_samples
from cbir.imaging.types import Pixels, Size
from cbir.util.open_libraries import open_other

if TYPE_CHECKING:
    from cbir.imaging.content import ContentHash

ImageLike = str | os.PathLike[str] | bytes | Image.Image | Pixels

FULL_SIZE = Size(240, 180)

TURNS = (
    "upright",
    "mirrored",
    "rotated",
    "mirrored",
    "mirrored, rotated",
    "rotated",
    "mirrored, rotated",
    "rotated",
)
"""What each EXIF orientation does to a picture."""
_READ_AGAIN = ("JPEG", "MPO", "PNG", "TIFF", "AVIF", "HEIF")  # Pillow alone gives other pixels
# Box-average down to this many times the target, then filter properly. More aliases less, but
# takes longer. A change gives other pixels, and so needs a new `LOADER_VERSION`.
_OVERSAMPLING = 3


class Rendered(NamedTuple):
    """The stretched pixels, and what the original was like."""

    pixels: Pixels
    size: Size
    format: str
    quality: int | None
    content: bytes = b""
    """From `decode`: a hash of every page, frame and sample, and of none of the metadata."""


def load_image(image: ImageLike, size: tuple[int, int] = FULL_SIZE) -> Pixels:
    """Return what `index` stores for an image: upright sRGB, stretched to one size.

    Args:
        image: A path, a file's bytes, a Pillow image or a uint8 array. An RGB array of the right
            size is returned as it is.
        size: The width and height: the top level of the library's pyramid.

    Example:
        pixels = cbir.load_image("beach.jpg")  # uint8, shaped (180, 240, 3)
    """
    size = Size(*size)
    if isinstance(image, np.ndarray):
        return _from_array(image, size)
    if isinstance(image, Image.Image):
        return _from_pillow(image, size)
    with opened(image) as (stream, name):
        return render(stream, name, size).pixels


def load_whole(path: str | os.PathLike[str], size: Size = FULL_SIZE) -> Pixels:
    """Like `load_image`, but never from a preview, which says nothing of the rest of the file."""
    with opened(path) as (stream, name):
        return render(stream, name, size, previews=False).pixels


def upright_size(image: ImageLike) -> Size:
    if isinstance(image, np.ndarray):
        _from_array(image, Size(1, 1))  # which refuses any that is no image
        return Size(image.shape[1], image.shape[0])
    if isinstance(image, Image.Image):
        return turned(Size(*image.size), orientation_of(image))
    with opened(image) as (stream, name):
        return render(stream, name, Size(1, 1)).size


def load_in_proportion(image: ImageLike, longest: int) -> Pixels:
    """Return an image upright and unstretched, shrunk if need be to this longer side."""
    size = upright_size(image)
    return load_image(image, size.within(min(longest, max(size))))


def load_turned(
    image: ImageLike, size: Size, as_it_is: Callable[[IO[bytes], str], Pixels]
) -> list[Pixels]:
    """Return the image in each of `TURNS`, turned before it is stretched.

    For a file, the first of them comes from `as_it_is`.
    """
    if not isinstance(image, np.ndarray | Image.Image):
        with opened(image) as (stream, name), blamed_on(name):
            data = stream.read()
            whole, _ = open_image(io.BytesIO(data), os.path.splitext(name)[1])
            load_samples(whole)
        plain = as_it_is(io.BytesIO(data), name)
    else:
        plain = load_image(image, size)
        whole = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    with blamed_on("the image"):
        shown = upright(eight_bit(whole), orientation_of(whole))
        views = (shown.transpose(turn) for turn in UPRIGHT.values())
        return [plain, *(_stretch(view, size, 1, colour_of(whole)) for view in views)]


@contextmanager
def opened(image: object) -> Iterator[tuple[IO[bytes], str]]:
    """Yield a seekable stream of a path or of bytes, and what to call it in an error."""
    if isinstance(image, bytes):
        yield io.BytesIO(image), "the image data"
    elif isinstance(image, str | os.PathLike):
        name = os.fspath(image)
        try:
            with open_other(name) as file:
                stream = file if file.seekable() else io.BytesIO(file.read())
                yield stream, name
        except OSError as error:
            raise ImageError(name, error.strerror or str(error)) from error
    else:
        kinds = "a path, bytes, a Pillow image or a uint8 array"
        raise ImageError(f"the {type(image).__name__} given", f"an image must be {kinds}")


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Decode strictly, and turn any failure into an `ImageError` about `name`."""
    try:
        with strict_pillow():
            yield
    except Exception as error:  # decoders raise every kind of exception on damaged files
        raise ImageError(name, _reason(error)) from error


def decode(stream: IO[bytes], name: str, size: Size, previews: bool = True) -> Rendered:
    """Render the file in `stream`, and hash its whole content."""
    from cbir.imaging.content import ContentHash  # a query needs none

    content = ContentHash()
    rendered = render(stream, name, size, content, previews)
    with blamed_on(name):  # the image is freed by now, which leaves room to read on
        return rendered._replace(content=content.finish(rendered.format, stream))


def render(
    stream: IO[bytes],
    name: str,
    size: Size,
    content: ContentHash | None = None,
    previews: bool = True,
) -> Rendered:
    """Decode the first picture in `stream`. Its `name` goes into errors and marks RAW files."""
    with blamed_on(name):
        observe = content.add_samples if content else None
        enough = size if previews else None
        image, kind = open_image(stream, os.path.splitext(name)[1], observe, enough)
        with image:
            turned_on_load = orientation_of(image) if image.format == "TIFF" else 1
            rendered = _render_open(image, kind, size)
            if kind == "JPEG" and jpeg.ends_early(image, stream):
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
        original = Size(*image.info.get("full_size", image.size))
        orientation = orientation_of(image)
    pixels = _stretch(image, size, orientation, colour_of(image), box)
    quality = jpeg.quality(image) if kind == "JPEG" else None
    return Rendered(pixels, turned(original, orientation), kind, quality)


def _from_pillow(image: Image.Image, size: Size) -> Pixels:
    stream = getattr(image, "fp", None)
    name = os.fsdecode(getattr(image, "filename", "")) or "the Pillow image"
    is_unread = getattr(image, "tile", None) or image.format == "HEIF"  # which lets go of its file
    if stream and is_unread and image.format in _READ_AGAIN:
        # Opened but not yet decoded: read it as `index` would, and leave the caller's alone.
        stream.seek(0)
        if image.tell() == 0:
            return render(io.BytesIO(stream.read()), name, size).pixels
    with blamed_on(name):
        image.load()
        return _stretch(image, size, orientation_of(image), colour_of(image))


def _from_array(array: Pixels, size: Size) -> Pixels:
    if array.dtype == np.uint8 and array.shape == (size.height, size.width, 3):
        return np.ascontiguousarray(array)
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype != np.uint8 or not shaped or not array.size:
        rule = "it must be uint8, shaped (height, width) or (height, width, 3 or 4)"
        raise ImageError("the array", f"{rule}, not {array.dtype} {array.shape}")
    return _from_pillow(Image.fromarray(array), size)


def _stretch(
    image: Image.Image,
    size: Size,
    orientation: int,
    colour: Colour,
    box: tuple[float, ...] | None = None,
) -> Pixels:
    target = turned(size, orientation)
    width, height = box[2:] if box else image.size
    across = max(1, image.width // (_OVERSAMPLING * target.width))
    down = max(1, image.height // (_OVERSAMPLING * target.height))
    small = _reduce(eight_bit(image), across, down)
    small = small.resize(target, Image.Resampling.BILINEAR, (0, 0, width / across, height / down))
    return np.asarray(to_srgb(upright(small, orientation), colour))


def _reduce(image: Image.Image, across: int, down: int) -> Image.Image:
    """Flatten and box-average, band by band, so that a large image is never copied whole."""
    if image.mode in ("L", "RGB") and not image.has_transparency_data and across * down > 1:
        return image.reduce((across, down))  # there is nothing to flatten, and so nothing to copy
    paper = paper_for(image)
    if across == down == 1:
        return flatten(image, paper)
    reduced = [flatten(band, paper).reduce((across, down)) for band in bands(image, multiple=down)]
    small = Image.new(reduced[0].mode, (reduced[0].width, sum(band.height for band in reduced)))
    for number, band in enumerate(reduced):
        small.paste(band, (0, number * reduced[0].height))
    return small


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    return " ".join(str(error).split()) or f"the decoder failed ({type(error).__name__})"
