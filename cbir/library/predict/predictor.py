"""Label and score images."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from cbir.errors import ArgumentError
from cbir.learn.kernels import Floats
from cbir.learn.regression import regress, score_weights, within_range
from cbir.learn.settings import MOST_FITTED, Kind
from cbir.learn.validation import Indices
from cbir.library.annotations.fields import find_field
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.choices import is_plain, settle
from cbir.library.predict.examples import Examples
from cbir.library.predict.labeller import Labeller
from cbir.library.predict.polls import Own, Poll
from cbir.library.predict.results import Labelled, Predictions, Scored, Voter
from cbir.library.predict.saving import Made, save_predictions
from cbir.library.predict.targets import Chosen, Target, Targets
from cbir.library.query.describe import prepare
from cbir.spaces.geometry import Description
from cbir.spaces.registry import FOR_WORDS
from cbir.util.batching import batched
from cbir.util.progress import Progress, silent

_CHECKED_NEIGHBOURS = 5  # for the uncertainty: more are steadier, but less local and slower
_NEIGHBOURS_AT_ONCE = 256  # whose vectors stay in the cache
_MOST_VOTERS_SHOWN = 50  # with k = all, the rest have next to no weight


class Predictor:
    """One request: a field, its settings and some images."""

    def __init__(
        self,
        shards: ShardSet,
        kind: Kind | None,
        field: str | None,
        choices: Mapping[str, Any],
        chosen: Chosen,
        progress: Progress,
    ) -> None:
        self.shards = shards
        self.progress = progress
        with shards.reading() as connections:
            self.field = find_field(connections.fields(), field, kind)
        # This may index some files, so it comes before the examples are listed.
        self.targets = Targets.find(shards, chosen, self.field, progress)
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
        self._twins_vote = is_plain(choices)  # there, another file is another example
        self._batch = self.examples.batch_size(self.settings)
        self._own_errors = np.full(len(self.examples), np.nan)
        self._to_save: list[Made] = []

    def label(
        self, min_confidence: float, max_distance: float, prototypes: int | None, explain: bool
    ) -> Predictions[Labelled]:
        if not max_distance >= 0:
            raise ArgumentError(f"the greatest distance must be at least 0, not {max_distance}")
        examples, found = self.examples, list[Labelled]()
        labeller = Labeller(examples, self.settings, prototypes, self.progress)
        in_text = self._in_text() if labeller.settings.names else repeat(())
        for (targets, queries), texts in zip(self.described("Labelling"), in_text, strict=False):
            verdicts = labeller.judge(queries, self._own(targets), texts)
            for place, target in enumerate(targets):
                confidence, gap = float(verdicts.confidence[place]), verdicts.gap[place]
                sure = confidence >= min_confidence and gap <= max_distance and gap < np.inf
                label = examples.labels[verdicts.winners[place]] if sure else None
                voters = self._polled(verdicts.poll, place, bool(prototypes)) if explain else ()
                share = float(verdicts.share[place])
                found.append(Labelled(target.path, label, confidence, voters, share))
                if target.row:
                    self._to_save.append((target.row, label, confidence))
        settings = labeller.settings
        return Predictions(found, self.field.name, settings, self.tuned, self.targets.failed)

    def _in_text(self) -> Iterator[Sequence[Description]]:
        again = Targets(self.shards, self.targets.items)  # so that a failure is listed once
        return (queries for _, queries in again.described(FOR_WORDS, "", silent, size=self._batch))

    def _polled(self, poll: Poll, place: int, are_prototypes: bool) -> tuple[Voter, ...]:
        paths = [None if are_prototypes else self.examples.paths[i] for i in poll.voters[place]]
        labels = [self.examples.labels[number] for number in poll.classes[place]]
        return _voters(paths, labels, poll.distances[place], poll.weights[place])

    def score(self, explain: bool) -> Predictions[Scored]:
        found, examples = [], self.examples
        for targets, queries in self.described("Scoring"):
            indices, distances = examples.nearest(
                queries, self.k, self.settings, self._own(targets)
            )
            if np.isinf(distances[:, 0]).any():
                raise ArgumentError("an image cannot score itself, and no other has a score")
            scores, weights = self.fit(indices, distances), score_weights(distances, self.settings)
            doubts = self._doubts(indices, distances)
            for place, (target, doubt) in enumerate(zip(targets, doubts.tolist(), strict=True)):
                real = indices[place, np.isfinite(distances[place])] if explain else ()
                voters = (
                    _voters(
                        [examples.paths[index] for index in real],
                        [examples.values[index] for index in real],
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
                        None if math.isnan(doubt) else doubt,
                        voters,
                    )
                )
                if target.row:
                    self._to_save.append((target.row, float(scores[place]), None))
        return Predictions(found, self.field.name, self.settings, self.tuned, self.targets.failed)

    def _doubts(self, indices: Indices, distances: Floats) -> Floats:
        """Return the RMS error of the method on each image's nearest examples."""
        nearest = indices[:, :_CHECKED_NEIGHBOURS]
        are_real = np.isfinite(distances[:, :_CHECKED_NEIGHBOURS])
        self.check_examples(np.unique(nearest))
        return np.asarray(np.sqrt(np.mean(self._own_errors[nearest] ** 2, axis=1, where=are_real)))

    def save(self) -> None:
        save_predictions(self.shards, self.field.name, self.field.kind, self._to_save)

    def described(self, job: str) -> Iterator[tuple[list[Target], list[Description]]]:
        return self.targets.described(
            self.settings.space, job, self.progress, self._download, self._batch
        )

    def _own(self, targets: list[Target]) -> Own:
        digests = (None if self._twins_vote and t.has_twin else t.own_digest for t in targets)
        return [self.examples.index_of.get(digest or b"") for digest in digests]

    def fit(self, indices: Indices, distances: Floats) -> Floats:
        given, settings = self.examples.numbers.astype(float), self.settings
        targets = given[indices]
        if settings.fits:
            # A few queries at a time, because each system may be 2,000 by 2,000.
            step = max(1, _NEIGHBOURS_AT_ONCE // indices.shape[1])
            parts = (slice(start, start + step) for start in range(0, len(indices), step))
            scores = np.concatenate([
                regress(distances[at], targets[at], self.between(indices[at]), settings)
                for at in parts
            ])  # fmt: skip
        else:
            scores = regress(distances, targets, None, settings)
        return within_range(scores, given, settings)

    def between(self, indices: Indices) -> Floats:
        """Return the squared distances among each row of `indices`."""
        count = len(self.examples)
        if count <= MOST_FITTED and count**2 <= 2 * self.k**2 * (len(self.targets.items) + 5):
            return self.all_between[indices[:, :, None], indices[:, None, :]]
        rows = self.examples.rows[indices]
        geometry = self.shards.geometry(self.settings.space, self.settings.weights)
        records = self.shards.records(self.settings.space, 0, rows.ravel())
        return geometry.squares_within(records.reshape(rows.shape))

    @cached_property
    def all_between(self) -> Floats:
        return self.examples.between(np.arange(len(self.examples)), self.settings)

    def check_examples(self, indices: Indices) -> None:
        """Find how wrong the method is on each of these examples when it is left out."""
        if len(self.examples) == 1:
            return
        for batch in batched(indices[np.isnan(self._own_errors[indices])].tolist(), self._batch):
            predicted = self.fit(*self.examples.nearest_others(batch, self.k, self.settings))
            self._own_errors[batch] = predicted - self.examples.numbers[batch]


def _voters(
    paths: Sequence[Path | None], values: Sequence[Any], distances: Floats, weights: Floats
) -> tuple[Voter, ...]:
    every = map(Voter, paths, values, distances.tolist(), weights.tolist(), strict=False)
    return tuple(voter for voter in islice(every, _MOST_VOTERS_SHOWN) if voter.distance < np.inf)
