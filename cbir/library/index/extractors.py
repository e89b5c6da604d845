"""What turns pixels into each space's features."""

from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cbir.imaging.types import Pixels
from cbir.spaces import semantic
from cbir.store.database import writes_allowed
from cbir.util.processes import run_all, trusted

Features = NDArray[np.float32]
_BATCHES_WORTH_WORKERS = 10
# How far a model's unit vectors may move on other hardware or software. More would admit retrained
# weights, and less would refuse the right ones. DINOv2's typically move by 0.013 if a tenth of the
# samples are off by one, by up to 0.03 in bfloat16, and by 0.046 with 1% of noise on its weights.
_DRIFT = {"float32": 0.03, "bfloat16": 0.06}


class Extractor(Protocol):
    @property
    def recipe(self) -> dict[str, Any]:
        """The sizes of its `groups`, and whatever else identifies its features."""

    def describe_all(
        self, batches: Iterable[Pixels], jobs: int | None
    ) -> Generator[Features, None, None]: ...


class Appearance:
    @property
    def recipe(self) -> dict[str, Any]:
        return {"groups": {"colour": 324, "texture": 651, "shape": 180}}

    def describe_all(
        self, batches: Iterable[Pixels], jobs: int | None
    ) -> Generator[Features, None, None]:
        from cbir.spaces.appearance import describe

        batches = iter(batches)
        first = list(islice(batches, _BATCHES_WORTH_WORKERS))
        if len(first) < _BATCHES_WORTH_WORKERS or jobs == 1:
            yield from map(describe, chain(first, batches))
        else:
            with closing(run_all(describe, chain(first, batches), jobs)) as results:
                yield from trusted(results)


class Semantic:
    def __init__(self, name: str, precision: str | None = None) -> None:
        self._model = semantic.Model(name, precision, download=writes_allowed())
        self.fingerprint = self._model.fingerprint

    def reproduces(self, images: Pixels, vectors: Features) -> bool:
        """Whether these vectors were made from these images by the same weights."""
        gaps = np.linalg.norm(self._model.describe(images) - vectors, axis=1)
        return bool(np.median(gaps) <= _DRIFT[self._model.precision])

    @property
    def recipe(self) -> dict[str, Any]:
        width = self._model.describe(np.zeros((1, 8, 8, 3), np.uint8)).shape[1]
        return {"groups": {"embedding": width}, "model": self._model.record}

    def describe_all(
        self, batches: Iterable[Pixels], jobs: int | None
    ) -> Generator[Features, None, None]:
        yield from map(self._model.describe, batches)
