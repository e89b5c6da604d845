"""Give a library the level of details, once its full images outgrow the memory for them."""

from functools import partial

import numpy as np

from cbir.library.core.shard import Shard
from cbir.library.core.warm_up import DEFAULT_MEMORY
from cbir.search.arrays import Records, Rows
from cbir.spaces.details import DetailedPyramid, can_have_details
from cbir.spaces.pyramid import Pyramid
from cbir.spaces.recipes import PixelRecipe
from cbir.spaces.registry import PIXELS
from cbir.store import pictures, spaces
from cbir.store.images import ImageReader
from cbir.store.levels import levels_of
from cbir.util.batching import batched
from cbir.util.processes import Workers
from cbir.util.progress import Progress, tracked

_BYTES_WORTH_DETAILS = 0.85 * DEFAULT_MEMORY  # of full images; the rest has the other levels
_IN_A_COMMIT, _IN_A_TASK, _READ_AT_ONCE = 2048, 256, 8


def pyramid_to_write(shard: Shard, coming: int, progress: Progress) -> Pyramid:
    """Return the levels that new pictures need. Call in a long job, before adding so many."""
    with shard.database.reading() as connection:
        recipe, ids = spaces.of_pixels(connection), pictures.all_ids(connection)
    detailed = DetailedPyramid(shard.pyramid.sizes)
    if recipe and recipe.details == "built":
        return detailed
    is_large = (len(ids) + coming) * detailed.dimensions >= _BYTES_WORTH_DETAILS
    if is_large and can_have_details(detailed) and _build(shard, detailed, ids, progress):
        return detailed
    return shard.pyramid


def _build(shard: Shard, pyramid: DetailedPyramid, ids: Rows, progress: Progress) -> bool:
    """Make the details from the stored images. No search uses them until all are there."""
    database, level = shard.database, levels_of(PIXELS, pyramid.layouts)[-1]
    with database.writing() as connection:
        spaces.save(connection, PIXELS, PixelRecipe(str(pyramid), "begun"))
        begun = spaces.load(connection)[PIXELS]
    describe = partial(_details_of, ImageReader(database, pyramid), pyramid)
    counted = tracked(ids.tolist(), len(ids), "Adding a level for large libraries", progress)
    with Workers() as workers:
        for batch in batched(counted, _IN_A_COMMIT):
            made = workers.map(describe, list(batched(batch, _IN_A_TASK)))
            with database.writing() as connection:
                level.write(connection, np.array(batch), np.concatenate(made))
    with database.writing() as connection:
        if spaces.load(connection)[PIXELS] != begun:
            return False  # a repair has changed an image meanwhile
        spaces.save(connection, PIXELS, PixelRecipe(str(pyramid), "built"))
    return True


def _details_of(images: ImageReader, pyramid: DetailedPyramid, ids: list[int]) -> Records:
    stacks = (images(np.array(some)) for some in batched(ids, _READ_AT_ONCE))
    return np.concatenate([pyramid.details(image) for stack in stacks for image in stack])
