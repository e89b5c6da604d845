"""What the text model makes of the labels' names."""

from collections.abc import Sequence

import numpy as np

from cbir.learn.kernels import Floats
from cbir.learn.names import as_words, head_starts
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import building
from cbir.search.arrays import Rows
from cbir.spaces.geometry import Description
from cbir.spaces.registry import FOR_WORDS, feature_space
from cbir.spaces.space import Download, Features, FeatureSpace
from cbir.util.batching import batched

MOST_NAMES = 1000  # each takes a twentieth of a second to read


def text_space() -> FeatureSpace:
    space = feature_space(FOR_WORDS)
    assert space
    return space


def names_can_join(shards: ShardSet, labels: Sequence[str]) -> bool:
    """Whether there are names to tell apart, and nothing would have to be built or downloaded."""
    return (
        2 <= len(set(filter(None, map(as_words, labels)))) <= MOST_NAMES
        and shards.is_ready(FOR_WORDS)
        and building.bytes_to_download(shards, text_space()) == 0
    )


class Names:
    def __init__(self, shards: ShardSet, phrases: Sequence[str | None], download: Download) -> None:
        self._named = np.array([phrase is not None for phrase in phrases])
        self._head_starts = np.zeros(len(phrases))
        # Captions were whole sentences, and a bare noun is matched less well.
        captions = [f"a photo of {phrase}" for phrase in phrases if phrase is not None]
        model = building.extractor(shards, text_space(), download)
        self._vectors: Features = model.describe_words(captions)

    def level(self, shards: ShardSet, rows: Rows) -> None:
        """Put the names on an equal footing. These pictures must include some of every class."""
        batches = batched(rows.tolist(), 2048)
        parts = [self.cosines(shards.descriptions(FOR_WORDS, np.array(each))) for each in batches]
        self._head_starts = head_starts(np.concatenate(parts))

    def cosines(self, images: Sequence[Description]) -> Floats:
        """Compare each image's text features with each name. One with no words gets NaN."""
        cosines = np.full((len(images), len(self._named)), np.nan)
        cosines[:, self._named] = np.array(images, float) @ self._vectors.T.astype(float)
        return np.asarray(cosines - self._head_starts)
