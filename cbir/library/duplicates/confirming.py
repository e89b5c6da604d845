"""Have the originals of copy pairs compared, many at a time."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain

from cbir.imaging.types import Size
from cbir.library.duplicates.originals import Look, confirm_each
from cbir.matching.finder import CopyFinder, Pair, key
from cbir.store.files import File
from cbir.util.processes import Workers
from cbir.util.progress import Progress

_PIXELS_IN_A_TASK = 8_000_000  # a tenth of a second's decoding
_PIXELS_OF_OVERHEAD = 200_000  # what even the smallest pair costs


class Confirmer:
    def __init__(
        self,
        finder: CopyFinder,
        files: Mapping[int, Sequence[File]],
        stored: Size,
        workers: Workers,
        progress: Progress,
    ) -> None:
        """`files` are those that may be grouped, by picture. `stored` is the library's size."""
        self._finder, self._files, self._stored = finder, files, stored
        self._workers, self._progress = workers, progress
        self._tried: set[Pair] = set()

    def is_due(self, one: int, other: int) -> bool:
        """Whether these are copies so far, and their originals are yet to be tried."""
        verdict = self._finder.verdicts.get(pair := key(one, other))
        if not verdict or verdict.confirmed or not verdict.copy or pair in self._tried:
            return False
        return one != other and one in self._files and other in self._files

    def confirm_scanned(self) -> None:
        """Confirm what the scan found. Among lookalikes, it may have paired the wrong ones."""
        finder = self._finder
        self.confirm(finder.verdicts)
        families = finder.families(lambda pair: pair.copy or pair.confirmed)
        for first, second in finder.lookalikes:
            families.join(first, second)
        tangled = families.around(first for first, _ in finder.lookalikes)
        members = (sorted(self._files.keys() & each) for each in tangled)
        closest = [pair for each in members if len(each) > 2 for pair in finder.closest_pairs(each)]
        finder.compare(closest, self._progress)
        self.confirm(closest)

    def confirm(self, pairs: Iterable[Pair]) -> None:
        """Compare the originals of those that are due."""
        due = list(dict.fromkeys(key(*pair) for pair in pairs if self.is_due(*pair)))
        self._tried.update(due)
        tasks: list[list[Look]] = []
        load = _PIXELS_IN_A_TASK
        for first, second in due:
            if load >= _PIXELS_IN_A_TASK:
                tasks.append([])
                load = 0
            verdict, sides = (
                self._finder.verdicts[first, second],
                (self._files[first], self._files[second]),
            )
            assert verdict
            tasks[-1].append(Look(verdict, *sides))
            load += _PIXELS_OF_OVERHEAD + sum(each[0].width * each[0].height for each in sides)
        work = partial(confirm_each, stored=self._stored)
        found = self._workers.map(work, tasks, "Comparing the originals", self._progress)
        for pair, verdict in zip(due, chain(*found), strict=True):
            if verdict.confirmed:
                self._finder.note(pair, verdict)
