"""Bring samples of any depth to bytes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

BAND_PIXELS = 1 << 20  # larger bands take more memory, and smaller ones more calls
_BITS_PER_SAMPLE, _SAMPLE_FORMAT = 258, 339  # TIFF tags
_STRIP_ROWS = 256  # the same trade as for bands
_BRIGHTEST_HIGHLIGHT = 16.0  # high-dynamic-range files go a few stops past 1.0
_USUAL_WHITES = (255.0, 65535.0, 2.0**31, 2.0**32)
_HOT_SHARE = 1e-4  # more forgives worse sensors, and burns out more true highlights
_HOT_PIXEL_SAMPLES = 3  # even the smallest picture is forgiven one hot RGB pixel


def bands(
    image: Image.Image, pixels: int = BAND_PIXELS, multiple: int = 1
) -> Iterator[Image.Image]:
    """Cut `image` into bands of about so many `pixels`, whose heights are a `multiple`."""
    rows = multiple * max(1, pixels // (multiple * image.width))
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(top + rows, image.height)))


def strips(samples: NDArray[Any]) -> list[slice]:
    """Return runs of rows that are few enough to work on in floating point."""
    return [slice(top, top + _STRIP_ROWS) for top in range(0, len(samples), _STRIP_ROWS)]


def to_bytes(samples: NDArray[Any], bits: int, white: float | None = None) -> NDArray[np.uint8]:
    """Scale samples by the range of their type, so that a dark picture stays dark."""
    if samples.dtype == np.uint8 and bits == 8:
        return samples
    if white is None and samples.dtype.kind != "f" and bits <= 16:
        white = float(2**bits - 1)
        if bits == 16:  # signed samples reach only half as far
            white = min(white, float(np.iinfo(samples.dtype).max))
    scale = np.float32(255 / (white or _customary_white(samples)))
    result = np.empty(samples.shape, np.uint8)
    for rows in strips(samples):
        result[rows] = np.nan_to_num(samples[rows] * scale).clip(0, 255).round()
    return result


def _customary_white(samples: NDArray[Any]) -> float:
    """Guess the white point of a wide type: the first usual one that only hot samples exceed."""

    def count_above(level: float) -> int:
        parts = (samples[rows] for rows in strips(samples))
        return sum(int(np.sum(part > np.float64(level), where=np.isfinite(part))) for part in parts)

    hot = max(_HOT_PIXEL_SAMPLES, _HOT_SHARE * samples.size)
    whites_and_limits = [(white, white) for white in _USUAL_WHITES]
    if samples.dtype.kind == "f":
        whites_and_limits.insert(0, (1.0, _BRIGHTEST_HIGHLIGHT))
    for white, limit in whites_and_limits:
        above = count_above(limit)
        # A few bright samples on pure black are the picture itself.
        if not above or (above <= hot and count_above(0) > 2 * above):
            return white
    return float(np.max(samples, where=np.isfinite(samples), initial=0))


def unpremultiply(pixels: NDArray[np.uint8]) -> None:
    """Divide the colours by the alpha in the last channel, in place."""
    for rows in strips(pixels):
        colours, alpha = pixels[rows, :, :-1], pixels[rows, :, -1:]
        colours[:] = (colours * np.float32(255) / alpha.clip(1)).clip(0, 255).round()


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
    clear = image.info.get("transparency")
    if clear is not None:
        if layout == "RGB;16B":
            image.info["transparency"] = tuple(sample >> 8 for sample in clear)
        elif layout in ("L;2", "L;4") and clear <= (white := 2 ** int(layout[-1]) - 1):
            image.info["transparency"] = clear * 255 // white  # Pillow 13 has done so itself
