"""Link a library's pictures to their copies, remembering what has been compared."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import ThreadpoolController

from cbir.errors import ReadOnlyError
from cbir.imaging.types import Pixels
from cbir.library.query.searcher import Searcher
from cbir.matching import candidates, sketch
from cbir.matching.copy_pair import CopyPair
from cbir.matching.verify import Screened, screen, verify
from cbir.search.arrays import Records, Rows
from cbir.store import Connection, copy_pairs, pictures, spaces
from cbir.store.catalogue import SKETCHES, stored_images
from cbir.store.copy_pairs import Pair
from cbir.util.batching import batched
from cbir.util.progress import Progress
from cbir.util.threads import core_count

T = TypeVar("T")
R = TypeVar("R")
_GUESSES_EACH = 2
_BATCH = 64
_BLAS = ThreadpoolController()


class Finder:
    """Works on `rows`, or the whole library. Only work on the whole library is saved."""

    def __init__(self, searcher: Searcher, progress: Progress, rows: Rows | None = None) -> None:
        self.searcher = searcher
        self.progress = progress
        self.whole = rows is None
        with searcher.database.reading() as connection:
            self.rows = pictures.all_ids(connection) if rows is None else np.sort(rows)
            stored = spaces.load(connection).get(sketch.NAME)
        self._unsaved: dict[Pair, CopyPair | None] = {}
        self._sketched = (stored and stored.built_through) or 0
        self._compared = stored.recipe["compared_through"] if stored and self.whole else 0

    @cached_property
    def links(self) -> dict[Pair, CopyPair | None]:
        with self.searcher.database.reading() as connection:
            saved = copy_pairs.load(connection) if self.whole else {}
        return {pair: data and CopyPair.from_json(data) for pair, data in saved.items()}

    @cached_property
    def sketches(self) -> Records:
        """One for each of `rows`."""
        sketches = np.empty(len(self.rows), sketch.LAYOUT)
        old = int(self.rows.searchsorted(self._sketched, "right"))
        for places in candidates.pieces(np.arange(old)):
            with self.searcher.database.reading() as connection:
                sketches[places] = SKETCHES.gather(connection, self.rows[places])
        new = list(batched(range(old, len(self.rows)), _BATCH))
        made = self._in_parallel(
            "Sketching", lambda some: sketch.sketch(self.images(self.rows[some])), new
        )
        for some, records in zip(new, made, strict=True):
            sketches[some] = records
        for some in batched(range(old, len(self.rows)), 8192):
            self._remember(partial(_save_sketches, rows=self.rows[some], records=sketches[some]))
        return sketches

    def images(self, rows: Rows) -> Pixels:
        with self.searcher.database.reading() as connection:
            return stored_images(connection, self.searcher.pyramid, rows)

    def scan(self) -> None:
        """Compare the pictures that are new since the last scan with all the others."""
        everything = np.arange(len(self.rows))
        old, new = np.split(everything, [self.rows.searchsorted(self._compared, "right")])
        if not len(new):
            return
        # Either of two pictures may be the crop, so old ones look for new ones too.
        among_all, among_new = (
            candidates.Targets(self.sketches, each) for each in (everything, new)
        )
        jobs = [(among_all, some) for some in candidates.pieces(new)]
        jobs += [(among_new, some) for some in candidates.pieces(old)]
        found = self._in_parallel(
            "Looking for copies", lambda job: job[0].nearest(self.sketches, job[1]), jobs
        )
        guesses = candidates.shortlist(np.concatenate(list(found)), _GUESSES_EACH)
        families = self.families()

        def check(some: Records) -> list[tuple[Pair, CopyPair | None]]:
            # Pictures that are linked through others need no link of their own yet.
            apart = [not families.connected(*self._pair(guess)) for guess in some]
            return self._verified(some[apart])

        batches = [guesses[start : start + _BATCH] for start in range(0, len(guesses), _BATCH)]
        # In rounds, so that what is skipped never depends on which thread came first.
        rounds = list(batched(batches, 8))
        for done, some in enumerate(rounds):
            self.progress("Verifying", done, len(rounds))
            for results in list(self._in_parallel(None, check, some)):
                for pair, link in results:
                    if link:
                        self._note(pair, link)
                        if link.copy:
                            families.merge(*pair)
        self._compared = int(self.rows[-1])
        self.save(force=True)

    def families(self) -> DisjointSet:
        families = DisjointSet(self.rows.tolist())
        for pair, link in self.links.items():
            if link and link.copy and pair[0] in families and pair[1] in families:
                families.merge(*pair)
        return families

    def between(self, one: int, others: Sequence[int]) -> list[CopyPair | None]:
        """Return the link from one picture to each of the others, comparing them if need be."""
        new = [other for other in others if (min(one, other), max(one, other)) not in self.links]
        if new:
            place, places = int(self.rows.searchsorted(one)), self.rows.searchsorted(new)
            for other in new:
                self._note((one, other), None)
            guesses = candidates.guess_between(self.sketches, place, places)
            for start in range(0, len(guesses), _BATCH):
                for pair, link in self._verified(guesses[start : start + _BATCH]):
                    self._note(pair, link)
        found = (self.links[min(one, other), max(one, other)] for other in others)
        return [
            link.reversed() if link and other < one else link
            for other, link in zip(others, found, strict=True)
        ]

    def save(self, force: bool = False) -> bool:
        """Return whether there was anything new to save."""

        def write(connection: Connection) -> None:
            copy_pairs.save(connection, self._unsaved)
            spaces.save(connection, sketch.NAME, {"compared_through": self._compared})

        if new := bool(self._unsaved) or force:
            self._remember(write)
            self._unsaved = {}
        return new

    def _pair(self, guess: np.void) -> Pair:
        return int(self.rows[guess["source"]]), int(self.rows[guess["target"]])

    def _verified(self, guesses: Records) -> list[tuple[Pair, CopyPair | None]]:
        def judged(screened: Screened) -> tuple[Pair, CopyPair | None]:
            pair = self._pair(screened.guess)
            return pair, verify(self.sketches, screened, *self.images(np.array(pair)))

        return list(map(judged, screen(self.sketches, guesses)))

    def _note(self, pair: Pair, link: CopyPair | None) -> None:
        if pair[0] > pair[1]:
            pair, link = pair[::-1], link and link.reversed()
        self.links[pair] = self._unsaved[pair] = link

    def _remember(self, write: Callable[[Connection], None]) -> None:
        """A read-only library gives the same answers; it just cannot remember them."""
        if self.whole:
            with suppress(ReadOnlyError), self.searcher.database.writing() as connection:
                write(connection)

    def _in_parallel(
        self, job: str | None, function: Callable[[T], R], tasks: Sequence[T]
    ) -> Iterator[R]:
        threads = ThreadPoolExecutor(core_count())
        try:
            with _BLAS.limit(limits=1):
                for done, result in enumerate(threads.map(function, tasks), 1):
                    if job:
                        self.progress(job, done, len(tasks))
                    yield result
        finally:
            threads.shutdown(cancel_futures=True)


def _save_sketches(connection: Connection, rows: Rows, records: Records) -> None:
    if sketch.NAME not in spaces.load(connection):
        spaces.start(connection, sketch.NAME, {"compared_through": 0})
    SKETCHES.write(connection, rows, records)
    spaces.advance(connection, sketch.NAME, int(rows[-1]))


def copy_families(searcher: Searcher, rows: Rows, progress: Progress) -> Rows:
    """Number the pictures `rows` so that copies of one another share a number."""
    finder = Finder(searcher, progress, rows)
    finder.scan()
    families = finder.families()
    return np.unique([families[row] for row in rows.tolist()], return_inverse=True)[1]
