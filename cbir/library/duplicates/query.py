"""Find the copies of one image."""

import os

import numpy as np

from cbir.imaging.load import ImageLike, load_image
from cbir.library.duplicates.finder import Finder
from cbir.library.query.directory import entries
from cbir.library.query.query import without
from cbir.library.query.searcher import Searcher
from cbir.library.results import Match
from cbir.matching.candidates import guess_between
from cbir.matching.copy_pair import CopyPair
from cbir.matching.sketch import sketch
from cbir.matching.verify import screen, verify
from cbir.store import files
from cbir.util.progress import Progress

_MOST_GUESSES = 2000


def copies_of(
    searcher: Searcher,
    image: ImageLike,
    folder: bytes | None,
    exclude_self: bool,
    progress: Progress,
) -> list[Match]:
    pixels = load_image(image, searcher.pyramid.top)
    finder = Finder(searcher, progress)
    sketches, query = np.concatenate([finder.sketches, sketch(pixels[None])]), len(finder.rows)
    with searcher.reader.snapshot() as reader:
        scope = reader.scope(folder)
    others = np.flatnonzero(np.isin(finder.rows, scope.rows))
    found: dict[int, CopyPair] = {}
    for screened in screen(sketches, guess_between(sketches, query, others)[:_MOST_GUESSES]):
        source, target = screened.guess["source"], screened.guess["target"]
        row = finder.rows[[min(source, target)]]
        pair = pixels, finder.images(row)[0]
        link = verify(sketches, screened, *(pair if source == query else pair[::-1]))
        if link and link.copy:
            found[row.item()] = link if source == query else link.reversed()
    with searcher.database.reading() as connection:
        names = scope.admits(entries(files.names(connection, list(found))))
    if exclude_self and isinstance(image, str | os.PathLike):
        names = without(names, image)
    matches = (
        Match(name.shown, round(link.disagreement, 6), name.id, link.describe())
        for name in names
        for link in [found[name.picture_id]]
    )
    return sorted(matches, key=lambda match: (match.distance, os.fsencode(match.path)))
