"""Find which of some pictures are copies of which, remembering every pair that was compared."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from cbir.imaging.types import Pixels
from cbir.matching import candidates
from cbir.matching.align import resized
from cbir.matching.copy_pair import CopyPair
from cbir.matching.families import Families
from cbir.matching.verify import screen, verify
from cbir.search.arrays import Records, Rows
from cbir.util.batching import batched
from cbir.util.processes import Workers
from cbir.util.progress import Progress, tracked
from cbir.util.threads import core_count, on_all_cores, one_thread_each

Pair = tuple[int, int]
"""Two pictures' ids. As a key, the lower comes first."""
Verdicts = dict[Pair, CopyPair | None]
Images = Callable[[Rows], Pixels]

_GUESSES_EACH = 2  # a group is found through any of its pairs, so more would mostly cost time
_MOST_ASKING = 8192  # pictures; fewer take less memory, and more calls for each cell of the index
_TASK = 128  # pairs that a worker is given at once
_SCREENED_AT_ONCE, _VERIFIED_AT_ONCE = 32, 8  # more fall out of the cache
_TASKS_IN_A_ROUND = 32  # more keep more cores busy, but skip fewer pairs that are joined already
_ALIKE = 0.03  # a disagreement that the scan cannot tell from none
_CLOSEST_EACH = 3  # of many pictures that look alike, these are tried as each one's copies
_SAMPLES_HELD = 50_000_000  # of those pictures, in all


class _Task(NamedTuple):
    """Some pairs to compare, and all that a worker needs for it. It knows pictures by place."""

    ids: Rows
    sketches: Records
    pairs: Rows


