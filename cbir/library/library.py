"""`Library`, the public face of cbir."""

import os
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbir.errors import ArgumentError
from cbir.imaging.load import ImageLike
from cbir.library.collection import Collection, globs, real_or_none
from cbir.library.index import DEFAULT_TIMEOUT
from cbir.library.query.corpus import Corpus
from cbir.library.query.searcher import Searcher, require_space
from cbir.library.results import Failure, IndexReport, Info, Match
from cbir.spaces import SPACES
from cbir.spaces.pyramid import DEFAULT_PYRAMID, Pyramid
from cbir.store import files, folders, spaces
from cbir.store.database import Database
from cbir.store.schema import State
from cbir.util.paths import PathLike, as_path, real
from cbir.util.progress import Progress, silent

if TYPE_CHECKING:
    from cbir.library.browse import Images
    from cbir.library.duplicates.results import Duplicates, Strictness
    from cbir.library.predict.results import Finding, Tuning
    from cbir.library.reports.report import Written

DEFAULT_MEMORY = 2 << 30


class Library(Collection):
    """An index of photos in one SQLite file. It is safe to share between threads.

    Args:
        path: The library file.
        create: Whether to create it if it is absent.
        pyramid: The chain of levels for a new library, such as `"240x180,40x30,8x6,4x3"`.
        memory: How many bytes a warm library may use, for its levels and compiled code.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        create: bool = True,
        pyramid: str | None = None,
        memory: int = DEFAULT_MEMORY,
    ) -> None:
        wanted = Pyramid.parse(DEFAULT_PYRAMID if pyramid is None else pyramid)
        if not memory >= 0:
            raise ArgumentError(f"memory must be at least 0 bytes, not {memory}")
        initialise = partial(spaces.save, name="pixels", recipe={"pyramid": str(wanted)})
        self._database = Database(as_path(real(path)), initialise if create else None)
        try:
            self.pyramid = Pyramid.parse(self._database.pyramid)
            if pyramid is not None and wanted != self.pyramid:
                raise ArgumentError(
                    f"{self.path} was made with the pyramid {self.pyramid}. "
                    f"Index into a new library to use {wanted}."
                )
        except BaseException:
            self._database.close()
            raise
        self._searcher = Searcher(self._database, self.pyramid, memory)
        self._corpus = Corpus([self._searcher])

    @property
    def path(self) -> Path:
        return self._database.path

    def close(self) -> None:
        self._database.close()
        self._searcher.reader.release()

    def __repr__(self) -> str:
        return f"Library({str(self.path)!r})"

    def index(
        self,
        *folders: PathLike,
        space: str | None = None,
        model: str | None = None,
        exclude: Iterable[str] = (),
        include: Iterable[str] = (),
        retry: bool = False,
        jobs: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        progress: Progress = silent,
    ) -> IndexReport:
        """Bring `folders`, or else every known folder, up to date. Photos are only read.

        Args:
            space: Build this space too. Spaces that the library has are always kept current.
            model: The semantic space's model: a name on the Hugging Face hub, or a folder.
            exclude: Globs for names to pass over, in this run and later ones.
            include: Globs to take back out of that list.
            retry: Try again the files that failed before, even if they have not changed.
            jobs: How many images to work on at once. The default is one for each core.
            timeout: Seconds after which a decoder is taken to have hung.
        """
        from cbir.library.index.survey import Options, check_folders

        options = Options(globs(exclude), globs(include), retry, jobs, timeout)
        space = space or ("semantic" if model else "pixels")
        require_space(space)
        check_folders([self._database], requested := list(map(real, folders)))
        if space != "pixels":
            self._searcher.builder.begin(space, model)
        report = self._corpus.indexer.index(requested, options, progress)
        for name in self._vector_spaces():
            try:
                self._searcher.builder.update(name, progress, jobs)
            except ArgumentError as error:  # such as an extra that this machine lacks
                report.stale_spaces[name] = str(error)
        return report

    def refit(self, space: str, *, model: str | None = None, progress: Progress = silent) -> None:
        """Fit a space's scaling to today's photos, or change its model. Distances will change."""
        require_space(space)
        if space == "pixels":
            raise ArgumentError("pixels are not fitted to anything")
        self._searcher.builder.refit(space, progress, model)

    def _vector_spaces(self) -> dict[str, dict[str, Any]]:
        with self._database.reading() as connection:
            found = spaces.load(connection)
        return {name: stored.recipe for name, stored in found.items() if name in SPACES[1:]}

    def sample_distances(
        self, image: ImageLike, *, space: str = "pixels", count: int = 500
    ) -> list[float]:
        """Return the Euclidean distances to a sample of the library, for choosing an epsilon."""
        return self._searcher.sample_distances(image, space, count)

    def warm(self, space: str = "pixels") -> None:
        """Load levels into memory now. Otherwise the second query, or a large batch, does it."""
        self._searcher.warm(space)

    @cached_property
    def images(self) -> "Images":
        from cbir.library.browse import Images

        return Images(self._database, self.pyramid)

    def tune(
        self,
        field: str | None = None,
        *,
        space: str | None = None,
        save: bool = True,
        progress: Progress = silent,
    ) -> "Tuning":
        """Choose a field's settings by leave-one-out error, in `space` or in all available."""
        from cbir.library.predict.tuner import tune

        return tune(self._corpus, field, space, save, progress)

    def audit(
        self,
        field: str | None = None,
        *,
        space: str | None = None,
        limit: int = 20,
        with_next: bool = True,
        progress: Progress = silent,
    ) -> "list[Finding]":
        """Return up to `limit` each of suspect values, outliers, and images to annotate next."""
        from cbir.library.predict.auditor import audit

        return audit(self._corpus, field, space, limit, with_next, progress)

    def next_to_annotate(
        self, field: str = "label", limit: int = 20, *, progress: Progress = silent
    ) -> "list[Finding]":
        """Return the `next` part of an audit. The field need not have any values yet."""
        from cbir.library.predict.auditor import next_to_annotate

        return next_to_annotate(self._corpus, field, limit, progress)

    def duplicates(
        self,
        strictness: "Strictness" = "copies",
        *,
        within: PathLike | None = None,
        against: PathLike | None = None,
        progress: Progress = silent,
    ) -> "Duplicates":
        """Group the copies of each picture, and suggest which to keep. Nothing is deleted.

        Args:
            strictness: `"identical"` files, edited `"copies"` too, or `"similar"` shots too.
            within: Look only in this folder.
            against: Report only what already has a copy in this folder, which is the one kept.
        """
        from cbir.library.duplicates.groups import find_duplicates

        self._corpus.indexer.refresh_if_writable(list(filter(None, (within, against))), progress)
        return find_duplicates(
            self._searcher, strictness, real_or_none(within), real_or_none(against), progress
        )

    def not_duplicates(self, *paths: PathLike, undo: bool = False) -> None:
        """Remember that these files are not duplicates of each other, or take that back."""
        from cbir.library.duplicates.groups import dismiss

        located = self._corpus.indexer.locate(paths, silent)
        dismiss(self._database, [each.record for found in located for each in found], undo)

    def copies_of(
        self,
        image: ImageLike,
        *,
        within: PathLike | None = None,
        exclude_self: bool = False,
        progress: Progress = silent,
    ) -> list[Match]:
        """Return the edited copies of an image. A distance runs from 0 to 1, for their edges."""
        from cbir.library.duplicates.query import copies_of

        return copies_of(self._searcher, image, real_or_none(within), exclude_self, progress)

    def report(
        self,
        name: str,
        out: PathLike,
        *,
        queries: PathLike | None = None,
        samples: int = 30,
        images: int = 10_000,
        seed: int = 0,
        field: str | None = None,
        progress: Progress = silent,
    ) -> "Written":
        """Run the experiment `name`, or `"all"`, and write its page, figures and tables to `out`.

        Args:
            queries: A folder to draw the queries from, instead of the library.
            samples: How many queries to ask.
            images: How many images to study at most. They are held in memory.
        """
        from cbir.library.reports.run import write_reports
        from cbir.library.reports.study import Study

        # A searcher that keeps nothing, or the images would be in memory twice.
        searcher = Searcher(self._database, self.pyramid, memory=0)
        study = Study(Corpus([searcher]), seed, samples, images, queries, field, progress)
        return write_reports(study, name, as_path(real(out)))

    def info(self) -> Info:
        with self._database.reading() as connection:
            counts = files.counts(connection)
            return Info(
                path=self.path,
                images=counts[State.PRESENT],
                pictures=len(set(files.searchable(connection).tolist())),
                missing=counts[State.MISSING],
                failures=len(folders.failures(connection)),
                bytes=self.path.stat().st_size,
                pyramid=str(self.pyramid),
                spaces=self._vector_spaces(),
                folders=list(map(as_path, folders.folders.all(connection))),
                excludes=list(map(os.fsdecode, folders.excludes.all(connection))),
            )

    def failures(self) -> list[Failure]:
        """Return the files and folders that could not be read when last tried."""
        with self._database.reading() as connection:
            stored = folders.failures(connection)
        return [Failure(as_path(failure.path), failure.reason) for failure in stored]

    def relocate(self, old: PathLike, new: PathLike) -> int:
        """Follow the images under `old` to `new`, without reading them; return how many."""
        from cbir.library.upkeep.records import relocate

        return relocate(self._database, old, new)
