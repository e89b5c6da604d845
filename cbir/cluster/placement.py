"""Which shard gets each file. A file that moves stays with its record, and so with its labels."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cbir.ingest.read import file_digest
from cbir.ingest.run import Survey
from cbir.ingest.walk import Seen
from cbir.progress import Progress
from cbir.store import files
from cbir.store.database import Database
from cbir.store.schema import State


def share_out(on_disk: Survey, shards: Sequence[Database], progress: Progress) -> list[Survey]:
    found = on_disk.found
    by_path: dict[bytes, int] = {}
    by_inode: dict[str | None, int] = {}
    vanished: dict[int, dict[bytes, int]] = {}
    for place, shard in enumerate(shards):
        # Wait for any worker that is still writing for an earlier run.
        with shard.long_job(progress), shard.reading() as connection:
            records = [file for file in files.load(connection) if file.state != State.REPLACED]
        for file in records:
            if file.state != State.MISSING or file.path not in by_path:
                by_path[file.path] = place
            by_inode[file.inode] = place
            if file.path not in found.files:
                vanished.setdefault(file.size, {})[file.digest] = place

    def home(seen: Seen) -> int:
        if seen.path in by_path:
            return by_path[seen.path]
        if seen.size in vanished:
            with suppress(OSError, KeyError), open(seen.path, "rb") as stream:
                return vanished[seen.size][file_digest(stream)]
        if seen.inode and seen.inode in by_inode:
            return by_inode[seen.inode]
        # By inode, so that links to one file meet, and an interrupted run chooses the same again.
        key = seen.inode.partition(":")[2].encode() if seen.inode else seen.path
        return zlib.crc32(key) % len(shards)

    shares: list[dict[bytes, Seen]] = [{} for _ in shards]
    for path, seen in found.files.items():
        shares[home(seen)][path] = seen
    return [on_disk._replace(found=replace(found, files=share)) for share in shares]
