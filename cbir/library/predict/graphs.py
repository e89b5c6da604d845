"""The neighbour graph of a library's photos. It is kept, so that relabelling is quick."""

import numpy as np

from cbir.learn.lvq import Points
from cbir.learn.settings import Settings
from cbir.learn.spreading import IN_MODELS, IN_PLAIN_FEATURES, NeighbourGraph, Reach
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.examples import Examples, points_of
from cbir.spaces.registry import get_space

MOST_NODES = 10_000  # all pairs are compared once, in about two seconds


class LibraryGraph:
    def __init__(self, shards: ShardSet, settings: Settings) -> None:
        self._geometry = shards.geometry(settings.space)
        self._weights = settings.weights
        self._rows = shards.searchable_rows()
        with shards.reading() as connections:
            digests = connections.digests(self._rows.tolist())
        # By digest, so that shards take the very sample that one library would.
        by_digest = {digest: row for row, digest in digests.items()}
        nodes = np.array([by_digest[digest] for digest in sorted(by_digest)[:MOST_NODES]])
        blend = IN_MODELS if get_space(settings.space).default_model else IN_PLAIN_FEATURES
        self.graph = NeighbourGraph(points_of(shards, nodes, settings), blend)
        self._columns: dict[bytes, Reach] = {}

    def serves(self, shards: ShardSet, settings: Settings) -> bool:
        return (
            self._geometry is shards.geometry(settings.space)
            and self._weights == settings.weights
            and np.array_equal(self._rows, shards.searchable_rows())
        )

    def reach(self, examples: Examples, points: Points) -> Reach:
        """Only the examples that are new since the last call are spread."""
        columns = {key: column for key, column in self._columns.items() if key in examples.index_of}
        if new := [digest for digest in examples.index_of if digest not in columns]:
            spread = self.graph.spread(points[[examples.index_of[digest] for digest in new]])
            columns.update(zip(new, map(np.copy, spread.T), strict=True))
        self._columns = columns
        return np.column_stack([columns[digest] for digest in examples.index_of])


def graph_of(shards: ShardSet, settings: Settings) -> LibraryGraph:
    with shards.building:
        kept = shards.derived.get("graph")
        if not (isinstance(kept, LibraryGraph) and kept.serves(shards, settings)):
            kept = shards.derived["graph"] = LibraryGraph(shards, settings)
        return kept
