"""The libraries that a verb works on. One library is the case of one shard."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from cbir.errors import ArgumentError, LibraryError
from cbir.library.core.runner import Here, Runner
from cbir.library.core.shard import Extractors, Shard
from cbir.library.core.warm_up import WarmUp
from cbir.search.arrays import Records, Rows
from cbir.spaces.geometry import Description, Geometry
from cbir.store.shard_connections import ShardConnections, gather


class ShardSet:
    """Pictures and files are known by their global numbers: see `ShardConnections`."""

    def __init__(
        self,
        paths: Sequence[Path],
        memory: int,
        *,
        create: bool = False,
        pyramid: str | None = None,
        runner: Runner | None = None,
    ) -> None:
        # Where the searching is done elsewhere, there is nothing to keep here.
        self.warm_up = WarmUp(0 if runner else memory, len(paths))
        self._shards: list[Shard] = []
        self.runner = runner or Here(self._shards)
        self.building = threading.RLock()
        """Held while a space is built, so that threads do not do that work twice."""
        self.derived: dict[str, object] = {}
        """What jobs keep between calls, by name. Each checks that its own is still current."""
        extractors: Extractors = {}
        try:
            if not memory >= 0:
                raise ArgumentError(f"memory must be at least 0 bytes, not {memory}")
            for path in paths:
                shard = Shard(path, self.warm_up, extractors, create=create, pyramid=pyramid)
                self._shards.append(shard)
            require_same("pyramid", {shard: shard.pyramid for shard in self})
        except BaseException:
            self.close()
            raise
        self.pyramid = self[0].pyramid
        self.path = Path(os.path.commonpath(paths))

    def __iter__(self) -> Iterator[Shard]:
        return iter(self._shards)

    def __len__(self) -> int:
        return len(self._shards)

    def __getitem__(self, place: int) -> Shard:
        return self._shards[place]

    def close(self) -> None:
        for shard in self:
            shard.close()
        self.runner.close()
        self.derived.clear()

    def only(self, what: str) -> Shard:
        """Return the one shard, for a verb that cannot span several."""
        if len(self) > 1:
            raise ArgumentError(f"{what} does not work on shards. Open one of them at a time.")
        return self[0]

    @contextmanager
    def reading(self) -> Iterator[ShardConnections]:
        with ExitStack() as stack:
            connections = [stack.enter_context(shard.database.reading()) for shard in self]
            yield ShardConnections([shard.database.path for shard in self], connections)

    @contextmanager
    def writing(self) -> Iterator[ShardConnections]:
        """An error undoes the changes in every library."""
        with ExitStack() as stack:
            connections = [stack.enter_context(shard.database.writing()) for shard in self]
            yield ShardConnections([shard.database.path for shard in self], connections)

    def revisions(self) -> list[int]:
        """Return numbers that change after any commit."""
        found = []
        for shard in self:
            with shard.database.reading():
                found.append(shard.database.revision())
        return found

    def first_nonempty(self) -> Shard:
        """Return a shard with images. Its spaces measure distances as all the others' do."""
        for shard in self if len(self) > 1 else ():
            with shard.snapshot() as snapshot:
                if snapshot.scope().file_count:
                    return shard
        return self[0]

    def has_images(self) -> bool:
        with self.first_nonempty().snapshot() as snapshot:
            return snapshot.scope().file_count > 0

    def is_ready(self, space: str) -> bool:
        """Whether every searchable image has its records in `space`."""
        for shard in self:
            with shard.snapshot() as snapshot:
                if not snapshot.is_current(space) and snapshot.scope().file_count:
                    return False
        return True

    def searchable_rows(self) -> Rows:
        parts = []
        for place, shard in enumerate(self):
            with shard.snapshot() as snapshot:
                parts.append(snapshot.scope().rows * len(self) + place)
        return np.sort(np.concatenate(parts))

    def geometry(self, space: str, weights: Mapping[str, float] | None = None) -> Geometry:
        with self.first_nonempty().snapshot() as snapshot:
            return snapshot.view(space, weights).geometry

    def records(self, space: str, level: int, rows: Rows) -> Records:
        def read(place: int, ids: Rows) -> Records:
            with self[place].snapshot() as snapshot:
                return snapshot.view(space).records(level, ids)

        return gather(len(self), rows, read)

    def descriptions(self, space: str, rows: Rows) -> Sequence[Description]:
        """Return indexed pictures as queries in `space`."""
        return self.geometry(space).descriptions(self.records(space, 0, rows)) if len(rows) else []


def require_same(what: str, values: Mapping[Shard, Any], cure: str = "") -> None:
    """Refuse shards that differ in something that their distances depend on."""
    for (first, expected), (shard, value) in pairwise(values.items()):
        if value != expected:
            raise LibraryError(
                f"{first.database.path} and {shard.database.path} differ in their {what} "
                f"({expected} and {value}), so their distances do not compare.{cure}"
            )
