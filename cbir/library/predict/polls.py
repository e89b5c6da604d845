"""Three ways to ask the examples about some images: the nearest, along the graph, or prototypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from cbir.errors import ArgumentError
from cbir.learn.kernels import Floats, neighbour_weights
from cbir.learn.lvq import Points, fit_prototypes
from cbir.learn.settings import DEFAULTS, Settings
from cbir.learn.validation import Indices
from cbir.learn.vote import Classes, vote
from cbir.library.predict.examples import Examples, points_of
from cbir.search.routines import PLAIN
from cbir.spaces.geometry import Description
from cbir.spaces.registry import feature_space

Own = Sequence[int | None]
"""The example that each image is, if any. It does not vote for itself."""
WITNESSES = 9  # neighbours: even with k = 1, confidence needs to know how near a rival is
_FEW = 3  # examples of a label, whose mean distance is steadier than the nearest one's
_MOST_SPREAD = 2000  # examples: each takes 40 KB, and with more a plain vote does about as well
_MOST_VOTERS = 50  # along the graph; the rest have next to no weight


@dataclass(frozen=True)
class Poll:
    """A row for each image. An infinite distance marks an empty place."""

    voters: Indices
    distances: Floats
    weights: Floats
    classes: Classes
    """The voters' labels."""
    usual_shares: Floats
    """Each label's share under the default `k` and kernel, by which confidence goes."""
    to_nearest: Floats
    """The distance to each label's nearest example, or to the farthest one that was looked at."""
    to_few: Floats

    @classmethod
    def of_all(cls, polls: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(poll).values() for poll in polls), strict=True)))

    @property
    def winners(self) -> Classes:
        return vote(self.classes, self.weights).winners

    @property
    def shares(self) -> Floats:
        return _shares(self.classes, self.weights, self.to_nearest.shape[1])

    def to_other_classes(self, classes: Classes) -> Floats:
        """Return each image's distance to a label other than its one in `classes`, or NaN."""
        distances = self.to_nearest.copy()
        distances[np.arange(len(classes)), classes] = np.nan
        return np.asarray(np.fmin.reduce(distances, axis=1))


class Pollster(Protocol):
    def ask(self, queries: Sequence[Description], own: Own, family: Indices | None = None) -> Poll:
        """An example gets no vote from those with its number in `family`."""


class Nearest:
    def __init__(self, examples: Examples, settings: Settings) -> None:
        self._examples, self._settings = examples, settings
        self._k = len(examples) if settings.k == "all" else min(len(examples), settings.k)

    def ask(self, queries: Sequence[Description], own: Own, family: Indices | None = None) -> Poll:
        examples, k = self._examples, self._k
        looked_at = min(len(examples), max(k, WITNESSES))
        indices, distances = examples.nearest(queries, looked_at, self._settings, own, family)
        classes, sizes = examples.classes[indices], np.bincount(examples.classes)
        voting, near = np.s_[:, :k], np.s_[:, :WITNESSES]
        usual = neighbour_weights(distances[near], DEFAULTS["label"])
        return Poll(
            indices[voting],
            distances[voting],
            neighbour_weights(distances[voting], self._settings),
            classes[voting],
            _shares(classes[near], usual, len(sizes)),
            _to_labels(classes[near], distances[near], len(sizes)),
            _to_few(classes[near], distances[near], sizes),
        )


def usual_vote(examples: Examples, settings: Settings) -> Nearest:
    """Return the vote of the default `k` and kernel, in the same space."""
    return Nearest(examples, Settings(settings.space, WITNESSES, weights=settings.weights))


def are_few(examples: Examples) -> bool:
    """Whether the unlabelled photos have much to add to them."""
    return len(examples) <= _MOST_SPREAD


def can_spread(examples: Examples, space: str) -> bool:
    """Nearness in pixels says too little of the subject to be followed from photo to photo."""
    return feature_space(space) is not None and are_few(examples)


