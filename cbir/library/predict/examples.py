"""The annotated pictures of one field, and exact search among them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.learn.kernels import Floats
from cbir.learn.settings import Settings
from cbir.learn.validation import Indices, Squares
from cbir.library.annotations.fields import HOW_TO_BEGIN
from cbir.library.query.corpus import Corpus
from cbir.library.query.query import Request
from cbir.library.query.searcher import Description
from cbir.search.arrays import Rows
from cbir.store.annotations import StoredField
from cbir.util.batching import batched
from cbir.util.paths import as_path

_BLOCK = 512


class Examples:
    """Numbered in order of path, which is how ties in distance are broken."""

    def __init__(self, corpus: Corpus, field: StoredField) -> None:
        self.corpus = corpus
        self.field = field
        with corpus.reading() as connections:
            given = connections.values(field.name)
            holders = connections.holders(given)
        self.rows: Rows = np.array([names[0].picture_id for names in holders.values()], np.intp)
        self.paths = [as_path(names[0].path) for names in holders.values()]
        self.values = [given[digest] for digest in holders]
        self.index_of = {digest: index for index, digest in enumerate(holders)}
        self._by_row = self.rows.argsort()

    def __len__(self) -> int:
        return len(self.rows)

    def require(self, least: int) -> None:
        if len(self) < least:
            have = f"only {len(self)}" if len(self) else "no"
            need = f" At least {least} are needed." if len(self) else ""
            what = f'the field "{self.field.name}" has {have} {self.field.kind}s on indexed images'
            raise ArgumentError(f"{what}.{need} {HOW_TO_BEGIN}")

    @cached_property
    def labels(self) -> list[str]:
        return sorted(set(self.values))

    @cached_property
    def numbers(self) -> NDArray[np.intp] | Floats:
        """The scores, or each label's place in `labels`."""
        if self.field.kind == "score":
            return np.array(self.values, float)
        place = {label: number for number, label in enumerate(self.labels)}
        return np.array([place[label] for label in self.values], np.intp)

    def nearest(
        self, queries: Sequence[Description], skip: Sequence[int | None], k: int, settings: Settings
    ) -> tuple[Indices, Floats]:
        """Return each query's `k` nearest examples but `skip`, padded with infinite distances."""
        indices, distances = (
            np.zeros((len(queries), k), np.intp),
            np.full((len(queries), k), np.inf),
        )
        rows = self.rows[self._by_row]
        wanted = k + any(own is not None for own in skip)
        request = Request(wanted, space=settings.space, weights=settings.weights)
        searches = self.corpus.search(queries, request, rows)
        for place, (found, own) in enumerate(zip(searches, skip, strict=True)):
            examples = self._by_row[rows.searchsorted(found.rows)]
            order = np.lexsort((examples, found.distances))
            order = order[examples[order] != (-1 if own is None else own)][:k]
            indices[place, : len(order)] = examples[order]
            distances[place, : len(order)] = found.distances[order]
        return indices, distances

    def descriptions(self, indices: Indices, space: str) -> Sequence[Description]:
        return self.corpus.stored(space, self.rows[indices])

    def between(self, indices: Indices, settings: Settings) -> Floats:
        """Return the squared distances among some examples."""
        return squares_among(self.corpus, self.rows[indices], settings)


def squares_among(corpus: Corpus, rows: Rows, settings: Settings) -> Floats:
    groups = group_squares(corpus, rows, settings.space, np.float64)
    weights = settings.weights or {}
    return np.asarray(sum(weights.get(name, 1) ** 2 * part for name, part in groups.items()))


def group_squares(corpus: Corpus, rows: Rows, space: str, dtype: type = np.float32) -> Squares:
    """Compare every two pictures, in each group of features, a block at a time."""
    squares: dict[str, NDArray[np.float32]] = {}
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK)]
    geometry = corpus.space(space)
    for number, down in enumerate(blocks):
        for across in blocks[: number + 1]:
            a = corpus.records(space, 0, rows[down])
            b = a if across == down else corpus.records(space, 0, rows[across])
            for group, part in geometry.squared_distances(a, b).items():
                if group not in squares:
                    squares[group] = np.empty((len(rows), len(rows)), dtype)
                squares[group][down, across], squares[group][across, down] = part, part.T
    return squares


def points_of(corpus: Corpus, rows: Rows, settings: Settings) -> NDArray[np.float32]:
    space = corpus.space(settings.space, settings.weights)
    batches = (np.array(batch) for batch in batched(rows.tolist(), _BLOCK))
    return np.concatenate(
        [space.points(corpus.records(space.name, space.point_level, b)) for b in batches]
    )
