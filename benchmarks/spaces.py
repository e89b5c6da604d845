"""Queries in a vector space, against faiss on the same points."""

from collections.abc import Iterator
from pathlib import Path

import faiss
import numpy as np

import cbir
from benchmarks.harness import CORES, Corpus, cost_of, load_all, many, require, time_each, timed
from benchmarks.table import Row
from cbir.imaging.types import Pixels
from cbir.learn.settings import Settings
from cbir.library.predict.examples import points_of
from cbir.library.query.describe import describe


def run(corpus: Corpus) -> Iterator[Row]:
    yield cost_of("Build `appearance`, CLI", corpus.db, "index", "--space=appearance")
    yield from compare(corpus.db, "appearance", load_all(corpus.queries))


def compare(db: Path, space: str, images: Pixels) -> Iterator[Row]:
    with cbir.Library(db) as library:
        library.warm(space)
        # The peer needs the space's own points and transform, which are not public.
        geometry = library._shards.geometry(space)
        rows = library._shards.searchable_rows()
        points = points_of(library._shards, rows, Settings(space))
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points)
        faiss.omp_set_num_threads(CORES)

        def transform(batch: Pixels) -> np.ndarray:
            features = np.array(describe(library._shards, space, list(batch), None))
            return geometry.points(features.view(geometry.layouts[0]).ravel())

        def theirs(batch: Pixels) -> np.ndarray:
            return np.asarray(index.search(transform(batch), 10)[0])

        def check(results: list[cbir.QueryResult], squares: np.ndarray) -> None:
            ours = np.array([[match.distance for match in each.matches] for each in results])
            # Identical files repeat a distance for us, and are one point for the peer.
            for mine, other in zip(ours**2, squares, strict=True):
                distinct = np.unique(mine)
                require(np.allclose(distinct, other[: len(distinct)], atol=2e-3), "answers differ")

        library.query(images[0], space=space)
        seconds, results = time_each(lambda image: library.query(image, space=space), images)
        peer, squares = time_each(lambda image: theirs(image[None])[0], images)
        check(results, np.array(squares))
        yield Row(f"k=10 in `{space}`, API", "s", seconds, "faiss `IndexFlatL2`", peer)
        if space == "appearance":
            batch = many(images)
            elapsed, results = timed(lambda: library.query_many(batch, space=space))
            other, found = timed(lambda: theirs(batch))
            check(results, found)
            yield Row(
                "1,000 queries at once in `appearance`, API",
                "s",
                [elapsed],
                "faiss `IndexFlatL2`",
                [other],
            )
