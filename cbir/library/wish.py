"""What `find` is asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cbir.errors import ArgumentError
from cbir.imaging.load import ImageLike
from cbir.spaces.models.words import require_words
from cbir.spaces.registry import FOR_EXAMPLES, FOR_WORDS

_MOST_TERMS = 1000  # of each kind: the examples are held in memory together


@dataclass(frozen=True)
class Wish:
    """Making one checks it, and touches no file."""

    words: Sequence[str]
    not_words: Sequence[str]
    like: Sequence[ImageLike]
    unlike: Sequence[ImageLike]

    @classmethod
    def of(
        cls,
        words: str | None,
        not_words: str | Iterable[str],
        like: ImageLike | Iterable[ImageLike],
        unlike: ImageLike | Iterable[ImageLike],
    ) -> Self:
        """Take one of each kind, or several."""
        unwanted = [not_words] if isinstance(not_words, str) else list(not_words)
        return cls([] if words is None else [words], unwanted, _images(like), _images(unlike))

    def __post_init__(self) -> None:
        if max(map(len, (self.not_words, self.like, self.unlike))) > _MOST_TERMS:
            raise ArgumentError(f"a search may have up to {_MOST_TERMS:,} examples of each kind")
        for text in self.texts:
            require_words(text)
        if not (self.words or self.like):
            hint = (
                ": what is unwanted only narrows a search down" if self.texts or self.unlike else ""
            )
            raise ArgumentError(f"say what to find, in words or by an example{hint}")

    @property
    def texts(self) -> list[str]:
        return [*self.words, *self.not_words]

    @property
    def best_space(self) -> str:
        return FOR_WORDS if self.texts else FOR_EXAMPLES


def _images(given: ImageLike | Iterable[ImageLike]) -> list[ImageLike]:
    if isinstance(given, np.ndarray):
        return list(given) if given.ndim == 4 else [given]
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    return list(given)
