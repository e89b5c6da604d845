"""`Library`, the public face of cbir."""

import math
import os
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from cbir.errors import ArgumentError
from cbir.imaging import ImageLike
from cbir.paths import PathLike, as_path, real
from cbir.progress import Progress, silent
from cbir.results import Failure, Forgotten, IndexReport, Info, Match, Problem, QueryResult
from cbir.retrieval.query import Request
from cbir.retrieval.searcher import Searcher, require_space
from cbir.search.ladder import Metric
from cbir.spaces import SPACES
from cbir.spaces.pyramid import DEFAULT_PYRAMID, Pyramid
from cbir.store import files, folders, spaces
from cbir.store.database import Database
from cbir.store.schema import State

if TYPE_CHECKING:
    from cbir.annotate.book import Annotations
    from cbir.browse import Images
    from cbir.duplicates.results import Duplicates, Strictness
    from cbir.predict.choices import FitChoices, VoteChoices
    from cbir.predict.results import Finding, Labelled, Predictions, Scored, Tuning
    from cbir.reports.report import Written

DEFAULT_MEMORY = 2 << 30
DEFAULT_TIMEOUT = 60.0


class Library:
    """An index of photos in one SQLite file. It is safe to share between threads.

    Args:
        path: The library file.
        create: Whether to create it if it is absent.
        pyramid: The chain of levels for a new library, such as `"240x180,40x30,8x6,4x3"`.
        memory: How many bytes of levels to keep in memory once the library is warm.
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
        furnish = partial(spaces.save, name="pixels", recipe={"pyramid": str(wanted)})
        self._database = Database(as_path(real(path)), furnish if create else None)
        try:
            with self._database.reading() as connection:
                recipe = spaces.load(connection)["pixels"].recipe
            self.pyramid = Pyramid.parse(recipe["pyramid"])
            if pyramid is not None and wanted != self.pyramid:
                raise ArgumentError(
                    f"{self.path} was made with the pyramid {self.pyramid}. "
                    f"Index into a new library to use {wanted}."
                )
        except BaseException:
            self._database.close()
            raise
        self._searcher = Searcher(self._database, self.pyramid, memory)

    @property
    def path(self) -> Path:
        return self._database.path

    def close(self) -> None:
        self._database.close()
        self._searcher.reader.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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
            jobs: How many files to decode at once. The default is one for each core.
            timeout: Seconds after which a decoder is taken to have hung.
        """
        from cbir.ingest import run

        options = run.Options(_globs(exclude), _globs(include), retry, jobs, timeout)
        space = space or ("semantic" if model else "pixels")
        require_space(space)
        if space != "pixels":
            self._searcher.builder.begin(space, model)
        report = run.index(
            self._database, self.pyramid, list(map(real, folders)), options, progress
        )
        for name in self._vector_spaces():
            try:
                self._searcher.builder.update(name, progress)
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

    def query(
        self,
        image: ImageLike,
        k: int | None = None,
        *,
        epsilon: float | None = None,
        metric: Metric = "l2",
        space: str = "pixels",
        weights: Mapping[str, float] | None = None,
        any_orientation: bool = False,
        within: PathLike | None = None,
        exclude_self: bool = False,
    ) -> QueryResult:
        """Return exactly what a scan of every image would, nearest first.

        Args:
            image: A path, a file's bytes, a Pillow image or a uint8 array.
            k: How many images to return. With neither `k` nor `epsilon`, 10.
            epsilon: Return only images at this distance or nearer.
            metric: `"l2"` for Euclidean distance or `"l1"` for Manhattan.
            space: `"pixels"`, `"appearance"` or `"semantic"`. It is built at first use.
            weights: What to multiply each of the space's feature groups by.
            any_orientation: Take the least distance over the image's eight turns and mirrorings.
            within: Search only this folder.
            exclude_self: Leave out the query's own file. Copies of it stay.
        """
        request = Request(k, epsilon, metric, _folder(within), space, weights, any_orientation)
        return self._searcher.query([image], request, exclude_self, silent)[0]

    def query_many(
        self,
        images: Iterable[ImageLike],
        k: int | None = None,
        *,
        epsilon: float | None = None,
        metric: Metric = "l2",
        space: str = "pixels",
        weights: Mapping[str, float] | None = None,
        any_orientation: bool = False,
        within: PathLike | None = None,
        exclude_self: bool = False,
        progress: Progress = silent,
    ) -> list[QueryResult]:
        """Run `query` for each of `images`."""
        if isinstance(images, str | bytes | os.PathLike):
            raise ArgumentError("query_many takes a list of images; use query for one")
        request = Request(k, epsilon, metric, _folder(within), space, weights, any_orientation)
        return self._searcher.query(list(images), request, exclude_self, progress)

    def sample_distances(
        self, image: ImageLike, *, space: str = "pixels", count: int = 500
    ) -> list[float]:
        """Return the Euclidean distances to a sample of the library, for choosing an epsilon."""
        return self._searcher.sample_distances(image, space, count)

    def warm(self, space: str = "pixels") -> None:
        """Load levels into memory now. Otherwise the second query, or a large batch, does it."""
        self._searcher.warm(space)

    @cached_property
    def annotations(self) -> "Annotations":
        from cbir.annotate.book import Annotations

        return Annotations(self._database)

    @cached_property
    def images(self) -> "Images":
        from cbir.browse import Images

        return Images(self._database, self.pyramid)

    def label(
        self,
        *images: ImageLike,
        field: str | None = None,
        min_confidence: float = 0,
        max_distance: float = math.inf,
        prototypes: int | None = None,
        explain: bool = False,
        save: bool = False,
        progress: Progress = silent,
        **choices: "Unpack[VoteChoices]",
    ) -> "Predictions[Labelled]":
        """Label images and folders, or else every unlabelled image, by their neighbours' vote.

        Args:
            min_confidence: Abstain where the winner has a smaller share of the vote.
            max_distance: Abstain where the nearest example is farther.
            prototypes: Vote over this many LVQ prototypes for each class, not the examples.
            explain: List the voters.
            save: Keep the predictions. They do not vote until accepted.
            choices: `space`, `k`, `kernel`, `width` and `weights`, in place of the tuned ones.
        """
        from cbir.predict.predictor import Predictor

        predictor = Predictor(self._searcher, "label", field, choices, images, progress)
        found = predictor.label(min_confidence, max_distance, prototypes, explain)
        if save:
            predictor.save()
        return found

    def score(
        self,
        *images: ImageLike,
        field: str | None = None,
        explain: bool = False,
        save: bool = False,
        progress: Progress = silent,
        **choices: "Unpack[FitChoices]",
    ) -> "Predictions[Scored]":
        """Score images by local regression. Like `label`, with `method`, `basis` and `ridge`."""
        from cbir.predict.predictor import Predictor

        predictor = Predictor(self._searcher, "score", field, choices, images, progress)
        found = predictor.score(explain)
        if save:
            predictor.save()
        return found

    def tune(
        self,
        field: str | None = None,
        *,
        space: str | None = None,
        save: bool = True,
        progress: Progress = silent,
    ) -> "Tuning":
        """Choose a field's settings by leave-one-out error, in `space` or in all available."""
        from cbir.predict.tuner import tune

        return tune(self._searcher, field, space, save, progress)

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
        from cbir.predict.auditor import audit

        return audit(self._searcher, field, space, limit, with_next, progress)

    def next_to_annotate(
        self, field: str = "label", limit: int = 20, *, progress: Progress = silent
    ) -> "list[Finding]":
        """Return the `next` part of an audit. The field need not have any values yet."""
        from cbir.predict.auditor import next_to_annotate

        return next_to_annotate(self._searcher, field, limit, progress)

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
        from cbir.duplicates.groups import find_duplicates

        return find_duplicates(
            self._searcher, strictness, _folder(within), _folder(against), progress
        )

    def not_duplicates(self, *paths: PathLike, undo: bool = False) -> None:
        """Remember that these files are not duplicates of each other, or take that back."""
        from cbir.duplicates.groups import dismiss

        dismiss(self._database, paths, undo)

    def copies_of(
        self,
        image: ImageLike,
        *,
        within: PathLike | None = None,
        exclude_self: bool = False,
        progress: Progress = silent,
    ) -> list[Match]:
        """Return the edited copies of an image. A distance runs from 0 to 1, for their edges."""
        from cbir.duplicates.query import copies_of

        return copies_of(self._searcher, image, _folder(within), exclude_self, progress)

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
        from cbir.reports.run import write_reports
        from cbir.reports.study import Study

        # A searcher that keeps nothing, or the images would be in memory twice.
        searcher = Searcher(self._database, self.pyramid, memory=0)
        study = Study(searcher, seed, samples, images, queries, field, progress)
        return write_reports(study, name, as_path(real(out)))

    def rms(self, distance: float) -> float:
        """Express a Euclidean distance between pixels as RMS per sample, from 0 to 255."""
        return distance / math.sqrt(self.pyramid.dimensions)

    def epsilon_for_rms(self, rms: float) -> float:
        """Return the radius that admits every image whose `rms` is at most this."""
        # A hair over, so that rounding cannot shut out an image at its own reported RMS.
        return rms * math.sqrt(self.pyramid.dimensions) * (1 + 1e-15)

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

    def check(self, *, repair: bool = False, progress: Progress = silent) -> list[Problem]:
        """Verify the file and every level. A sound library has no problems."""
        from cbir.upkeep.check import check

        return check(self._database, repair, progress)

    def forget(
        self,
        *paths: PathLike,
        missing: bool = False,
        annotations: bool = False,
        dry_run: bool = False,
    ) -> Forgotten:
        """Destroy the records of these files and folders. The photos are not touched.

        Args:
            missing: Forget only files that are missing or replaced; without `paths`, all such.
            annotations: Allow labels and scores to be destroyed too. Otherwise that is an error.
            dry_run: Only count.
        """
        from cbir.upkeep.records import forget

        return forget(
            self._database,
            paths,
            missing=missing,
            with_annotations=annotations,
            dry_run=dry_run,
        )

    def relocate(self, old: PathLike, new: PathLike) -> int:
        """Follow the images under `old` to `new`, without reading them; return how many."""
        from cbir.upkeep.records import relocate

        return relocate(self._database, old, new)

    def carry(self, *paths: PathLike) -> int:
        """Give retouched photos the annotations of those they replaced; return how many."""
        from cbir.upkeep.records import carry

        return carry(self._database, paths)


def _globs(globs: Iterable[str]) -> list[bytes]:
    return list(map(os.fsencode, [globs] if isinstance(globs, str) else globs))


def _folder(path: PathLike | None) -> bytes | None:
    return None if path is None else real(path)
