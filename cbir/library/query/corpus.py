"""What labelling and scoring need of one library or of several, by global row."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import numpy as np

from cbir.imaging.load import ImageLike
from cbir.imaging.types import Pixels
from cbir.library.query.query import Request
from cbir.library.query.searcher import Description, Searcher
from cbir.library.results import QueryResult
from cbir.search.arrays import Records, Rows
from cbir.search.batch import search_many
from cbir.search.engine import Found
from cbir.spaces import Space
from cbir.store import shard_connections
from cbir.util.progress import Progress

if TYPE_CHECKING:
    from cbir.library.index.indexer import Indexer


class Corpus:
    """This searches one library. `cbir.library.cluster` overrides how, for several."""

    def __init__(self, searchers: Sequence[Searcher]) -> None:
        self.searchers = searchers
        self.databases = [searcher.database for searcher in searchers]
        self.pyramid = searchers[0].pyramid

    @property
    def indexer(self) -> "Indexer":
        from cbir.library.index.indexer import Indexer

        return Indexer(self.databases, self.pyramid)

    @property
    def leader(self) -> Searcher:
        """A library with images. Its spaces measure distances as all the others' do."""
        for searcher in self.searchers:
            with searcher.reader.snapshot() as reader:
                if reader.scope().files:
                    break
        return searcher

    def reading(self) -> AbstractContextManager[shard_connections.ShardConnections]:
        return shard_connections.reading(self.databases)

    def prepare(self, space: str, queries: int, progress: Progress) -> None:
        self.searchers[0].prepare(space, queries, progress)

    def query(
        self, images: Iterable[ImageLike], request: Request, exclude_self: bool, progress: Progress
    ) -> list[QueryResult]:
        return self.searchers[0].query(images, request, exclude_self, progress)

    def search(
        self, descriptions: Sequence[Description], request: Request, among: Rows
    ) -> list[Found]:
        """Search the pictures `among`, which are sorted."""
        with self.searchers[0].reader.snapshot() as reader:
            view = reader.view(request.space, request.weights)
            queries = view.encode(descriptions)
            return search_many(view.ladder("l2"), view, among, queries, request.k)

    def describe(self, space: str, images: Sequence[Pixels]) -> Sequence[Description]:
        return self.leader.describe(space, images, self.searchers)

    def space(self, name: str, weights: Mapping[str, float] | None = None) -> Space:
        with self.leader.reader.snapshot() as reader:
            return reader.view(name, weights).space

    def records(self, space: str, level: int, rows: Rows) -> Records:
        ids, places = np.divmod(rows, len(self.searchers))
        parts: list[Records] = []
        for place in np.unique(places).tolist():
            with self.searchers[place].reader.snapshot() as reader:
                parts.append(reader.view(space).records(level, ids[places == place]))
        if len(parts) == 1:
            return parts[0]
        in_order: Records = np.concatenate(parts).take(places.argsort(kind="stable").argsort())
        return in_order

    def stored(self, space: str, rows: Rows) -> Sequence[Description]:
        """Return the descriptions of indexed pictures."""
        if not len(rows):
            return []
        full = self.records(space, 0, rows)
        return list(self.pyramid.images(full) if space == "pixels" else full["vector"])
