"""Label and score images."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cbir.errors import ArgumentError
from cbir.imaging.load import ImageLike
from cbir.learn.kernels import Floats, neighbour_weights
from cbir.learn.regression import regress, score_weights, within_range
from cbir.learn.settings import MOST_FITTED, Kind
from cbir.learn.validation import Indices
from cbir.learn.vote import vote
from cbir.library.annotations.fields import find_field
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.choices import settle
from cbir.library.predict.examples import Examples, points_of
from cbir.library.predict.results import Labelled, Predictions, Scored, Voter
from cbir.library.predict.targets import Target, Targets
from cbir.library.query.describe import prepare
from cbir.spaces.geometry import Description
from cbir.store import annotations
from cbir.util.batching import batched
from cbir.util.progress import Progress

_CHECKED_NEIGHBOURS = 5  # for the uncertainty: more are steadier, but less local and slower
_MOST_VOTERS_SHOWN = 50  # with k = all, the rest have next to no weight

Nearest = Callable[[list[Target], Sequence[Description]], tuple[Indices, Floats]]


class Predictor:
    """One request: a field, its settings and some images."""

    def __init__(
        self,
        shards: ShardSet,
        kind: Kind | None,
        field: str | None,
        choices: Mapping[str, Any],
        images: Sequence[ImageLike],
        progress: Progress,
    ) -> None:
        self.shards = shards
        self.progress = progress
        with shards.reading() as connections:
            self.field = find_field(connections.fields(), field, kind)
        # This may index some files, so it comes before the examples are listed.
        self.targets = Targets.find(shards, images, self.field, progress)
        self.settings, self.tuned = settle(shards, self.field, choices)
        self.examples = Examples(shards, self.field)
        self.examples.require(1)
        self.k = len(self.examples)
        if self.settings.k != "all":
            self.k = min(self.k, self.settings.k)
        if self.field.kind == "score" and self.settings.fits and self.k > MOST_FITTED:
            raise ArgumentError(
                f"a fit may have up to {MOST_FITTED:,} neighbours, not {self.k:,}. "
                "Lower k, or use the weighted method."
            )
        named = bool(choices.get("space"))
        self._download = progress if named else None
        prepare(shards, self.settings.space, len(self.targets.items), progress, named=named)
        self._own_errors: dict[int, float] = {}
        self._to_save: list[tuple[int, Any, float | None]] = []

    def label(
        self, min_confidence: float, max_distance: float, prototypes: int | None, explain: bool
    ) -> Predictions[Labelled]:
        if not 0 <= min_confidence <= 1:
            raise ArgumentError(f"the least confidence must be from 0 to 1, not {min_confidence}")
        if not max_distance >= 0:
            raise ArgumentError(f"the greatest distance must be at least 0, not {max_distance}")
        classes = self.examples.numbers.astype(np.intp)
        nearest: Nearest = self.nearest_examples
        paths: Sequence[Any] = self.examples.paths
        if prototypes is not None:
            classes, nearest = self.prototypes(prototypes)
            paths = [None] * len(classes)
        names = [self.examples.labels[number] for number in classes]
        found = []
        for targets, indices, distances in self.neighbourhoods("Labelling", nearest):
            weights = neighbour_weights(distances, self.settings)
            votes = vote(classes[indices], weights)
            for place, target in enumerate(targets):
                confidence, gap = float(votes.confidence[place]), distances[place, 0]
                sure = confidence >= min_confidence and gap <= max_distance and gap < np.inf
                label = self.examples.labels[votes.winners[place]] if sure else None
                voters = (
                    _voters(paths, names, indices[place], distances[place], weights[place])
                    if explain
                    else ()
                )
                found.append(Labelled(target.path, label, confidence, voters))
                if target.row:
                    self._to_save.append((target.row, label, confidence))
        return Predictions(found, self.field.name, self.settings, self.tuned, self.targets.failed)

    def score(self, explain: bool) -> Predictions[Scored]:
        found, examples = [], self.examples
        for targets, indices, distances in self.neighbourhoods("Scoring", self.nearest_examples):
            if np.isinf(distances[:, 0]).any():
                raise ArgumentError("an image cannot score itself, and no other has a score")
            scores, weights = self.fit(indices, distances), score_weights(distances, self.settings)
            self.check_examples(np.unique(indices[:, :_CHECKED_NEIGHBOURS]))
            for place, target in enumerate(targets):
                real = indices[place, np.isfinite(distances[place])]
                errors = [
                    self._own_errors.get(i, np.nan) for i in real[:_CHECKED_NEIGHBOURS].tolist()
                ]
                doubt = float(np.sqrt(np.mean(np.square(errors))))
                voters = (
                    _voters(
                        examples.paths,
                        examples.values,
                        indices[place],
                        distances[place],
                        weights[place],
                    )
                    if explain
                    else ()
                )
                found.append(
                    Scored(
                        target.path,
                        float(scores[place]),
                        None if np.isnan(doubt) else doubt,
                        voters,
                    )
                )
                if target.row:
                    self._to_save.append((target.row, float(scores[place]), None))
        return Predictions(found, self.field.name, self.settings, self.tuned, self.targets.failed)

    def save(self) -> None:
        """Keep the predictions for indexed images, apart from what the user gave."""
        name, kind = self.field.name, self.field.kind
        with self.shards.writing() as connections:
            given, digests = (
                connections.values(name),
                connections.digests(row for row, _, _ in self._to_save),
            )
            made = {digests[row]: rest for row, *rest in self._to_save if digests[row] not in given}
            connections.change(name, kind, made, annotations.delete_predictions)
            connections.change(name, kind, made, annotations.set_predictions)

    def neighbourhoods(
        self, job: str, nearest: Nearest
    ) -> Iterator[tuple[list[Target], Indices, Floats]]:
        batches = self.targets.described(self.settings.space, job, self.progress, self._download)
        for targets, queries in batches:
            yield targets, *nearest(targets, queries)

    def nearest_examples(
        self, targets: list[Target], queries: Sequence[Description]
    ) -> tuple[Indices, Floats]:
        own = [self.examples.index_of.get(target.own_digest or b"") for target in targets]
        return self.examples.nearest(queries, self.k, self.settings, own)

    def prototypes(self, per_class: int) -> tuple[Indices, Nearest]:
        from scipy.spatial.distance import cdist

        from cbir.learn.lvq import fit_prototypes

        if per_class < 1:
            raise ArgumentError(f"each class needs at least 1 prototype, not {per_class}")
        points = points_of(self.shards, self.examples.rows, self.settings)
        classes = self.examples.numbers.astype(np.intp)
        prototypes, owners = fit_prototypes(points, classes, per_class)
        geometry = self.shards.geometry(self.settings.space, self.settings.weights)

        def nearest(_: list[Target], queries: Sequence[Description]) -> tuple[Indices, Floats]:
            records = [geometry.encode(query)[geometry.point_level] for query in queries]
            distances = cdist(geometry.points(np.concatenate(records)), prototypes)
            order = distances.argsort(axis=1, kind="stable")[:, : min(self.k, per_class)]
            return order, np.take_along_axis(distances, order, 1)

        return owners, nearest

    def fit(self, indices: Indices, distances: Floats) -> Floats:
        given, settings = self.examples.numbers.astype(float), self.settings
        targets = given[indices]
        if settings.fits:
            # One query at a time, because each system may be 2,000 by 2,000.
            scores = np.concatenate([
                regress(distances[[at]], targets[[at]], self.between(indices[at])[None], settings)
                for at in range(len(indices))
            ])  # fmt: skip
        else:
            scores = regress(distances, targets, None, settings)
        return within_range(scores, given, settings)

    def between(self, indices: Indices) -> Floats:
        count = len(self.examples)
        if count <= MOST_FITTED and count**2 <= 2 * self.k**2 * (len(self.targets.items) + 5):
            return self.all_between[np.ix_(indices, indices)]
        return self.examples.between(indices, self.settings)

    @cached_property
    def all_between(self) -> Floats:
        return self.examples.between(np.arange(len(self.examples)), self.settings)

    def check_examples(self, indices: Indices) -> None:
        """Find how wrong the method is on each of these examples when it is left out."""
        if len(self.examples) == 1:
            return
        for batch in batched(index for index in indices.tolist() if index not in self._own_errors):
            predicted = self.fit(*self.examples.nearest_others(batch, self.k, self.settings))
            self._own_errors.update(
                zip(batch, predicted - self.examples.numbers[batch], strict=True)
            )


def _voters(
    paths: Sequence[Any],
    values: Sequence[Any],
    indices: Indices,
    distances: Floats,
    weights: Floats,
) -> tuple[Voter, ...]:
    shown = (part[:_MOST_VOTERS_SHOWN].tolist() for part in (indices, distances, weights))
    return tuple(
        Voter(paths[i], values[i], d, w) for i, d, w in zip(*shown, strict=True) if d < np.inf
    )
