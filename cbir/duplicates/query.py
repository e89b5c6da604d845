"""Find the copies of one image."""

import os

import numpy as np

from cbir.duplicates.candidates import guess_between
from cbir.duplicates.finder import Finder
from cbir.duplicates.link import Link, describe
from cbir.duplicates.verify import screen, verify
from cbir.imaging import ImageLike, load_image
from cbir.progress import Progress
from cbir.results import Match
from cbir.retrieval.directory import entries
from cbir.retrieval.query import without
from cbir.retrieval.searcher import Searcher
from cbir.spaces.sketch import sketch
from cbir.store import files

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
    found: dict[int, Link] = {}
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
        Match(name.shown, round(link.disagreement, 6), name.id, describe(link))
        for name in names
        for link in [found[name.picture_id]]
    )
    return sorted(matches, key=lambda match: (match.distance, os.fsencode(match.path)))
