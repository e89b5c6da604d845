"""The `pixels` space: colour and layout. Every library has it."""

from cbir.spaces.recipes import PixelRecipe
from cbir.spaces.space import Space


class PixelSpace(Space):
    name = "pixels"
    recipe_type = PixelRecipe
    has_rms = True


SPACE = PixelSpace()
