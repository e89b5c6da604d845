"""The annotated images that the learning reports run on."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors

from cbir.errors import ArgumentError
from cbir.learn.settings import Kind, Settings
from cbir.learn.validation import Indices, Trial, Validator
from cbir.library.annotations.fields import find_field
from cbir.library.predict.choices import available_spaces, settle
from cbir.library.predict.examples import Examples, points_of
from cbir.library.predict.tuner import validator_for
from cbir.library.reports.report import NotEnoughDataError
from cbir.library.reports.study import Study

LEAST_EXAMPLES = 12
MOST_EXAMPLES = 3000


class Annotated:
    def __init__(self, study: Study, kind: Kind, every_space: bool = False) -> None:
        self.study = study
        try:
            with study.shards.reading() as connections:
                stored = find_field(connections.fields(), study.field, kind)
            self.examples = Examples(study.shards, stored)
            self.examples.require(LEAST_EXAMPLES)
            if len(set(self.examples.values)) < 2:
                raise ArgumentError(f'every {kind} in the field "{stored.name}" is the same')
            if kind == "label" and len(self.examples.labels) == len(self.examples):
                raise ArgumentError(f'every label in "{stored.name}" has only one example')
            self.settings, _ = settle(study.shards, stored, {})
            spaces = [
                self.settings.space,
                *(available_spaces(study.shards) if every_space else ()),
            ]
            self.validator, self.chosen = validator_for(
                self.examples,
                list(dict.fromkeys(spaces)),
                study.progress,
                MOST_EXAMPLES,
                study.seed,
            )
        except ArgumentError as error:
            raise NotEnoughDataError(str(error)) from error
        self.field = stored.name

    def settings_in(self, space: str) -> Settings:
        return settle(self.study.shards, self.examples.field, {"space": space})[0]

    @cached_property
    def points(self) -> NDArray[np.float32]:
        return points_of(self.study.shards, self.examples.rows[self.chosen], self.settings)

    def describe(self, kind: Kind) -> dict[str, object]:
        return {
            "field": self.field,
            "examples": len(self.chosen),
            "settings": self.settings.describe(kind),
        }


def halves(family: Indices, study: Study, classes: NDArray[Any] | None = None) -> Trial:
    """Split the examples in two at random, keeping copies together, and halving each class."""
    _, first, numbers = np.unique(family, return_index=True, return_inverse=True)
    order = study.random().permutation(len(first))
    kinds = np.zeros(len(first)) if classes is None else classes[first]
    order = order[kinds[order].argsort(kind="stable")]
    places = np.empty(len(first), np.intp)
    places[order] = np.arange(len(order)) - kinds[order].searchsorted(kinds[order])
    known = places[numbers] % 2 == 0
    return Trial(np.flatnonzero(~known), known)


def point_validator(points: NDArray[Any], values: NDArray[Any], family: Indices) -> Validator:
    squares = euclidean_distances(points, squared=True).astype(np.float32)
    return Validator({"points": {"all": squares}}, values, family)


def nearest_points(
    queries: NDArray[Any], points: NDArray[Any], k: int
) -> tuple[Indices, NDArray[np.float64]]:
    distances, indices = NearestNeighbors().fit(points).kneighbors(queries, min(k, len(points)))
    return indices, distances.astype(float)
