"""Make a space ready, and turn images into queries in it."""

from collections.abc import Sequence

from cbir.imaging.types import Pixels
from cbir.library.core.shard_set import ShardSet
from cbir.spaces.geometry import Description
from cbir.spaces.registry import feature_space
from cbir.spaces.space import Download
from cbir.util.progress import Progress


def prepare(
    shards: ShardSet, space: str, queries: int, progress: Progress, *, named: bool = False
) -> None:
    """Build `space` if need be, and tell the warm-up policy how many queries are coming.

    Its model may be downloaded only if the user `named` the space.
    """
    shards.warm_up.expect(queries)
    if features := feature_space(space):
        from cbir.library.index.building import build

        build(shards, features, progress if named else None, progress)


def describe(
    shards: ShardSet, space: str, images: Sequence[Pixels], download: Download
) -> Sequence[Description]:
    """Features are looked up for any picture that is indexed, so that no model need be loaded."""
    if not (features := feature_space(space)):
        return images
    from cbir.library.index.building import features_of

    return features_of(shards, features, images, download)
