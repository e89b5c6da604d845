"""Set the copy finder to work on stored pictures, and keep what it finds for the next time."""

from contextlib import suppress
from functools import partial

import numpy as np

from cbir.errors import ReadOnlyError
from cbir.imaging.types import Pixels
from cbir.library.core.shard import Shard
from cbir.library.core.shard_set import ShardSet
from cbir.matching import sketch
from cbir.matching.copy_pair import CopyPair
from cbir.matching.finder import CopyFinder
from cbir.search.arrays import Records, Rows
from cbir.store import copy_pairs, pictures, sketches
from cbir.store.images import stored_images
from cbir.store.shard_connections import gather
from cbir.util.batching import batched
from cbir.util.progress import Progress
from cbir.util.threads import on_all_cores

_IMAGES_AT_ONCE = 64  # 8 MB for each core
_SKETCHES_AT_ONCE = 8192  # 19 MB, so that no transaction is long


def scanned(shard: Shard, progress: Progress) -> CopyFinder:
    """Return a finder for the whole library, having compared what is new since the last scan."""
    with shard.database.reading() as connection:
        ids, compared = pictures.all_ids(connection), sketches.extent(connection).compared
        stored = copy_pairs.load(connection)
    known = {pair: CopyPair.from_json(data) if data else None for pair, data in stored.items()}
    load_sketches = partial(sketches_of, shard, ids, progress, keep=True)
    finder = CopyFinder(ids, load_sketches, partial(images_of, shard), known)
    finder.scan(compared, progress)
    if len(ids) and ids[-1] > compared:
        save_verdicts(shard, finder)
    return finder


def save_verdicts(shard: Shard, finder: CopyFinder) -> None:
    # A read-only library gives the same answers; it just cannot remember them.
    with suppress(ReadOnlyError), shard.database.writing() as connection:
        copy_pairs.save(connection, finder.fresh)
        sketches.advance(connection, compared=int(finder.ids[-1]))
    finder.fresh = {}


def copy_families(shards: ShardSet, rows: Rows, progress: Progress) -> Rows:
    """Number the pictures `rows` so that copies of one another share a number."""

    def load_sketches() -> Records:
        return gather(len(shards), rows, lambda n, ids: sketches_of(shards[n], ids, progress))

    def images(places: Rows) -> Pixels:
        return gather(len(shards), rows[places], lambda n, ids: images_of(shards[n], ids))

    # They are known by their places, so that the answer does not depend on the number of shards.
    finder = CopyFinder(np.arange(len(rows)), load_sketches, images, {})
    finder.scan(-1, progress)
    families = finder.families()
    return np.unique([families[place] for place in range(len(rows))], return_inverse=True)[1]


def images_of(shard: Shard, ids: Rows) -> Pixels:
    with shard.database.reading() as connection:
        return stored_images(connection, shard.pyramid, ids)


def sketches_of(shard: Shard, ids: Rows, progress: Progress, keep: bool = False) -> Records:
    """Read the sketches of `ids`, and make those that are not stored.

    Args:
        keep: Store the new ones. `ids` must then be all the library's pictures, in order.
    """
    found = np.empty(len(ids), sketch.LAYOUT)
    with shard.database.reading() as connection:
        is_stored = ids <= sketches.extent(connection).sketched
    for places in batched(np.flatnonzero(is_stored).tolist(), _SKETCHES_AT_ONCE):
        with shard.database.reading() as connection:
            found[places] = sketches.LEVEL.gather(connection, ids[places])

    def make(places: list[int]) -> None:
        found[places] = sketch.sketch(images_of(shard, ids[places]))

    new = np.flatnonzero(~is_stored).tolist()
    on_all_cores(make, list(batched(new, _IMAGES_AT_ONCE)), "Sketching", progress)
    with suppress(ReadOnlyError):
        for places in batched(new if keep else (), _SKETCHES_AT_ONCE):
            with shard.database.writing() as connection:
                sketches.LEVEL.write(connection, ids[places], found[places])
                sketches.advance(connection, sketched=int(ids[places[-1]]))
    return found
