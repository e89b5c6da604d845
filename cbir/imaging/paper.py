"""Choose what shows through a transparent picture, and lay the picture on it."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

WHITE = "white"
DARK = "#404040"  # not black, so that black details in light artwork still show
_LIGHT = 224  # ink with every channel this bright hardly shows on white
_LIGHT_SHARE = 0.75  # lower would catch cut-out photos of pale things
# Samples along a side, for a first look and a second. More see thinner lines, and take longer.
_GLANCE_SIDE, _STUDY_SIDE = 48, 1024


def paper_for(image: Image.Image) -> str:
    """Return white, unless the picture is light artwork whose shape would be lost on it."""
    if not image.has_transparency_data:
        return WHITE
    # A glance settles most pictures, and costs next to nothing.
    alpha, light = _sample(image, _GLANCE_SIDE)
    if alpha.min() == 255 or alpha[~light].sum() > alpha[light].sum() + 255 * _GLANCE_SIDE:
        return WHITE
    alpha, light = _sample(image, _STUDY_SIDE)
    ink, dark_ink = int(alpha.sum()), int(alpha[~light].sum())
    mostly_light = dark_ink < (1 - _LIGHT_SHARE) * ink
    shaped_by_transparency = 255 * alpha.size - ink > dark_ink  # not a page with round corners
    rim = _beside(alpha < 128)
    outlined = alpha[rim & ~light].sum() > alpha[rim & light].sum()
    return DARK if mostly_light and shaped_by_transparency and not outlined else WHITE


def _sample(image: Image.Image, side: int) -> tuple[NDArray[np.uint8], NDArray[np.bool]]:
    """Return the opacity of a grid of pixels, and which of them are light."""
    grid = image.resize((min(side, image.width), min(side, image.height)), Image.Resampling.NEAREST)
    *colours, alpha = map(np.asarray, _with_alpha(grid).split())
    return alpha, np.minimum.reduce(colours) >= _LIGHT


def _beside(mask: NDArray[np.bool]) -> NDArray[np.bool]:
    """Grow `mask` by one pixel each way."""
    padded = np.pad(mask, 1)
    return mask | padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]


def _with_alpha(image: Image.Image) -> Image.Image:
    return image.convert("LA" if image.mode in ("1", "L", "LA", "La") else "RGBA")


def flatten(image: Image.Image, paper: str) -> Image.Image:
    """Return `image` as L, RGB, CMYK or LAB, with `paper` showing through where it is clear."""
    if image.has_transparency_data:
        ink = _with_alpha(image)
        sheet = Image.new(ink.mode.removesuffix("A"), image.size, paper)
        sheet.paste(ink, mask=ink)
        return sheet
    if image.mode in ("L", "RGB", "CMYK", "LAB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")
