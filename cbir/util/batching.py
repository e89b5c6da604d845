"""Batches as lists, which NumPy takes for rows where it would take a tuple for axes."""

import itertools
from collections.abc import Iterable, Iterator


def batched[T](items: Iterable[T], size: int = 64) -> Iterator[list[T]]:
    return map(list, itertools.batched(items, size, strict=False))
