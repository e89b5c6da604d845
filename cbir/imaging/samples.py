"""Bring samples of any depth to bytes, and transparency to white paper."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

BAND_PIXELS = 1 << 20
_BITS_PER_SAMPLE, _SAMPLE_FORMAT = 258, 339  # TIFF tags
_STRIP_ROWS = 256
_BRIGHTEST_HIGHLIGHT = 16.0  # high-dynamic-range files go a few stops past 1.0


def bands(
    image: Image.Image, pixels: int = BAND_PIXELS, multiple: int = 1
) -> Iterator[Image.Image]:
    """Cut `image` into bands of about so many `pixels`, whose heights are a `multiple`."""
    rows = multiple * max(1, pixels // (multiple * image.width))
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(top + rows, image.height)))


def to_bytes(samples: NDArray[Any], bits: int) -> NDArray[np.uint8]:
    """Scale samples by the range of their type, so that a dark picture stays dark."""
    if samples.dtype.kind != "f" and bits <= 16:
        white = float(min(2**bits - 1, np.iinfo(samples.dtype).max if bits == 16 else np.inf))
    else:
        # Wide types state no white point: take the first customary one that fits.
        peak = float(np.max(samples, where=np.isfinite(samples), initial=0))
        unit = samples.dtype.kind == "f" and peak <= _BRIGHTEST_HIGHLIGHT
        usual = (255.0, 65535.0, 2.0**31, 2.0**32, peak)
        white = 1.0 if unit else next(white for white in usual if peak <= white)
    result = np.empty(samples.shape, np.uint8)
    for top in range(0, len(samples), _STRIP_ROWS):
        strip = np.nan_to_num(samples[top : top + _STRIP_ROWS] * np.float32(255 / white))
        result[top : top + _STRIP_ROWS] = strip.clip(0, 255).round()
    return result


def eight_bit(image: Image.Image) -> Image.Image:
    """Return `image` with byte samples. Pillow's own conversion clips instead of scaling."""
    if not image.mode.startswith(("I", "F")):
        return image
    tags, samples = getattr(image, "tag_v2", {}), np.asarray(image)
    declared = tags.get(_BITS_PER_SAMPLE)
    if image.mode == "I" and declared == (32,) and tags.get(_SAMPLE_FORMAT, (1,)) == (1,):
        samples = samples.view(np.uint32)  # Pillow has only signed integers of this width
    grey = Image.fromarray(to_bytes(samples, declared[0] if declared else 8 * samples.itemsize))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(samples != image.info["transparency"]).convert("L"))
    return grey


def load_samples(image: Image.Image) -> None:
    """Decode `image`, keeping a PNG's transparent colour in step with its samples."""
    tiles = getattr(image, "tile", None)
    layout = tiles[0].args if tiles and image.format == "PNG" else None
    image.load()
    # Pillow rescales these samples to bytes, but not the colour that marks them clear.
    if (clear := image.info.get("transparency")) is not None:
        if layout == "RGB;16B":
            image.info["transparency"] = tuple(sample >> 8 for sample in clear)
        elif layout in ("L;2", "L;4"):
            image.info["transparency"] = clear * 255 // (2 ** int(layout[-1]) - 1)


def flatten(image: Image.Image) -> Image.Image:
    """Return `image` as L, RGB, CMYK or LAB, with white showing through where it is clear."""
    if image.has_transparency_data:
        ink = image.convert("LA" if image.mode in ("1", "L", "LA", "La") else "RGBA")
        paper = Image.new(ink.mode[:-1], image.size, "white")
        paper.paste(ink, mask=ink)
        return paper
    if image.mode in ("L", "RGB", "CMYK", "LAB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")
