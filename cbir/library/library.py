"""`Library`, the public face of cbir. Each verb is written once, over a set of shards.

A method imports its job's package only when it is called, to keep a one-off query quick.
"""

from __future__ import annotations  # lets `inspect.signature` show names that are not imported

import math
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.core.warm_up import DEFAULT_MEMORY
from cbir.library.index import DEFAULT_TIMEOUT
from cbir.library.query.describe import prepare
from cbir.library.results import (
    Box,
    Failure,
    Forgotten,
    IndexReport,
    Info,
    Match,
    Problem,
    QueryResult,
)
from cbir.search.arrays import Metric
from cbir.spaces.pyramid import Pyramid
from cbir.spaces.registry import PIXELS, feature_space
from cbir.store.database import read_only
from cbir.store.filters import Filter, in_folder
from cbir.util.paths import PathLike, as_path, real
from cbir.util.progress import Progress, silent

if TYPE_CHECKING:
    from cbir.imaging.load import ImageLike
    from cbir.library.annotations.annotations import Annotations
    from cbir.library.browse import Images
    from cbir.library.duplicates.decisions import Decisions
    from cbir.library.duplicates.deletion import DeletionList
    from cbir.library.duplicates.holding import Moves
    from cbir.library.duplicates.results import Duplicates, Strictness
    from cbir.library.filtering import Tests
    from cbir.library.outputs.dataset import Exported
    from cbir.library.outputs.listing import Listed
    from cbir.library.outputs.vectors import Vectors
    from cbir.library.predict.choices import FitChoices, VoteChoices
    from cbir.library.predict.results import Finding, Labelled, Predictions, Scored, Tuning
    from cbir.library.reports.report import Written


