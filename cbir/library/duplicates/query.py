"""Find the copies of one image."""

import os

import numpy as np

from cbir.imaging.load import ImageLike, load_image
from cbir.library.core.shard_set import ShardSet
from cbir.library.duplicates.scanning import images_of, sketches_of
from cbir.library.query.answers import without
from cbir.library.results import Match
from cbir.matching.candidates import guess_between
from cbir.matching.copy_pair import CopyPair
from cbir.matching.sketch import sketch
from cbir.matching.verify import screen, verify
from cbir.store import pictures
from cbir.store.filters import Filter
from cbir.util.progress import Progress

_MOST_GUESSES = 2000  # bounds the time for an image that thousands resemble, such as a blank page


def copies_of(
    shards: ShardSet, image: ImageLike, wanted: Filter, exclude_self: bool, progress: Progress
) -> list[Match]:
    shard = shards.only("A search for copies")
    pixels = load_image(image, shard.pyramid.top)
    with shard.snapshot() as snapshot:
        ids, rows = pictures.all_ids(snapshot.connection), snapshot.scope(wanted).rows
    stored = sketches_of(shard, ids, progress, keep=True)
    sketches, query = np.concatenate([stored, sketch(pixels[None])]), len(ids)
    guesses = guess_between(sketches, query, np.flatnonzero(np.isin(ids, rows)))
    found: dict[int, CopyPair] = {}
    for screened in screen(sketches, guesses[:_MOST_GUESSES]):
        source, target = screened.guess["source"], screened.guess["target"]
        row = ids[[min(source, target)]]
        both = pixels, images_of(shard, row)[0]
        pair = verify(sketches, screened, *(both if source == query else both[::-1]))
        if pair and pair.copy:
            found[row.item()] = pair if source == query else pair.reversed()
    with shard.snapshot() as snapshot:
        files = snapshot.scope(wanted).paths.look_up(snapshot.connection, list(found))
    if exclude_self and isinstance(image, str | os.PathLike):
        files = without(files, [image])
    pairs = (found[file.picture_id] for file in files)
    matches = (
        Match(file.path, round(pair.disagreement, 6), file.id, pair.describe())
        for file, pair in zip(files, pairs, strict=True)
    )
    return sorted(matches, key=lambda match: (match.distance, bytes(match.path)))
