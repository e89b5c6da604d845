"""Warm pixel queries through `Library`, against faiss."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cbir
from benchmarks import peers
from benchmarks.harness import Corpus, load_all, many, require, time_each
from benchmarks.peers import Faiss
from benchmarks.table import Row
from cbir.imaging.types import Pixels
from cbir.library.reports.study import Query, Searchable
from cbir.spaces.pyramid import CLASSIC_PYRAMID, Pyramid

Truth = NDArray[np.float64]
"""Distances from queries to every image. In a large library, only the first queries have them."""
_BATCH_ROUNDS = 3
_CHECKED_IF_LARGE = {"l2": 200, "l1": 5}


def check_ours(results: Sequence[cbir.QueryResult], truth: Truth, size: int) -> None:
    """Require the same images, order and distances as brute force."""
    for result, distances in zip(results, truth, strict=False):
        nearest = np.argsort(distances, kind="stable")[:size].tolist()
        found = [(int(match.path.stem), match.distance) for match in result.matches]
        require(found == [(row, distances[row]) for row in nearest], "cbir gave a wrong answer")


def check_theirs(answers: Sequence[Any], truth: Truth, size: int) -> None:
    """Require the right images, give or take what float32 cannot tell apart."""
    for rows, distances in zip(answers, truth, strict=False):
        kth = np.sort(distances)[min(size, len(distances)) - 1]
        clear = np.flatnonzero(distances < kth * (1 - 1e-3))
        right = np.isin(clear, rows).all() and (distances[rows[rows >= 0]] <= kth * 1.001).all()
        require(right, "a peer gave a wrong answer")


@dataclass(frozen=True)
class Workload:
    """Queries that each retrieve `size` images: by k, by a radius, or by k and all at once."""

    name: str
    size: int
    ranged: bool = False
    batched: bool = False
    metric: Any = "l2"

    def questions(self, library: cbir.Library, images: Pixels) -> list[tuple[Any, ...]]:
        if self.batched:
            return [(many(images),)] * _BATCH_ROUNDS
        if not self.ranged:
            return [(image,) for image in images]
        nearest = library.query_many(images, self.size)
        return [(i, each.matches[-1].distance) for i, each in zip(images, nearest, strict=True)]

    def ours(self, library: cbir.Library) -> Callable[..., Any]:
        if self.ranged:
            return lambda image, radius: library.query(image, epsilon=radius)
        ask = library.query_many if self.batched else library.query
        return partial(ask, k=self.size, metric=self.metric)

    def theirs(self, peer: Faiss) -> Callable[..., Any]:
        if self.ranged:
            return peer.within
        return partial(peer.nearest_many if self.batched else peer.nearest, k=self.size)

    def time(
        self, ask: Callable[..., Any], questions: list[tuple[Any, ...]]
    ) -> tuple[list[float], Any]:
        seconds, answers = time_each(ask, *zip(*questions, strict=True))
        return seconds, answers[0] if self.batched else answers


NEAREST = Workload("k=10", 10)
BATCH = Workload("1,000 queries at once", 10, batched=True)
MANHATTAN = Workload("Manhattan, k=10", 10, metric="l1")
EUCLIDEAN = [
    NEAREST,
    Workload("k=1", 1),
    Workload("k=100", 100),
    Workload("Range, 10 matches", 10, ranged=True),
    Workload("Range, 100 matches", 100, ranged=True),
    BATCH,
]


def run(corpus: Corpus) -> Iterator[Row]:
    with cbir.Library(corpus.db) as library:
        contest = _Contest(corpus, library)
        if corpus.large:
            yield from (contest.row(workload, None) for workload in (*EUCLIDEAN, MANHATTAN))
        else:
            yield from contest.against_faiss()
        yield contest.filtered()
        yield from contest.coordinates()


class _Contest:
    def __init__(self, corpus: Corpus, library: cbir.Library) -> None:
        self.corpus, self.library = corpus, library
        self.queries, self.spare = load_all(corpus.queries), load_all(corpus.spare)
        asked = {"l2": many(self.queries), "l1": self.queries}  # `many` begins with its images
        if corpus.large:
            asked = {metric: each[: _CHECKED_IF_LARGE[metric]] for metric, each in asked.items()}
        parts = [
            {metric: peers.true_distances(stack, each, metric) for metric, each in asked.items()}
            for stack in corpus.stacks()
        ]
        self.truth = {metric: np.hstack([part[metric] for part in parts]) for metric in asked}
        library.warm()
        if corpus.large:  # so that the system has the file in its cache, as far as it fits
            library.query_many(many(self.queries)[len(self.queries) :], 100)

    def against_faiss(self) -> Iterator[Row]:
        trials = {each: each.questions(self.library, self.spare) for each in EUCLIDEAN}
        del trials[BATCH][1:]

        def trial(workload: Workload, peer: Faiss) -> float:
            return peer.choose_threads(
                lambda: workload.time(workload.theirs(peer), trials[workload])
            )

        vectors = peers.spectra(self.corpus.pixels)
        seconds: dict[Workload, dict[tuple[int, int], float]] = {each: {} for each in EUCLIDEAN}
        for setting in peers.PANORAMA_SETTINGS:
            peer = peers.panorama(vectors, *setting)
            for each in EUCLIDEAN:
                if each.ranged or each.size <= setting[1]:  # faiss needs k within a batch
                    seconds[each][setting] = trial(each, peer)
            del peer
        for each in EUCLIDEAN:
            peer = peers.panorama(vectors, *min(seconds[each], key=seconds[each].__getitem__))
            trial(each, peer)
            yield self.row(each, peer)
            del peer
        del vectors
        for each in (NEAREST, BATCH, MANHATTAN):
            peer, trials[each] = peers.scan(self.corpus.pixels, each.metric), trials[NEAREST][:3]
            if not each.batched:
                trial(each, peer)
            yield self.row(each, peer)
            del peer

    def row(self, workload: Workload, peer: Faiss | None) -> Row:
        ask, truth = workload.ours(self.library), self.truth[workload.metric]
        questions = workload.questions(self.library, self.queries)
        workload.time(ask, workload.questions(self.library, self.spare))
        ours, results = workload.time(ask, questions)
        if workload.ranged:  # ties at the radius all belong
            for result, distances, (_, radius) in zip(results, truth, questions, strict=False):
                check_ours([result], distances[None], int((distances <= radius).sum()))
        else:
            check_ours(results, truth, workload.size)
        if peer is None:
            return Row(f"{workload.name}, API", "s", ours)
        theirs, answers = workload.time(workload.theirs(peer), questions)
        check_theirs(answers, truth, workload.size)
        return Row(f"{workload.name}, API", "s", ours, peer.name, theirs, settings=peer.settings)

    def filtered(self) -> Row:
        folder = self.corpus.links[0].parent
        seconds, results = time_each(partial(self.library.query, within=folder), self.queries)
        count = sum(link.parent == folder for link in self.corpus.links)
        check_ours(results, self.truth["l2"][:, :count], 10)
        return Row("k=10 in a tenth of the library, API", "s", seconds)

    def coordinates(self) -> Iterator[Row]:
        costs = [result.cost for result in self.library.query_many(self.queries)]
        ours, work = [cost.coordinates / 1e6 for cost in costs], "Millions of coordinates, k=10"
        yield Row(work, "", ours, "a full scan", [costs[0].full_scan / 1e6])
        if not self.corpus.large:
            classic = Searchable(Pyramid.parse(CLASSIC_PYRAMID), self.corpus.pixels)
            runs = (classic.run(Query(query, None), 10, spread=False) for query in self.queries)
            yield Row(work, "", ours, "the classic pyramid", [r.coordinates / 1e6 for r in runs])
