"""What turns pixels into each space's features."""

from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.imaging import Pixels
from cbir.spaces import semantic
from cbir.workers.pool import run_all, trusted

Features = NDArray[np.float32]
_BATCHES_WORTH_WORKERS = 10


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
    def __init__(self, name: str, recorded: dict[str, str] | None = None) -> None:
        self._model = semantic.Model(name, recorded["precision"] if recorded else None)
        if recorded and recorded["fingerprint"] != self._model.fingerprint:
            raise ArgumentError(
                f"the model {name} is not the one that made this library's semantic space. "
                f"`cbir refit --space semantic --model {name}` computes it again."
            )

    @property
    def recipe(self) -> dict[str, Any]:
        width = self._model.describe(np.zeros((1, 8, 8, 3), np.uint8)).shape[1]
        return {"groups": {"embedding": width}, "model": self._model.record}

    def describe_all(
        self, batches: Iterable[Pixels], jobs: int | None
    ) -> Generator[Features, None, None]:
        yield from map(self._model.describe, batches)
