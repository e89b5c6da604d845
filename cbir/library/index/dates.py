"""Give the records of an older library their dates and cameras, from the files' headers alone."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from cbir.library.core.shard_set import ShardSet
from cbir.library.index.stamps import is_unchanged
from cbir.store import files
from cbir.store.files import File
from cbir.util.batching import batched
from cbir.util.processes import Workers
from cbir.util.progress import Progress

_HEADERS_IN_A_TASK = 1000


def read_dates(shards: ShardSet, progress: Progress) -> None:
    for shard in shards:
        with shard.database.reading() as connection:
            unread = files.with_unread_header(connection)
        if not any(map(is_unchanged, unread)):
            continue
        shard.database.require_writable()
        with Workers() as workers:
            tasks = list(batched(unread, _HEADERS_IN_A_TASK))
            found = dict(chain(*workers.map(_captures, tasks, "Reading dates", progress)))
        if found:
            with shard.database.writing() as connection:
                files.set_captures(connection, found)


def _captures(records: Sequence[File]) -> list[tuple[File, tuple[str | None, str]]]:
    from cbir.imaging.capture import read_capture

    found = []
    for file in filter(is_unchanged, records):
        with suppress(OSError), open(file.path, "rb") as stream:
            capture = read_capture(stream, os.fsdecode(file.path), file.format)
            found.append((file, (capture.taken, capture.camera)))
    return found
