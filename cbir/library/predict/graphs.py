"""The neighbour graph of a library's photos. It is kept, so that relabelling is quick."""

import numpy as np

from cbir.learn.lvq import Points
from cbir.learn.settings import Settings
from cbir.learn.spreading import IN_MODELS, IN_PLAIN_FEATURES, NeighbourGraph, Reach
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.examples import Examples, points_of
from cbir.library.predict.sample import sample_of
from cbir.spaces.registry import get_space


class LibraryGraph:
    def __init__(self, shards: ShardSet, settings: Settings) -> None:
        self._geometry = shards.geometry(settings.space)
        self._weights = settings.weights
        self._nodes = sample_of(shards)
        blend = IN_MODELS if get_space(settings.space).default_model else IN_PLAIN_FEATURES
        self.graph = NeighbourGraph(points_of(shards, self._nodes, settings), blend)
        self._columns: dict[bytes, Reach] = {}

    def serves(self, shards: ShardSet, settings: Settings) -> bool:
        return (
            self._geometry is shards.geometry(settings.space)
            and self._weights == settings.weights
            and self._nodes is sample_of(shards)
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
