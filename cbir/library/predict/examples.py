"""The annotated pictures of one field, and exact search among them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.learn.kernels import Floats
from cbir.learn.settings import Settings
from cbir.learn.validation import Indices, Squares, leave_out
from cbir.library.annotations.fields import how_to_begin
from cbir.library.core.shard_set import ShardSet
from cbir.library.query.request import Request
from cbir.library.query.search import batch_size, search
from cbir.search.arrays import Rows
from cbir.spaces.geometry import Description
from cbir.spaces.registry import PIXELS
from cbir.store.annotations import StoredField
from cbir.util.batching import batched
from cbir.util.paths import as_path
from cbir.util.text import contents

_VOTERS_AT_ONCE = 65_536
_BLOCK = 512  # pictures compared at a time: 66 MB of full images on each side


class Examples:
    """Numbered in order of path, which is how ties in distance are broken."""

    def __init__(
        self, shards: ShardSet, field: StoredField, given: Mapping[bytes, Any] | None = None
    ) -> None:
        """`given` has values by picture, to take in place of all the field's."""
        self.shards = shards
        self.field = field
        with shards.reading() as connections:
            given = connections.values(field.name) if given is None else given
            holders = connections.holders(given)
        self.rows: Rows = np.array([names[0].picture_id for names in holders.values()], np.intp)
        self._names = [names[0].path for names in holders.values()]
        self.values = [given[digest] for digest in holders]
        self.index_of = {digest: index for index, digest in enumerate(holders)}
        self._by_row = self.rows.argsort()

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, indices: Indices) -> Examples:
        """Return these examples, as if the others had no value."""
        digests = list(self.index_of)
        return Examples(self.shards, self.field, {digests[i]: self.values[i] for i in indices})

    def require(self, least: int) -> None:
        if len(self) < least:
            have = f"only {len(self)} of the" if len(self) else "no"
            need = f" At least {least} are needed." if len(self) else ""
            held = contents(self.field.kind)
            what = f'the field "{self.field.name}" has {held} on {have} indexed images'
            raise ArgumentError(f"{what}.{need} {how_to_begin(self.field.kind)}")

    @cached_property
    def paths(self) -> list[Path]:
        return list(map(as_path, self._names))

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

    @cached_property
    def classes(self) -> Indices:
        """`numbers`, for a field of labels."""
        return self.numbers.astype(np.intp)

    def batch_size(self, settings: Settings) -> int:
        """How many images to ask about at once. With very many voters, each takes much memory."""
        k = len(self) if settings.k == "all" else settings.k
        return max(64, min(batch_size(self.shards, settings.space), _VOTERS_AT_ONCE // k))

    def nearest(
        self,
        queries: Sequence[Description],
        k: int,
        settings: Settings,
        own: Sequence[int | None] | None = None,
        family: Indices | None = None,
    ) -> tuple[Indices, Floats]:
        """Return each query's `k` nearest examples, padded with infinite distances.

        Args:
            own: The example that each query is, if any. It is left out of its own neighbours.
            family: A number for each example. Those that share a query's are left out too.
        """
        family = np.arange(len(self)) if family is None else family
        barred = np.array([-1 if index is None else family[index] for index in own or [None]])
        wanted = k + np.bincount(family)[barred[barred >= 0]].max(initial=0)
        indices = np.zeros((len(queries), wanted), np.intp)
        distances = np.full(indices.shape, np.inf)
        rows = self.rows[self._by_row]
        request = Request(wanted, space=settings.space, weights=settings.weights)
        for place, found in enumerate(search(self.shards, queries, request, rows)):
            examples = self._by_row[rows.searchsorted(found.rows)]
            order = np.lexsort((examples, found.distances))[:wanted]
            indices[place, : len(order)] = examples[order]
            distances[place, : len(order)] = found.distances[order]
        return leave_out(indices, distances, family[indices] == barred[:, None], k)

    def nearest_others(
        self, own: Sequence[int], k: int, settings: Settings, family: Indices | None = None
    ) -> tuple[Indices, Floats]:
        """Return the neighbours of some of the examples themselves, for leave-one-out."""
        queries = self.shards.descriptions(settings.space, self.rows[list(own)])
        return self.nearest(queries, k, settings, own, family)

    def images(self, indices: Indices) -> Sequence[Description]:
        return self.shards.descriptions(PIXELS, self.rows[indices])

    def between(self, indices: Indices, settings: Settings) -> Floats:
        """Return the squared distances among some examples."""
        return squares_among(self.shards, self.rows[indices], settings)


def squares_among(shards: ShardSet, rows: Rows, settings: Settings) -> Floats:
    groups = group_squares(shards, rows, settings.space, np.float64)
    weights = settings.weights or {}
    return np.asarray(sum(weights.get(name, 1) ** 2 * part for name, part in groups.items()))


def group_squares(shards: ShardSet, rows: Rows, space: str, dtype: type = np.float32) -> Squares:
    """Compare every two pictures, in each group of features, a block at a time."""
    squares: dict[str, NDArray[np.float32]] = {}
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK)]
    geometry = shards.geometry(space)
    for number, down in enumerate(blocks):
        a = shards.records(space, 0, rows[down])
        for across in blocks[: number + 1]:
            b = a if across == down else shards.records(space, 0, rows[across])
            for group, part in geometry.squared_distances(a, b).items():
                if group not in squares:
                    squares[group] = np.empty((len(rows), len(rows)), dtype)
                squares[group][down, across], squares[group][across, down] = part, part.T
    return squares


def points_of(shards: ShardSet, rows: Rows, settings: Settings) -> NDArray[np.float32]:
    geometry = shards.geometry(settings.space, settings.weights)
    batches = (np.array(batch) for batch in batched(rows.tolist(), _BLOCK))
    return np.concatenate(
        [geometry.points(shards.records(settings.space, geometry.point_level, b)) for b in batches]
    )
