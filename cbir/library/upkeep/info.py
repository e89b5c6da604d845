"""What libraries hold, in sum."""

import os
from collections import Counter

from cbir.library.core.shard_set import ShardSet
from cbir.library.results import Failure, Info, distinct_failures
from cbir.store import files, folders, spaces
from cbir.store.schema import State
from cbir.util.paths import as_path


def info(shards: ShardSet) -> Info:
    with shards.reading() as connections:
        counts = sum((Counter(files.counts(each)) for each in connections), Counter[str]())
        stored = [each for own in connections for each in spaces.with_features(own).values()]
        return Info(
            path=shards.path,
            images=counts[State.PRESENT],
            pictures=len(shards.searchable_rows()),
            missing=counts[State.MISSING],
            failures=len(failures(shards)),
            bytes=sum(shard.database.path.stat().st_size for shard in shards),
            pyramid=str(shards.pyramid),
            spaces={each.name: each.recipe.to_json() for each in stored},
            folders=list(map(as_path, sorted(connections.known_folders()))),
            excludes=list(map(os.fsdecode, sorted(connections.excludes()))),
        )


def failures(shards: ShardSet) -> list[Failure]:
    with shards.reading() as connections:
        return distinct_failures(
            (Failure(as_path(path), reason) for path, _, reason in folders.failures(connection))
            for connection in connections
        )
