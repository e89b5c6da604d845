"""What a `Library` and `Shards` both do."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Self, Unpack

from cbir.errors import ArgumentError
from cbir.imaging.load import ImageLike
from cbir.library.query.corpus import Corpus
from cbir.library.query.query import Request
from cbir.library.results import Forgotten, Problem, QueryResult
from cbir.search.arrays import Metric
from cbir.spaces.pyramid import Pyramid
from cbir.store.database import read_only
from cbir.util.paths import PathLike, real
from cbir.util.progress import Progress, silent

if TYPE_CHECKING:
    from cbir.library.annotations.annotations import Annotations
    from cbir.library.predict.choices import FitChoices, VoteChoices
    from cbir.library.predict.results import Labelled, Predictions, Scored


class Collection(ABC):
    pyramid: Pyramid
    _corpus: Corpus

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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
        request = Request(k, epsilon, metric, real_or_none(within), space, weights, any_orientation)
        return self._corpus.query([image], request, exclude_self, silent)[0]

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
        """Run `query` for each of `images`, taking each as it is when it is yielded."""
        if isinstance(images, str | bytes | os.PathLike):
            raise ArgumentError("query_many takes a list of images; use query for one")
        request = Request(k, epsilon, metric, real_or_none(within), space, weights, any_orientation)
        return self._corpus.query(images, request, exclude_self, progress)

    def build(self, space: str, *, progress: Progress = silent) -> None:
        """Build a space, or bring it up to date, without looking at the folders."""
        self._corpus.prepare(space, 0, progress)

    def read_only(self) -> AbstractContextManager[None]:
        """Return a context in which any write, by this thread or task, raises `ReadOnlyError`."""
        return read_only()

    @cached_property
    def annotations(self) -> "Annotations":
        from cbir.library.annotations.annotations import Annotations

        return Annotations(self._corpus.indexer)

    def check(self, *, repair: bool = False, progress: Progress = silent) -> list[Problem]:
        """Verify the file and every level. A sound library has no problems.

        Args:
            repair: Rebuild what can be derived, and read lost images again. A file that SQLite
                finds damaged is kept, and replaced by one with all that can still be read.
        """
        from cbir.library.upkeep.check import check

        problems, databases = [], self._corpus.databases
        for database in databases:
            name = f"{database.path.name}: " if len(databases) > 1 else ""
            found = check(database, repair, progress)
            problems += [Problem(name + each.description, each.repaired) for each in found]
        if repair and problems:
            self._corpus.indexer.catch_up(progress)
        return problems

    def forget(
        self,
        *paths: PathLike,
        missing: bool = False,
        annotations: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> Forgotten:
        """Destroy the records of these files and folders. The photos are not touched.

        If any of them may have moved or come back, the known folders are indexed first.

        Args:
            missing: Forget only files that are missing or replaced; without `paths`, all such.
            annotations: Allow labels and scores to be destroyed too. Otherwise that is an error.
            dry_run: Only count.
        """
        from cbir.library.upkeep.records import forget

        return forget(
            self._corpus.indexer,
            paths,
            missing=missing,
            with_annotations=annotations,
            dry_run=dry_run,
            progress=progress,
        )

    def carry(
        self, *paths: PathLike, source: PathLike | None = None, progress: Progress = silent
    ) -> int:
        """Give retouched photos the annotations of their originals; return how many.

        Args:
            paths: Only these files and folders. The default is every retouched photo.
            source: The path that the original has, or last had, if cbir cannot tell.
        """
        from cbir.library.upkeep.carry import carry

        return carry(self._corpus.indexer, paths, source, progress)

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
        from cbir.library.predict.predictor import Predictor

        self._refresh(images, progress)
        predictor = Predictor(self._corpus, "label", field, choices, images, progress)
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
        """Score images by local regression. Like `label`, with `method`, `basis` and `ridge`.

        Scores stay within the range of the given ones, unless `extrapolate` is true.
        """
        from cbir.library.predict.predictor import Predictor

        self._refresh(images, progress)
        predictor = Predictor(self._corpus, "score", field, choices, images, progress)
        found = predictor.score(explain)
        if save:
            predictor.save()
        return found

    def _refresh(self, images: Iterable[ImageLike], progress: Progress) -> None:
        paths = [image for image in images if isinstance(image, str | os.PathLike)]
        self._corpus.indexer.refresh_if_writable(paths, progress)

    def rms(self, distance: float) -> float:
        """Express a Euclidean distance between pixels as RMS per sample, from 0 to 255."""
        return distance / math.sqrt(self.pyramid.dimensions)

    def epsilon_for_rms(self, rms: float) -> float:
        """Return the radius that admits every image whose `rms` is at most this."""
        # A hair over, so that rounding cannot shut out an image at its own reported RMS.
        return rms * math.sqrt(self.pyramid.dimensions) * (1 + 1e-15)


def globs(patterns: Iterable[str]) -> list[bytes]:
    return list(map(os.fsencode, [patterns] if isinstance(patterns, str) else patterns))


def real_or_none(path: PathLike | None) -> bytes | None:
    return None if path is None else real(path)
