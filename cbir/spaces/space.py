"""What a space is. Each is a module of this package, with one of these as its `SPACE`."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cbir.imaging.types import Pixels
from cbir.spaces.recipes import FeatureRecipe, ModelRecord, Recipe
from cbir.util.progress import Progress

Features = NDArray[np.float32]
Download = Progress | None
"""Where to report the download of a model, or None if the user has not asked for its space."""


class Space:
    """A meaning of "near". This base compares the stored images themselves."""

    name: ClassVar[str]
    recipe_type: ClassVar[type[Recipe]]
    has_rms: ClassVar[bool] = False
    """Whether a Euclidean distance can be given as RMS per sample."""
    default_model: ClassVar[str | None] = None
    """A space with a model is built only when the user asks, since that downloads it."""
    takes_words: ClassVar[bool] = False

    def bytes_to_download(self, recorded: ModelRecord | None) -> int | None:
        """What this machine lacks to describe new images, or None if it cannot tell or do so."""
        return 0


class Extractor(ABC):
    """Turns pixels into features."""

    drift: float = 0
    """How far its vectors may typically move on other hardware or software."""

    @property
    @abstractmethod
    def recipe(self) -> FeatureRecipe:
        """The sizes of its groups, and its model."""

    @abstractmethod
    def describe(self, images: Pixels) -> Features:
        """Return a row for each of a stack of images."""

    def describe_all(self, batches: Iterable[Pixels], jobs: int | None) -> Generator[Features]:
        """Describe many stacks in order, on up to `jobs` cores."""
        yield from map(self.describe, batches)

    @property
    def takes_words(self) -> bool:
        return False

    def describe_words(self, texts: Sequence[str]) -> Features:
        """Return a row for each text, if it `takes_words`."""
        raise NotImplementedError


class FeatureSpace(Space, ABC):
    """A space that compares vectors, which are computed from the stored images."""

    recipe_type = FeatureRecipe
    standardised: ClassVar[bool]
    """Whether its features are scaled to the library's photos."""

    @abstractmethod
    def load(self, model: str | None, precision: str | None, download: Download) -> Extractor:
        """Return its extractor. Only a space with a model has a use for the arguments."""
