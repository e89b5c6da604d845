"""Choose the HEIC and RAW files to decode whole, since the library may know them that way.

From its preview, a renamed or retagged file would be another picture, and lose its values.
"""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress

from cbir.imaging.kinds import HEADER_BYTES, PREVIEWED, RAW_SUFFIXES, identify
from cbir.library.core.shard_set import ShardSet
from cbir.library.index.stamps import Seen
from cbir.library.index.walk import Walk
from cbir.store import files
from cbir.store.files import File
from cbir.util.open_libraries import open_other

_MOST_METADATA = 1 << 20  # bytes that editing it may add or remove


def to_decode_whole(shards: ShardSet, found: Walk) -> frozenset[bytes]:
    with shards.reading() as connections:
        whole = sorted(connections.files(files.decoded_whole), key=lambda file: file.size)
        if not whole:
            return frozenset()
        known = {file.path for file in connections.files(files.load) if file.on_disk}
    new = [seen for path, seen in found.files.items() if path not in known]
    if not new:
        return frozenset()
    # One that has left its path may have been given another date, too.
    loose = [file for file in whole if file.camera is None or not os.path.lexists(file.path)]
    by_date: dict[str | None, list[File]] = {}
    for file in whole:
        by_date.setdefault(file.taken, []).append(file)

    def may_be_known(seen: Seen) -> bool:
        from cbir.imaging.capture import read_capture

        name = os.fsdecode(seen.path)
        with suppress(OSError), open_other(seen.path) as stream:
            is_raw = os.path.splitext(name)[1].lower() in RAW_SUFFIXES
            if is_raw or identify(stream.read(HEADER_BYTES)) in PREVIEWED:
                same_date = by_date.get(read_capture(stream, name).taken, ())
                return any(_has_size(each, seen.size) for each in (loose, same_date))
        return False

    return frozenset(seen.path for seen in new if may_be_known(seen))


def _has_size(by_size: Sequence[File], size: int) -> bool:
    first = bisect_left(by_size, size - _MOST_METADATA, key=lambda file: file.size)
    return first < bisect_right(by_size, size + _MOST_METADATA, key=lambda file: file.size)