class CopyFinder:
    def __init__(
        self,
        ids: Rows,
        sketches: Callable[[], Records],
        images: Images,
        known: Verdicts,
        workers: Workers,
    ) -> None:
        """Work on the pictures `ids`, which are sorted.

        Args:
            sketches: Gives one for each of `ids`. It is called only if anything is compared.
            images: Gives the stored images of some ids, in any process.
            known: The verdicts of earlier runs.
        """
        self.ids = ids
        self.verdicts = known
        self.fresh: Verdicts = {}
        """The verdicts of this run, until the caller takes them."""
        self.lookalikes: list[Pair] = []
        """The pairs of this run that have all but the same edges, and are not copies."""
        self._load_sketches = sketches
        self._images = images
        self._workers = workers

    def scan(self, after: int, progress: Progress) -> None:
        """Compare the pictures whose ids are above `after` with all the others."""
        everything = np.arange(len(self.ids))
        old, new = np.split(everything, [self.ids.searchsorted(after, "right")])
        if not len(new):
            return
        sketches = self._sketches
        with one_thread_each():
            # Either of two pictures may be the crop, so old ones look for new ones too.
            among_all = candidates.Targets(sketches, everything)
            among_new = candidates.Targets(sketches, new) if len(old) else among_all
            size = min(_MOST_ASKING, -(-len(everything) // core_count()))
            jobs = [(among_all, some) for some in candidates.pieces(new, size)]
            jobs += [(among_new, some) for some in candidates.pieces(old, size)]
            found = on_all_cores(
                lambda job: job[0].nearest(sketches, job[1]), jobs, "Looking for copies", progress
            )
        self._verify_all(candidates.shortlist(np.concatenate(found), _GUESSES_EACH), progress)

    def families(self, joins: Callable[[CopyPair], bool] = lambda pair: pair.copy) -> Families:
        return Families(pair for pair, found in self.verdicts.items() if found and joins(found))

    def knows(self, one: int, other: int) -> bool:
        return key(one, other) in self.verdicts

    def between(self, one: int, other: int) -> CopyPair | None:
        """Return how one picture relates to another, if they are known to be alike."""
        verdict = self.verdicts.get(key(one, other))
        return verdict.reversed() if verdict and other < one else verdict

    def compare(self, pairs: Iterable[Pair], progress: Progress) -> None:
        """Reach a verdict on each of these pairs that has none."""
        new = list(dict.fromkeys(key(*pair) for pair in pairs if not self.knows(*pair)))
        tasks = [self._task(self.ids.searchsorted(some)) for some in batched(new, _TASK)]
        found = self._workers.map(partial(_compare, self._images), tasks, "Comparing", progress)
        for pair, verdict in chain(((pair, None) for pair in new), *found):
            self.note(pair, verdict)

    def closest_pairs(self, family: Sequence[int]) -> list[Pair]:
        """Pair each of many lookalikes with the nearest few, by more detail than a sketch has."""
        planes, area = [], _SAMPLES_HELD / len(family)
        for some in batched(family, _TASK):
            for image in self._images(np.array(some)):
                scale = min(1, (area / image.size) ** 0.5)
                plane = resized(image, *(scale * np.array(image.shape[1::-1]))).astype("f4")
                planes.append((plane.ravel() - plane.mean()) / (plane.std() + 1e-3))
        points = np.array(planes)
        points -= points.mean(axis=0)  # what they share would drown the rest in rounding
        lengths, pairs = np.vecdot(points, points), []
        for some in batched(range(len(family)), _TASK):
            nearest = (lengths - 2 * points[some] @ points.T).argsort(axis=1, kind="stable")
            for place, others in zip(some, nearest[:, : _CLOSEST_EACH + 1].tolist(), strict=True):
                pairs += [(family[place], family[other]) for other in others if other != place]
        return pairs

    def note(self, pair: Pair, verdict: CopyPair | None) -> None:
        if verdict and pair[0] > pair[1]:
            verdict = verdict.reversed()
        if verdict and not verdict.copy and (verdict.confirmed or verdict.disagreement < _ALIKE):
            self.lookalikes.append(pair)
        self.verdicts[key(*pair)] = self.fresh[key(*pair)] = verdict

    @cached_property
    def _sketches(self) -> Records:
        return self._load_sketches()

    def _verify_all(self, guesses: Records, progress: Progress) -> None:
        families, size = self.families(), _TASK * _TASKS_IN_A_ROUND
        # In rounds, so that what is skipped never depends on which worker came first.
        starts = range(0, len(guesses), size)
        for start in tracked(starts, len(starts), "Verifying", progress):
            some = guesses[start : start + size]
            places = np.column_stack([some["source"], some["target"]])
            # Pictures that are joined through others need no verdict of their own yet.
            pairs = enumerate(self.ids[places].tolist())
            apart = [number for number, pair in pairs if not families.are_joined(*pair)]
            tasks = [self._task(places[batch]) for batch in batched(apart, _TASK)]
            for pair, verdict in chain(*self._workers.map(partial(_compare, self._images), tasks)):
                self.note(pair, verdict)
                if verdict.copy:
                    families.join(*pair)

    def _task(self, pairs: Rows) -> _Task:
        places, own = np.unique(pairs, return_inverse=True)
        return _Task(self.ids[places], self._sketches[places], own.reshape(-1, 2))


def key(one: int, other: int) -> Pair:
    return (one, other) if one < other else (other, one)


def _compare(images: Images, task: _Task) -> list[tuple[Pair, CopyPair]]:
    """Return the pairs that are alike."""
    ids, sketches, pairs = task
    guesses = candidates.guess_pairs(sketches, pairs)
    starts = range(0, len(guesses), _SCREENED_AT_ONCE)
    passed = chain(*(screen(sketches, guesses[n : n + _SCREENED_AT_ONCE]) for n in starts))
    found = []
    for batch in batched(passed, _VERIFIED_AT_ONCE):
        both = ids[[[each.guess["source"], each.guess["target"]] for each in batch]]
        stored = images(both.ravel())
        verdicts = verify(sketches, batch, stored[0::2], stored[1::2])
        found += [((a, b), v) for (a, b), v in zip(both.tolist(), verdicts, strict=True) if v]
    return found
