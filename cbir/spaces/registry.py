"""Every space, by name. A new space is a module of this package, and its name here.

Spaces are imported when they are first asked for, so that `cbir --help` needs no NumPy.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from cbir.errors import ArgumentError

if TYPE_CHECKING:
    from cbir.spaces.space import FeatureSpace, Space

NAMES = ("pixels", "appearance", "text", "semantic")
"""From the one that tells subjects apart worst to the best."""
PIXELS = "pixels"
DEFAULT_FEATURES = "appearance"
"""The space that `refit` means if none is named."""
DEFAULT_FOR_MODEL = "semantic"
"""The space that a model is for if none is named."""
FOR_EXAMPLES, FOR_WORDS = "semantic", "text"
"""The spaces that `find` searches."""


@cache
def get_space(name: str) -> Space:
    if name not in NAMES:
        raise ArgumentError(f'there is no space "{name}"; choose from {", ".join(NAMES)}')
    space: Space = import_module(f"cbir.spaces.{name}").SPACE
    return space


@cache
def feature_space(name: str) -> FeatureSpace | None:
    """Return the space if it has features to compute, and None if it is the stored images."""
    from cbir.spaces.space import FeatureSpace

    space = get_space(name)
    return space if isinstance(space, FeatureSpace) else None
