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
from cbir.store.images import ImageReader
from cbir.store.shard_connections import gather
from cbir.util.batching import batched
from cbir.util.processes import Workers
from cbir.util.progress import Progress

_SKETCHED_IN_A_TASK = 512
_IMAGES_AT_ONCE = 8  # they stay in the cache
_SKETCHES_AT_ONCE = 8192  # 19 MB, so that no transaction is long


def scanned(shard: Shard, workers: Workers, progress: Progress) -> CopyFinder:
    """Return a finder for the whole library, having compared what is new since the last scan."""
    with shard.database.reading() as connection:
        ids, compared = pictures.all_ids(connection), sketches.extent(connection).compared
        stored = copy_pairs.load(connection) if compared else {}
    known = {pair: CopyPair.from_json(data) if data else None for pair, data in stored.items()}
    load_sketches = partial(sketches_of, shard, ids, workers, progress, keep=True)
    finder = CopyFinder(ids, load_sketches, images_of(shard), known, workers)
    finder.scan(compared, progress)
    if len(ids) and ids[-1] > compared:
        save_verdicts(shard, finder)
    return finder


def save_verdicts(shard: Shard, finder: CopyFinder) -> None:
    # A read-only library gives the same answers; it just cannot remember them.
    with suppress(ReadOnlyError), shard.database.writing() as connection:
        if not sketches.extent(connection).compared:
            copy_pairs.clear(connection)  # any that there are were reached by an older method
        copy_pairs.save(connection, finder.fresh)
        sketches.advance(connection, compared=int(finder.ids[-1]))
    finder.fresh = {}


def copy_families(shards: ShardSet, rows: Rows, progress: Progress) -> Rows:
    """Number the pictures `rows` so that copies of one another share a number."""
    with Workers() as workers:

        def read_sketches(place: int, ids: Rows) -> Records:
            return sketches_of(shards[place], ids, workers, progress)

        # They are known by their places, so the answer does not depend on the number of shards.
        places, load = np.arange(len(rows)), partial(gather, len(shards), rows, read_sketches)
        images = partial(_images_across, list(map(images_of, shards)), rows)
        finder = CopyFinder(places, load, images, {}, workers)
        finder.scan(-1, progress)
    families = finder.families()
    return np.unique([families.of(place)[0] for place in places.tolist()], return_inverse=True)[1]


def images_of(shard: Shard) -> ImageReader:
    return ImageReader(shard.database, shard.pyramid)


def _images_across(readers: list[ImageReader], rows: Rows, places: Rows) -> Pixels:
    return gather(len(readers), rows[places], lambda shard, ids: readers[shard](ids))


def sketches_of(
    shard: Shard, ids: Rows, workers: Workers, progress: Progress, keep: bool = False
) -> Records:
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
    new = np.flatnonzero(~is_stored).tolist()
    tasks = [ids[places] for places in batched(new, _SKETCHED_IN_A_TASK)]
    if made := workers.map(partial(_sketch, images_of(shard)), tasks, "Sketching", progress):
        found[new] = np.concatenate(made)
    with suppress(ReadOnlyError):
        for places in batched(new if keep else (), _SKETCHES_AT_ONCE):
            with shard.database.writing() as connection:
                sketches.LEVEL.write(connection, ids[places], found[places])
                sketches.advance(connection, sketched=int(ids[places[-1]]))
    return found


def _sketch(images: ImageReader, ids: Rows) -> Records:
    starts = range(0, len(ids), _IMAGES_AT_ONCE)
    return np.concatenate([sketch.sketch(images(ids[n : n + _IMAGES_AT_ONCE])) for n in starts])
