"""Which shard gets each file. A file that moves stays with its record, and so with its labels."""

import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from cbir.library.core.shard_set import ShardSet
from cbir.library.index.read import file_digest
from cbir.library.index.stamps import Seen
from cbir.library.index.survey import Survey
from cbir.store import files
from cbir.store.files import File
from cbir.store.schema import State
from cbir.util.open_libraries import open_other
from cbir.util.progress import Progress


def share_out(on_disk: Survey, shards: ShardSet, progress: Progress) -> list[Survey]:
    if len(shards) == 1:
        return [on_disk]
    found = on_disk.found
    placement = _Placement(len(shards))
    for place, shard in enumerate(shards):
        # Wait for any worker that is still writing for an earlier run.
        with shard.database.long_job(progress), shard.database.reading() as connection:
            for file in files.load(connection):
                placement.note(file, place, found.files.get(file.path))
    shares: list[dict[bytes, Seen]] = [{} for _ in shards]
    given_up: list[set[bytes]] = [set() for _ in shards]
    for path, seen in found.files.items():
        place = placement.home(seen)
        shares[place][path] = seen
        if (before := placement.by_path.get(path, place)) != place:
            given_up[before].add(path)
    return [
        on_disk._replace(found=replace(found, files=share, excluded=found.excluded | paths))
        for share, paths in zip(shares, given_up, strict=True)
    ]


class _Placement:
    def __init__(self, count: int) -> None:
        self.count = count
        self.by_path: dict[bytes, int] = {}
        self.staying: set[bytes] = set()
        self.by_inode: dict[str | None, int] = {}
        self.departed: dict[int, dict[bytes, int]] = defaultdict(dict)
        """The shards of the files that have left their paths, by size and then by digest."""

    def note(self, file: File, place: int, seen: Seen | None) -> None:
        """Take in a shard's record, and what is now at its path."""
        if file.on_disk or (file.state == State.MISSING and file.path not in self.by_path):
            self.by_path[file.path] = place
        self.by_inode[file.inode] = place
        if file.on_disk and seen and seen.stamp == file.stamp:
            self.staying.add(file.path)
        else:
            self.departed[file.size][file.digest] = place

    def home(self, seen: Seen) -> int:
        if seen.path not in self.staying and seen.size in self.departed:
            with suppress(OSError, KeyError), open_other(seen.path) as stream:
                return self.departed[seen.size][file_digest(stream)]
        if seen.path in self.by_path:
            return self.by_path[seen.path]
        if seen.inode and seen.inode in self.by_inode:
            return self.by_inode[seen.inode]
        # By inode, so that links to one file meet, and an interrupted run chooses the same again.
        key = seen.inode.partition(":")[2].encode() if seen.inode else seen.path
        return zlib.crc32(key) % self.count