class Library:
    """An index of photos in one SQLite file. Threads may share it, and search at the same time.

    An *image* is a path, a file's bytes, a Pillow image or a uint8 array. A long method takes
    `progress`, which it calls with a job's name, the steps done, and the steps in all or None.

    Args:
        path: The library file.
        create: Whether to create it if it is absent.
        pyramid: The chain of levels for a new library, such as `"240x180,40x30,8x6,4x3"`.
        memory: How many bytes a warm library may use, for its levels and compiled code.

    Example:
        with cbir.Library("photos.db") as library:
            library.index("holiday/")
            print(library.query("beach.jpg").matches)
    """

    def __init__(
        self,
        path: PathLike,
        *,
        create: bool = True,
        pyramid: str | None = None,
        memory: int = DEFAULT_MEMORY,
    ) -> None:
        self._shards = ShardSet([as_path(real(path))], memory, create=create, pyramid=pyramid)

    @property
    def path(self) -> Path:
        """The library file, or the folder that holds all the shards."""
        return self._shards.path

    @property
    def pyramid(self) -> Pyramid:
        """The chain of levels at which images are stored."""
        return self._shards.pyramid

    @cached_property
    def annotations(self) -> Annotations:
        """The labels and scores, as in `library.annotations.set("cat", "a.jpg")`."""
        from cbir.library.annotations.annotations import Annotations

        return Annotations(self._shards)

    @cached_property
    def images(self) -> Images:
        """What is indexed, as in `library.images.page(label="cat")`."""
        from cbir.library.browse import Images

        return Images(self._shards)

    @cached_property
    def decisions(self) -> Decisions:
        """What you have decided about duplicates, as in `library.decisions.keep("a.jpg")`."""
        from cbir.library.duplicates.decisions import Decisions

        return Decisions(self._shards)

    def close(self) -> None:
        """Let go of the file and of all memory. Leaving a `with` block does this.

        Example:
            library.close()
        """
        self._shards.close()

    def _filter(self, within: PathLike | None, taken: str | int | None, where: Tests) -> Filter:
        if taken is None and not where:
            return in_folder(within)
        from cbir.library.filtering import choose

        return choose(self._shards, within, taken, where)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    def read_only(self) -> AbstractContextManager[None]:
        """Return a context in which any write, by this thread or task, raises `LibraryError`.

        Example:
            with library.read_only():
                library.query("beach.jpg", space="appearance")  # it will not build the space
        """
        return read_only()

    # Indexing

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
        """Bring folders up to date, and add them if they are new. Photos are only read.

        Args:
            folders: The default is every known folder.
            space: Build this space too. Spaces that the library has are always kept current.
            model: The space's model: a name on the Hugging Face hub, or a folder.
            exclude: Globs for names to pass over, in this run and later ones.
            include: Globs to take back out of that list.
            retry: Try again the files that failed before, even if they have not changed.
            jobs: How many images to work on at once. The default is one for each core, or on a
                cluster one for each shard.
            timeout: Seconds after which a decoder is taken to have hung.
            progress: See `Library`.

        Example:
            report = library.index("~/Pictures", exclude=["*.gif"])
        """
        from cbir.library.index.indexer import index
        from cbir.library.index.survey import Options

        options = Options(_globs(exclude), _globs(include), retry, jobs, timeout)
        return index(self._shards, list(map(real, folders)), space, model, options, progress)

    def build(self, space: str, *, progress: Progress = silent) -> None:
        """Build a space, or bring it up to date, without looking at the folders.

        If it has a model that is not on this machine, that is downloaded.

        Args:
            space: Its name.
            progress: See `Library`.

        Example:
            library.build("appearance")
        """
        from cbir.library.index.building import fetch_model

        prepare(self._shards, space, 0, progress, named=True)
        if (features := feature_space(space)) and self._shards.has_images():
            fetch_model(self._shards, features, progress)

    def refit(self, space: str, *, model: str | None = None, progress: Progress = silent) -> None:
        """Fit a space's scaling to today's photos, or change its model. Distances will change.

        Args:
            space: Its name.
            model: Compute the whole space again with this model.
            progress: See `Library`.

        Example:
            library.refit("appearance")
        """
        from cbir.library.index.building import refit

        refit(self._shards, space, model, progress)

    def download_size(self, space: str) -> int | None:
        """Return how many bytes building a space would download, or None if that is unknown.

        Args:
            space: Its name.

        Example:
            print(library.download_size("text") / 1e6, "MB")
        """
        from cbir.library.index.building import bytes_to_download

        features = feature_space(space)
        return bytes_to_download(self._shards, features) if features else 0

    # Searching

    def find(
        self,
        words: str | None = None,
        k: int | None = None,
        *,
        like: ImageLike | Iterable[ImageLike] = (),
        unlike: ImageLike | Iterable[ImageLike] = (),
        not_words: str | Iterable[str] = (),
        epsilon: float | None = None,
        space: str | None = None,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        progress: Progress = silent,
    ) -> QueryResult:
        """Return exactly the nearest images to a blend of words and examples.

        The first call downloads the space's model and builds the space.

        Args:
            words: What the photos should show.
            like, unlike: Images that they should, or should not, resemble. These are left out.
            not_words: What they should not show.
            space: The default is `"text"` if there are any words, and otherwise `"semantic"`.
            k, epsilon, within, taken, where: See `query`.
            progress: See `Library`.

        Example:
            for match in library.find("in the snow", like="dog.jpg", not_words="people").matches:
                print(match.path)
        """
        from cbir.library.query.finding import find
        from cbir.library.query.request import Request
        from cbir.library.wish import Wish

        wish = Wish.of(words, not_words, like, unlike)
        request = Request(
            k, epsilon, "l2", self._filter(within, taken, where), space or wish.best_space
        )
        return find(self._shards, wish, request, progress)

    def query(
        self,
        image: ImageLike,
        k: int | None = None,
        *,
        epsilon: float | None = None,
        metric: Metric = "l2",
        space: str = PIXELS,
        weights: Mapping[str, float] | None = None,
        any_orientation: bool = False,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        exclude_self: bool = False,
    ) -> QueryResult:
        """Return exactly what a scan of every image would, nearest first.

        Args:
            image: What to search by. It need not be indexed.
            k: How many images to return. With neither `k` nor `epsilon`, 10.
            epsilon: Return only images at this distance or nearer.
            metric: `"l2"` for Euclidean distance or `"l1"` for Manhattan.
            space: What to compare, such as `"appearance"`. It is built at first use.
            weights: What to multiply each of the space's feature groups by.
            any_orientation: Take the least distance over the image's eight turns and mirrorings.
            within: Search only this folder.
            taken: Only photos from this time, such as `"2019"` or `"2019-06..2020"`.
            where: Only those that pass these tests, such as `"label=dog"` or `"rating>=4"`.
            exclude_self: Leave out the query's own file. Copies of it stay.

        Example:
            for match in library.query("beach.jpg", k=5).matches:
                print(match.path, match.distance)
        """
        (result,) = self.query_many(
            [image],
            k,
            epsilon=epsilon,
            metric=metric,
            space=space,
            weights=weights,
            any_orientation=any_orientation,
            within=within,
            taken=taken,
            where=where,
            exclude_self=exclude_self,
        )
        return result

    def query_many(
        self,
        images: Iterable[ImageLike],
        k: int | None = None,
        *,
        epsilon: float | None = None,
        metric: Metric = "l2",
        space: str = PIXELS,
        weights: Mapping[str, float] | None = None,
        any_orientation: bool = False,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        exclude_self: bool = False,
        progress: Progress = silent,
    ) -> list[QueryResult]:
        """Run `query` for many images, which is faster than one at a time.

        Args:
            images: Each is taken as it is when it is yielded.
            k, epsilon, metric, space, weights, any_orientation, exclude_self: See `query`.
            within, taken, where: See `query`.
            progress: See `Library`.

        Example:
            first, second = library.query_many(["a.jpg", "b.jpg"], k=3)
        """
        from cbir.library.query import answers
        from cbir.library.query.request import Request

        if isinstance(images, str | bytes | os.PathLike):
            raise ArgumentError("query_many takes a list of images; use query for one")
        request = Request(k, epsilon, metric, self._filter(within, taken, where), space, weights)
        return answers.query(self._shards, images, request, any_orientation, exclude_self, progress)

    def sample_distances(
        self, image: ImageLike, *, space: str = PIXELS, count: int = 500
    ) -> list[float]:
        """Return the Euclidean distances to a sample of the library, for choosing an epsilon.

        Args:
            image: What to measure from.
            space: What to compare.
            count: How many pictures to sample.

        Example:
            radius = library.sample_distances("beach.jpg")[5]  # admits about one in a hundred
        """
        from cbir.library.query import answers

        return answers.sample_distances(self._shards, image, space, count)

    def warm(self, space: str = PIXELS) -> None:
        """Load levels and compiled code now. Otherwise the second query, or a large batch, does.

        Only this waits for the compiler, which runs once after an install.

        Args:
            space: The space that will be searched.

        Example:
            library.warm()
        """
        prepare(self._shards, space, 0, silent, named=True)
        for shard in self._shards:
            shard.warm(space)

    def rms(self, distance: float) -> float:
        """Express a distance as the root mean square for each sample, from 0 to 255.

        Args:
            distance: A Euclidean distance between pixels.

        Example:
            library.rms(match.distance)
        """
        return distance / math.sqrt(self.pyramid.dimensions)

    def epsilon_for_rms(self, rms: float) -> float:
        """Return the radius that admits every image whose `rms` is at most this.

        Args:
            rms: From 0 to 255.

        Example:
            library.query("beach.jpg", epsilon=library.epsilon_for_rms(20))
        """
        # A hair over, so that rounding cannot shut out an image at its own reported RMS.
        return rms * math.sqrt(self.pyramid.dimensions) * (1 + 1e-15)

    # Labelling and scoring

    def label(
        self,
        *images: ImageLike | int,
        field: str | None = None,
        classes: str | Iterable[str] | None = None,
        names: bool = True,
        min_confidence: float = 0,
        max_distance: float = math.inf,
        prototypes: int | None = None,
        explain: bool = False,
        save: bool = False,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        progress: Progress = silent,
        **choices: Unpack[VoteChoices],
    ) -> Predictions[Labelled]:
        """Label images from the labelled ones, or from the names of `classes` alone.

        Args:
            images: Images and folders, indexed or not, or ids. Default: every unlabelled image.
            field: The field, if there are several. For keywords, each that fits gets a row.
            classes: Choose among these words, with no examples. It builds the text space.
            names: Let the labels' names join the vote, where the text space is built.
            min_confidence: Abstain where the chance of being right is less.
            max_distance: Abstain where the nearest example is farther.
            prototypes: Vote over this many LVQ prototypes for each class, not the examples.
            explain: List the voters.
            save: Keep the predictions. They do not vote until accepted.
            within, taken, where: Predict only for these; see `query`. All examples still vote.
            progress: See `Library`.
            choices: `space`, `k`, `kernel`, `width` and `weights`, in place of the tuned ones.
                With `k`, `kernel` or `width`, it is a plain vote of the nearest examples.

        Example:
            for guess in library.label("new/", k=5):
                print(guess.path, guess.label, guess.confidence)
        """
        from cbir.library.predict.by_names import label_by_names, refuse_settings
        from cbir.library.predict.keywords import KeywordVote, keywords_field
        from cbir.library.predict.predictor import Predictor
        from cbir.library.predict.targets import Chosen

        if not 0 <= min_confidence <= 1:
            raise ArgumentError(f"the least confidence must be from 0 to 1, not {min_confidence}")
        chosen = Chosen(images, self._filter(within, taken, where))
        if classes is not None:
            refuse_settings(choices, prototypes is not None or max_distance < math.inf or not names)
            shards = self._shards
            return label_by_names(shards, classes, field, chosen, min_confidence, save, progress)
        if keywords := keywords_field(self._shards, field):
            voting = KeywordVote(self._shards, keywords, choices, progress)
            return voting.suggest(chosen, min_confidence, max_distance, save)
        asked = {**choices, "names": None if names else False}
        predictor = Predictor(self._shards, "label", field, asked, chosen, progress)
        found = predictor.label(min_confidence, max_distance, prototypes, explain)
        if save:
            predictor.save()
        return found

    def score(
        self,
        *images: ImageLike | int,
        field: str | None = None,
        explain: bool = False,
        save: bool = False,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        progress: Progress = silent,
        **choices: Unpack[FitChoices],
    ) -> Predictions[Scored]:
        """Score images by regression on the nearest scored ones.

        Args:
            images, field, explain, save, within, taken, where, progress: See `label`.
            choices: Those of `label`, and `method`, `basis` and `ridge`. Scores stay within the
                range of the given ones, unless `extrapolate` is true.

        Example:
            (guess,) = library.score("new.jpg", field="rating")
        """
        from cbir.library.predict.predictor import Predictor
        from cbir.library.predict.targets import Chosen

        chosen = Chosen(images, self._filter(within, taken, where))
        predictor = Predictor(self._shards, "score", field, choices, chosen, progress)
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
    ) -> Tuning:
        """Choose a field's settings by leave-one-out error.

        Args:
            field: The field, if there are several.
            space: Try only this space. The default is all that are available.
            save: Make `label` and `score` use the settings from now on.
            progress: See `Library`.

        Example:
            print(library.tune("rating").error)
        """
        from cbir.library.predict.tuner import tune

        return tune(self._shards, field, space, save, progress)

    def audit(
        self,
        field: str | None = None,
        *,
        space: str | None = None,
        only: str | Iterable[str] = (),
        limit: int = 20,
        with_next: bool = True,
        progress: Progress = silent,
    ) -> list[Finding]:
        """Return suspect values, odd photos, and the images most worth annotating next.

        Args:
            field: The field, if there are several. Only suspects need one.
            space: What to compare, in place of the tuned space.
            only: One or more of `suspect`, `outlier`, `blank`, `tiny` and `next`. Default: all.
            limit: How many findings of each kind to return at most.
            with_next: Whether to look for the last kind.
            progress: See `Library`.

        Example:
            suspects = [each.path for each in library.audit(only="suspect")]
        """
        from cbir.library.predict.auditor import audit, wanted_kinds

        return audit(self._shards, field, space, wanted_kinds(only, with_next), limit, progress)

    def next_to_annotate(
        self,
        field: str = "label",
        limit: int = 20,
        *,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        progress: Progress = silent,
    ) -> list[Finding]:
        """Return the `next` part of an audit.

        Args:
            field: It need not have any values yet.
            limit: How many images to return at most.
            within, taken, where: See `query`.
            progress: See `Library`.

        Example:
            first_ten = [each.path for each in library.next_to_annotate(limit=10)]
        """
        from cbir.library.predict.auditor import next_to_annotate

        wanted = self._filter(within, taken, where)
        return next_to_annotate(self._shards, field, limit, wanted, progress)

    # Duplicates

    def duplicates(
        self,
        strictness: Strictness = "copies",
        *,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        against: PathLike | None = None,
        prefer: PathLike | Iterable[PathLike] = (),
        progress: Progress = silent,
    ) -> Duplicates:
        """Group the copies of each picture, and suggest which to keep. Nothing is deleted.

        Args:
            strictness: `"identical"` files, edited `"copies"` too, or `"similar"` shots too.
            within, taken, where: See `query`.
            against: Report only what already has a copy in this folder, which is the one kept.
            prefer: Keep what is in this folder, or in the first of these that has a copy.
            progress: See `Library`.

        Example:
            safe_to_delete = library.duplicates("identical").surplus()
        """
        from cbir.library.duplicates.groups import Folders, find_duplicates

        preferred = [prefer] if isinstance(prefer, str | os.PathLike) else list(prefer)
        folders, wanted = Folders(within, against, preferred), self._filter(within, taken, where)
        return find_duplicates(self._shards, strictness, folders, wanted, progress)

    def not_duplicates(self, *paths: PathLike, undo: bool = False) -> None:
        """Remember that some files are not duplicates of each other.

        Args:
            paths: Two or more files.
            undo: Let them be grouped again.

        Example:
            library.not_duplicates("IMG_01.jpg", "IMG_01-square.jpg")
        """
        from cbir.library.duplicates.decisions import dismiss

        dismiss(self._shards, paths, undo)

    def move_surplus(
        self,
        surplus: DeletionList,
        folder: PathLike,
        *,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> Moves:
        """Move the files on a deletion list to a folder, under their relative paths.

        Each keeper is given the values that only its copies had. `restore` undoes the move.

        Args:
            surplus: What `deletion_list` returned.
            folder: Where to hold them. It is never indexed, and nothing in it is overwritten.
            dry_run: Only say where each would go.
            progress: See `Library`.

        Example:
            library.move_surplus(library.duplicates("identical").deletion_list(), "surplus/")
        """
        from cbir.library.duplicates.holding import move_surplus

        return move_surplus(self._shards, surplus, folder, dry_run, progress)

    def restore(self, folder: PathLike, *, progress: Progress = silent) -> Moves:
        """Put back the files that were moved to a folder, and index them again.

        Args:
            folder: The one that `move_surplus` was given.
            progress: See `Library`.

        Example:
            assert not library.restore("surplus/").left
        """
        from cbir.library.duplicates.holding import restore

        return restore(self._shards, folder, progress)

    def copies_of(
        self,
        image: ImageLike,
        *,
        box: tuple[int, int, int, int] | None = None,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        exclude_self: bool = False,
        progress: Progress = silent,
    ) -> list[Match]:
        """Return an image's edited copies, and the photos that it is a crop or a screenshot of.

        A distance runs from 0 to 1, for their edges.

        Args:
            box: Search for only this part of the image: left, top, right and bottom, in pixels.
            image, within, taken, where, exclude_self: See `query`.
            progress: See `Library`.

        Example:
            for match in library.copies_of("beach.jpg"):
                print(match.path, match.change, match.box)
        """
        from cbir.library.duplicates.query import copies_of

        part = box and Box(*box)
        return copies_of(
            self._shards, image, part, self._filter(within, taken, where), exclude_self, progress
        )

    # Out to other tools

    def photos(
        self, *, within: PathLike | None = None, taken: str | int | None = None, where: Tests = ()
    ) -> list[Listed]:
        """List the photos by path, each with when it was `taken` and its `camera`.

        Args:
            within, taken, where: See `query`.

        Example:
            best = [each.path for each in library.photos(taken="2019", where="rating>=4")]
        """
        from cbir.library.outputs.listing import list_photos

        return list_photos(self._shards, self._filter(within, taken, where))

    def vectors(
        self,
        space: str | None = None,
        *,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        progress: Progress = silent,
    ) -> Vectors:
        """Return paths, and a row of float32 for each, whose Euclidean distances are `query`'s.

        Args:
            space: It is built if need be. The default is the best that the library has.
            within, taken, where: See `query`.
            progress: See `Library`.

        Example:
            paths, vectors = library.vectors("appearance")
        """
        from cbir.library.outputs.vectors import vectors

        return vectors(self._shards, space, self._filter(within, taken, where), progress)

    def export(
        self,
        folder: PathLike,
        *,
        field: str | None = None,
        link: bool = False,
        split: str | None = None,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        progress: Progress = silent,
    ) -> Exported:
        """Copy the labelled photos into a subfolder for each label. Nothing is overwritten.

        Args:
            folder: Where to put the subfolders.
            field: The field of labels or keywords, if there are several.
            link: Make symbolic links, not copies.
            split: Shares for `train`, `val` and `test`, as in `"80/10/10"` or `"80/20"`.
            within, taken, where: See `query`.
            progress: See `Library`.

        Example:
            library.export("dataset/", split="80/10/10")
        """
        from cbir.library.outputs.dataset import export

        wanted = self._filter(within, taken, where)
        return export(self._shards, folder, field, link, split, wanted, progress)

    # Reports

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
    ) -> Written:
        """Run an experiment on the library's photos, and write its page, figures and tables.

        Args:
            name: The experiment, such as `"cost"`, or `"all"`.
            out: The folder to write to.
            queries: A folder to draw the queries from, instead of the library.
            samples: How many queries to ask.
            images: How many images to study at most. They are held in memory.
            seed: The same seed gives the same counts.
            field: The field for the reports on labels and scores, if there are several.
            progress: See `Library`.

        Example:
            print(library.report("cost", "cost/").conclusions)
        """
        from cbir.library.reports.run import write_reports
        from cbir.library.reports.study import Study

        path = self._shards.only("`report`").database.path
        # Opened again, to keep nothing: the study holds its images in memory itself.
        with closing(ShardSet([path], memory=0)) as shards:
            study = Study(shards, seed, samples, images, queries, field, progress)
            return write_reports(study, name, as_path(real(out)))

    # Upkeep

    def info(self) -> Info:
        """Say what the library holds. A picture that is in several shards counts in each.

        Example:
            print(library.info().images)
        """
        from cbir.library.upkeep.info import info

        return info(self._shards)

    def failures(self) -> list[Failure]:
        """Return the files and folders that could not be read when last tried.

        Example:
            for failure in library.failures():
                print(failure.path, failure.reason)
        """
        from cbir.library.upkeep.info import failures

        return failures(self._shards)

    def check(self, *, repair: bool = False, progress: Progress = silent) -> list[Problem]:
        """Verify the file and every level. A sound library has no problems.

        Args:
            repair: Rebuild what can be derived, and read lost images again. A file that SQLite
                finds damaged is kept, and replaced by one with all that can still be read.
            progress: See `Library`.

        Example:
            assert library.check() == []
        """
        from cbir.library.upkeep.check import check

        return check(self._shards, repair, progress)

    def forget(
        self,
        *paths: PathLike,
        missing: bool = False,
        annotations: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> Forgotten:
        """Destroy the records of files. The photos are not touched.

        If any of them may have moved or come back, the known folders are indexed first.

        Args:
            paths: Files and folders.
            missing: Forget only files that are missing or replaced; without `paths`, all such.
            annotations: Allow labels and scores to be destroyed too. Otherwise that is an error.
            dry_run: Only count.
            progress: See `Library`.

        Example:
            library.forget("/media/old-disk")
        """
        from cbir.library.upkeep.forget import forget

        return forget(
            self._shards,
            paths,
            missing=missing,
            with_annotations=annotations,
            dry_run=dry_run,
            progress=progress,
        )

    def relocate(self, old: PathLike, new: PathLike, *, progress: Progress = silent) -> int:
        """Follow images to a new place, without reading them; return how many.

        Args:
            old: The folder or mount point where they were.
            new: Where they are now.
            progress: See `Library`.

        Example:
            library.relocate("/media/disk", "/mnt/photos")
        """
        from cbir.library.upkeep.relocate import relocate

        return relocate(self._shards, old, new, progress)

    def carry(
        self, *paths: PathLike, source: PathLike | None = None, progress: Progress = silent
    ) -> int:
        """Give retouched photos the annotations of their originals; return how many.

        Args:
            paths: Only these files and folders. The default is every retouched photo.
            source: The path that the original has, or last had, if cbir cannot tell.
            progress: See `Library`.

        Example:
            library.carry("2026/beach.tif", source="inbox/IMG_01.jpg")
        """
        from cbir.library.upkeep.carry import carry

        return carry(self._shards, paths, source, progress)


def _globs(patterns: Iterable[str]) -> list[bytes]:
    return list(map(os.fsencode, [patterns] if isinstance(patterns, str) else patterns))
