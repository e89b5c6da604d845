"""Three ways to ask the examples about some images: the nearest, along the graph, or prototypes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from cbir.errors import ArgumentError
from cbir.learn.calibration import Evidence
from cbir.learn.kernels import Floats, neighbour_weights
from cbir.learn.lvq import Points, fit_prototypes
from cbir.learn.settings import Settings
from cbir.learn.validation import Indices
from cbir.learn.vote import Classes, vote
from cbir.library.predict.examples import Examples, points_of
from cbir.search.routines import PLAIN
from cbir.spaces.geometry import Description
from cbir.spaces.registry import feature_space

Own = Sequence[int | None]
"""The example that each image is, if any. It does not vote for itself."""
_LEAST_LOOKED_AT = 9  # neighbours: even with k = 1, confidence needs to know how near a rival is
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
    to_classes: Floats
    """The distance to each label's nearest example, or to the farthest one that was looked at."""

    @classmethod
    def of_all(cls, polls: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(poll).values() for poll in polls), strict=True)))

    @property
    def winners(self) -> Classes:
        return vote(self.classes, self.weights).winners

    @property
    def shares(self) -> Floats:
        """Each label's share of the weight."""
        shares = np.zeros_like(self.to_classes)
        np.add.at(shares, (np.arange(len(shares))[:, None], self.classes), self.weights)
        return shares.round(12)  # so that a unanimous vote is exactly 1

    def to_other_classes(self, classes: Classes) -> Floats:
        """Return each image's distance to a label other than its one in `classes`, or NaN."""
        distances = self.to_classes.copy()
        distances[np.arange(len(classes)), classes] = np.nan
        return np.asarray(np.fmin.reduce(distances, axis=1))

    def evidence(self, shares: Floats, winners: Classes) -> Evidence:
        images = np.arange(len(winners))
        to_winner, to_rival = self.to_classes[images, winners], self.to_other_classes(winners)
        share, others = shares[images, winners], shares.copy()
        # A few voters agree easily, and a single one always does.
        others[images, winners] = share / self.voters.shape[1] ** 2
        return Evidence(winners, share, others.max(axis=1), to_winner, to_rival)


class Pollster(Protocol):
    def ask(self, queries: Sequence[Description], own: Own) -> Poll: ...


class Nearest:
    def __init__(self, examples: Examples, settings: Settings) -> None:
        self._examples, self._settings = examples, settings
        self._k = len(examples) if settings.k == "all" else min(len(examples), settings.k)

    def ask(self, queries: Sequence[Description], own: Own) -> Poll:
        examples, k = self._examples, self._k
        looked_at = min(len(examples), max(k, _LEAST_LOOKED_AT))
        indices, distances = examples.nearest(queries, looked_at, self._settings, own)
        classes = examples.classes[indices]
        weights = neighbour_weights(distances[:, :k], self._settings)
        to_classes = _to_classes(classes, distances, len(examples.labels))
        return Poll(indices[:, :k], distances[:, :k], weights, classes[:, :k], to_classes)


def are_few(examples: Examples) -> bool:
    """Whether the unlabelled photos have much to add to them."""
    return len(examples) <= _MOST_SPREAD


def can_spread(examples: Examples, space: str) -> bool:
    """Nearness in pixels says too little of the subject to be followed from photo to photo."""
    return feature_space(space) is not None and are_few(examples)


class AlongGraph:
    def __init__(
        self, examples: Examples, settings: Settings, family: Indices | None = None
    ) -> None:
        """Examples with the same `family` number do not vote for each other."""
        from cbir.library.predict.graphs import graph_of

        kept = graph_of(examples.shards, settings)
        points = points_of(examples.shards, examples.rows, settings)
        self._examples, self._settings, self._points = examples, settings, points.astype(float)
        self._graph, self._reach = kept.graph, kept.reach(examples, points)
        self._sparseness = kept.graph.sparseness(points)
        self.library_gaps = kept.graph.gaps(points)
        self._family = np.arange(len(examples)) if family is None else family

    def ask(self, queries: Sequence[Description], own: Own) -> Poll:
        from cbir.learn.spreading import squared_distances

        points = _points(self._examples, queries, self._settings)
        squares = squared_distances(points, self._points)
        barred = np.array([-1 if index is None else self._family[index] for index in own])
        squares[self._family == barred[:, None]] = np.inf
        every_weight = self._graph.weights(points, self._reach, squares, self._sparseness)
        voters = (-every_weight).argsort(axis=1, kind="stable")[:, :_MOST_VOTERS]
        weights = np.take_along_axis(every_weight, voters, 1)
        weights /= weights.sum(axis=1, keepdims=True).clip(1e-300)
        distances, classes = np.sqrt(squares), self._examples.classes
        all_classes = np.broadcast_to(classes, distances.shape)
        to_classes = _to_classes(all_classes, distances, len(self._examples.labels))
        to_voters = np.take_along_axis(distances, voters, 1)
        return Poll(voters, to_voters, weights, classes[voters], to_classes)


class Prototypes:
    """Its voters are no examples, and it cannot leave one out."""

    def __init__(self, examples: Examples, settings: Settings, per_class: int) -> None:
        if per_class < 1:
            raise ArgumentError(f"each class needs at least 1 prototype, not {per_class}")
        points = points_of(examples.shards, examples.rows, settings)
        self._prototypes, self._owners = fit_prototypes(points, examples.classes, per_class)
        self._examples, self._settings = examples, settings
        self._k = per_class if settings.k == "all" else min(settings.k, per_class)

    def ask(self, queries: Sequence[Description], own: Own) -> Poll:
        from scipy.spatial.distance import cdist

        to_all = cdist(_points(self._examples, queries, self._settings), self._prototypes)
        order = to_all.argsort(axis=1, kind="stable")
        classes, distances = self._owners[order], np.take_along_axis(to_all, order, 1)
        to_classes = _to_classes(classes, distances, len(self._examples.labels))
        voting = np.s_[:, : self._k]
        weights = neighbour_weights(distances[voting], self._settings)
        return Poll(order[voting], distances[voting], weights, classes[voting], to_classes)


def _points(examples: Examples, queries: Sequence[Description], settings: Settings) -> Points:
    geometry = examples.shards.geometry(settings.space, settings.weights)
    encoded = geometry.encode_each(queries, PLAIN)
    return geometry.points(np.concatenate([each[geometry.point_level] for each in encoded]))


def _to_classes(classes: Classes, distances: Floats, count: int) -> Floats:
    farthest = np.where(np.isfinite(distances), distances, -1).max(axis=1, keepdims=True)
    nearest = np.repeat(np.where(farthest < 0, np.inf, farthest), count, axis=1)
    np.minimum.at(nearest, (np.arange(len(classes))[:, None], classes), distances)
    return nearest
