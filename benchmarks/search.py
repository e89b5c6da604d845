"""Warm queries through `Library`, against faiss."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cbir
from benchmarks import peers
from benchmarks.harness import Corpus, Row, load_all, require, time_each, timed
from benchmarks.spaces import many
from cbir.reports.study import Query, Searchable
from cbir.spaces.pyramid import CLASSIC_PYRAMID, Pyramid


def check_ours(results: Sequence[cbir.QueryResult], truth: NDArray[np.float64], k: int) -> None:
    """Require the same images, order and distances as brute force."""
    for result, distances in zip(results, truth, strict=True):
        nearest = np.argsort(distances, kind="stable")[:k].tolist()
        found = [(int(match.path.stem), match.distance) for match in result.matches]
        require(found == [(row, distances[row]) for row in nearest], "cbir gave a wrong answer")


def check_theirs(answers: Sequence[Any], truth: NDArray[np.float64], k: int) -> None:
    """Require the right images, give or take what float32 cannot tell apart."""
    for rows, distances in zip(answers, truth, strict=True):
        kth = np.sort(distances)[min(k, len(distances)) - 1]
        clear = np.flatnonzero(distances < kth * (1 - 1e-3))
        right = np.isin(clear, rows).all() and (distances[rows[rows >= 0]] <= kth * 1.001).all()
        require(right, "a peer gave a wrong answer")


def run(corpus: Corpus) -> Iterator[Row]:
    queries, spare = load_all(corpus.queries), load_all(corpus.spare)
    truth = {
        metric: peers.true_distances(corpus.pixels, queries, metric) for metric in ("l2", "l1")
    }
    with cbir.Library(corpus.db) as library:
        library.warm()

        def versus(peer: peers.Faiss, k: int, metric: Any = "l2") -> Row:
            ask = partial(library.query, k=k, metric=metric)
            time_each(ask, spare)
            ours, results = time_each(ask, queries)
            theirs, answers = time_each(partial(peer.nearest, k=k), queries)
            check_ours(results, truth[metric], k)
            check_theirs(answers, truth[metric], k)
            name = "Manhattan" if metric == "l1" else "One warm query"
            return Row(f"{name}, k={k}", "s", ours, peer.name, theirs)

        def in_range(peer: peers.Faiss, size: int) -> Row:
            radii = np.sort(truth["l2"])[:, min(size, len(corpus.photos)) - 1].tolist()
            ours, results = time_each(lambda q, e: library.query(q, epsilon=e), queries, radii)
            theirs, answers = time_each(peer.within, queries, radii)
            for result, distances, radius in zip(results, truth["l2"], radii, strict=True):
                check_ours([result], distances[None], int((distances <= radius).sum()))
            check_theirs(answers, truth["l2"], size)
            return Row(f"Range query, {size} matches", "s", ours, peer.name, theirs)

        def in_batch(*rivals: peers.Faiss) -> Row:
            batch = many(queries)
            right = peers.true_distances(corpus.pixels, batch, "l2")
            ours, results = timed(lambda: library.query_many(batch))
            check_ours(results, right, 10)
            theirs = {}
            for peer in rivals:
                theirs[peer.name], answers = timed(partial(peer.nearest_many, batch, 10))
                check_theirs(answers, right, 10)
            fastest = min(theirs, key=theirs.__getitem__)
            return Row(f"{len(batch):,} queries at once", "s", [ours], fastest, [theirs[fastest]])

        scan = peers.scan(corpus.pixels, spare, "l2")
        for k, others in ((10, [1]), (100, [])):
            panorama = peers.best_panorama(corpus.pixels, spare, k)
            yield from (versus(panorama, each) for each in (k, *others))
            yield in_range(panorama, k)
            if k == 10:
                yield in_batch(panorama, scan)
            del panorama
        yield versus(scan, 10)
        del scan
        yield versus(peers.scan(corpus.pixels, spare, "l1"), 10, "l1")
        folder = partial(library.query, within=corpus.folder)
        seconds, results = time_each(folder, queries)
        check_ours(results, truth["l2"], 10)
        yield Row("One warm query, k=10, `within=` a folder of them all", "s", seconds)
        costs = [library.query(query).cost for query in queries]
    ours = [cost.coordinates / 1e6 for cost in costs]
    yield Row(
        "Coordinates compared, k=10", "million", ours, "a full scan", [costs[0].full_scan / 1e6]
    )
    classic = Searchable(Pyramid.parse(CLASSIC_PYRAMID), corpus.pixels)
    theirs = [
        classic.run(Query(query, None), 10, spread=False).coordinates / 1e6 for query in queries
    ]
    yield Row("The same", "million", ours, "the classic pyramid", theirs)
