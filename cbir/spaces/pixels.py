"""The `pixels` space: colour and layout. Every library has it."""

from cbir.spaces.recipes import PixelRecipe
from cbir.spaces.space import Space


class PixelSpace(Space):
    name = "pixels"
    recipe_type = PixelRecipe
    batch = 64  # a search gains nothing from more
    compiled = True
    has_rms = True


SPACE = PixelSpace()
