"""The photos that stand for a whole library, labelled or not."""

from typing import NamedTuple

import numpy as np

from cbir.library.core.shard_set import ShardSet
from cbir.search.arrays import Rows

_MOST = 10_000  # the neighbour graph compares all pairs of them, in about two seconds


class _Kept(NamedTuple):
    drawn_from: Rows
    rows: Rows


def sample_of(shards: ShardSet) -> Rows:
    """It goes by digest, so that shards take the very sample that one library would, in its order.

    The same array is returned until the library's pictures change.
    """
    every, kept = shards.searchable_rows(), shards.derived.get("sample")
    if not (isinstance(kept, _Kept) and np.array_equal(kept.drawn_from, every)):
        with shards.reading() as connections:
            by_digest = {digest: row for row, digest in connections.digests(every.tolist()).items()}
        rows = np.array([by_digest[digest] for digest in sorted(by_digest)[:_MOST]], np.intp)
        kept = shards.derived["sample"] = _Kept(every, rows)
    return kept.rows
