"""Find which of some pictures are copies of which, remembering every pair that was compared."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import ThreadpoolController

from cbir.imaging.types import Pixels
from cbir.matching import candidates
from cbir.matching.copy_pair import CopyPair
from cbir.matching.verify import Screened, screen, verify
from cbir.search.arrays import Records, Rows
from cbir.util.batching import batched
from cbir.util.progress import Progress, silent, tracked
from cbir.util.threads import on_all_cores

Task = TypeVar("Task")
Result = TypeVar("Result")
Pair = tuple[int, int]
"""Two pictures' ids. As a key, the lower comes first."""
Verdicts = dict[Pair, CopyPair | None]

_GUESSES_EACH = 2  # a group is found through any of its pairs, so more would mostly cost time
_BATCH = 64  # guesses aligned at once: enough to hide NumPy's calls
_BATCHES_IN_A_ROUND = 8  # more keep more cores busy, but skip fewer pairs that are joined already
_BLAS = ThreadpoolController()


class CopyFinder:
    def __init__(
        self,
        ids: Rows,
        sketches: Callable[[], Records],
        images: Callable[[Rows], Pixels],
        known: Verdicts,
    ) -> None:
        """Work on the pictures `ids`, which are sorted.

        Args:
            sketches: Gives one for each of `ids`. It is called only if anything is compared.
            images: Gives the stored images of some ids, from any thread.
            known: The verdicts of earlier runs.
        """
        self.ids = ids
        self.verdicts = known
        self.fresh: Verdicts = {}
        """The verdicts of this run, until the caller takes them."""
        self._load_sketches = sketches
        self._images = images

    def scan(self, after: int, progress: Progress) -> None:
        """Compare the pictures whose ids are above `after` with all the others."""
        everything = np.arange(len(self.ids))
        old, new = np.split(everything, [self.ids.searchsorted(after, "right")])
        if not len(new):
            return
        sketches = self._sketches
        # Either of two pictures may be the crop, so old ones look for new ones too.
        among_all, among_new = (candidates.Targets(sketches, each) for each in (everything, new))
        jobs = [(among_all, some) for some in candidates.pieces(new)]
        jobs += [(among_new, some) for some in candidates.pieces(old)]
        found = _in_parallel(
            lambda job: job[0].nearest(sketches, job[1]), jobs, "Looking for copies", progress
        )
        self._verify_all(candidates.shortlist(np.concatenate(found), _GUESSES_EACH), progress)

    def families(self) -> DisjointSet:
        """Return the sets of pictures that copy pairs join."""
        families = DisjointSet(self.ids.tolist())
        for (first, second), verdict in self.verdicts.items():
            if verdict and verdict.copy and first in families and second in families:
                families.merge(first, second)
        return families

    def between(self, one: int, others: Sequence[int]) -> list[CopyPair | None]:
        """Return how one picture relates to each of the others, comparing them if need be."""
        new = [other for other in others if _key(one, other) not in self.verdicts]
        if new:
            place, places = int(self.ids.searchsorted(one)), self.ids.searchsorted(new)
            for other in new:
                self._note((one, other), None)
            for batch in _batches(candidates.guess_between(self._sketches, place, places)):
                for pair, verdict in self._verified(batch):
                    self._note(pair, verdict)
        found = (self.verdicts[_key(one, other)] for other in others)
        return [
            verdict.reversed() if verdict and other < one else verdict
            for other, verdict in zip(others, found, strict=True)
        ]

    @cached_property
    def _sketches(self) -> Records:
        return self._load_sketches()

    def _verify_all(self, guesses: Records, progress: Progress) -> None:
        families = self.families()

        def check(some: Records) -> list[tuple[Pair, CopyPair | None]]:
            # Pictures that are joined through others need no verdict of their own yet.
            apart = [not families.connected(*self._pair(guess)) for guess in some]
            return self._verified(some[apart])

        # In rounds, so that what is skipped never depends on which thread came first.
        rounds = list(batched(_batches(guesses), _BATCHES_IN_A_ROUND))
        for batches in tracked(rounds, len(rounds), "Verifying", progress):
            for pair, verdict in chain.from_iterable(_in_parallel(check, batches)):
                if verdict:
                    self._note(pair, verdict)
                    if verdict.copy:
                        families.merge(*pair)

    def _pair(self, guess: np.void) -> Pair:
        return int(self.ids[guess["source"]]), int(self.ids[guess["target"]])

    def _verified(self, guesses: Records) -> list[tuple[Pair, CopyPair | None]]:
        def judged(screened: Screened) -> tuple[Pair, CopyPair | None]:
            pair = self._pair(screened.guess)
            return pair, verify(self._sketches, screened, *self._images(np.array(pair)))

        return list(map(judged, screen(self._sketches, guesses)))

    def _note(self, pair: Pair, verdict: CopyPair | None) -> None:
        if verdict and pair[0] > pair[1]:
            verdict = verdict.reversed()
        self.verdicts[_key(*pair)] = self.fresh[_key(*pair)] = verdict


def _key(one: int, other: int) -> Pair:
    return min(one, other), max(one, other)


def _batches(guesses: Records) -> list[Records]:
    return [guesses[start : start + _BATCH] for start in range(0, len(guesses), _BATCH)]


def _in_parallel(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    job: str = "",
    progress: Progress = silent,
) -> list[Result]:
    with _BLAS.limit(limits=1):  # its own threads would only compete with these
        return on_all_cores(function, tasks, job, progress)