class AlongGraph:
    def __init__(self, examples: Examples, settings: Settings) -> None:
        from cbir.library.predict.graphs import graph_of

        kept = graph_of(examples.shards, settings)
        points = points_of(examples.shards, examples.rows, settings)
        self._examples, self._settings, self._points = examples, settings, points.astype(float)
        self._graph, self._reach = kept.graph, kept.reach(examples, points)
        self._sparseness = kept.graph.sparseness(points)
        self._popularity = kept.graph.popularity(
            points, examples.classes, self._reach, self._sparseness
        )
        self.library_gaps = kept.graph.gaps(points)

    def ask(self, queries: Sequence[Description], own: Own, family: Indices | None = None) -> Poll:
        from cbir.learn.spreading import squared_distances

        points = _points(self._examples, queries, self._settings)
        squares = squared_distances(points, self._points)
        family = np.arange(len(self._examples)) if family is None else family
        barred = np.array([-1 if index is None else family[index] for index in own])
        squares[family == barred[:, None]] = np.inf
        every_weight = self._graph.weights(points, self._reach, squares, self._sparseness)
        every_weight *= self._popularity
        voters = (-every_weight).argsort(axis=1, kind="stable")[:, :_MOST_VOTERS]
        weights = np.take_along_axis(every_weight, voters, 1)
        weights /= weights.sum(axis=1, keepdims=True).clip(1e-300)
        distances, classes = np.sqrt(squares), self._examples.classes
        to_voters, sizes = np.take_along_axis(distances, voters, 1), np.bincount(classes)
        to_nearest = _to_labels(np.broadcast_to(classes, distances.shape), distances, len(sizes))
        ballots = classes[voters]
        shares, to_few = _shares(ballots, weights, len(sizes)), _to_few(ballots, to_voters, sizes)
        return Poll(voters, to_voters, weights, ballots, shares, to_nearest, to_few)


class Prototypes:
    """Its voters are no examples, and it cannot leave one out. The examples are its witnesses."""

    def __init__(self, examples: Examples, settings: Settings, per_class: int) -> None:
        if per_class < 1:
            raise ArgumentError(f"each class needs at least 1 prototype, not {per_class}")
        points = points_of(examples.shards, examples.rows, settings)
        self._prototypes, self._owners = fit_prototypes(points, examples.classes, per_class)
        self._examples, self._settings = examples, settings
        self._k = per_class if settings.k == "all" else min(settings.k, per_class)

    def ask(self, queries: Sequence[Description], own: Own, family: Indices | None = None) -> Poll:
        from scipy.spatial.distance import cdist

        to_all = cdist(_points(self._examples, queries, self._settings), self._prototypes)
        voters = to_all.argsort(axis=1, kind="stable")[:, : self._k]
        distances = np.take_along_axis(to_all, voters, 1)
        return replace(
            usual_vote(self._examples, self._settings).ask(queries, own, family),
            voters=voters,
            distances=distances,
            weights=neighbour_weights(distances, self._settings),
            classes=self._owners[voters],
        )


def _points(examples: Examples, queries: Sequence[Description], settings: Settings) -> Points:
    geometry = examples.shards.geometry(settings.space, settings.weights)
    encoded = geometry.encode_each(queries, PLAIN)
    return geometry.points(np.concatenate([each[geometry.point_level] for each in encoded]))


def _shares(classes: Classes, weights: Floats, labels: int) -> Floats:
    shares = np.zeros((len(classes), labels))
    np.add.at(shares, (np.arange(len(shares))[:, None], classes), weights)
    return shares.round(12)  # so that a unanimous vote is exactly 1


def _to_labels(classes: Classes, distances: Floats, labels: int) -> Floats:
    nearest = np.repeat(_farthest(distances), labels, axis=1)
    np.minimum.at(nearest, (np.arange(len(classes))[:, None], classes), distances)
    return nearest


def _to_few(classes: Classes, distances: Floats, sizes: Indices) -> Floats:
    """Return the mean distance to each label's nearest few, or to the farthest in their place."""
    counts = (sizes - 1).clip(1, _FEW)  # which a label has even when one example is held out
    farthest, total = _farthest(distances), np.zeros((len(classes), len(sizes)))
    for rank in range(_FEW):
        nearest = _to_labels(classes, distances, len(sizes))
        total += np.where(rank < counts, nearest, 0)
        is_taken = distances <= np.take_along_axis(nearest, classes, 1)
        distances = np.where(is_taken, farthest, distances)
    return np.asarray(total / counts)


def _farthest(distances: Floats) -> Floats:
    farthest = np.where(np.isfinite(distances), distances, -1).max(axis=1, keepdims=True)
    return np.where(farthest < 0, np.inf, farthest)
