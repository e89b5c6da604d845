"""Leave-one-out predictions for many settings, from distances that are computed once."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats, neighbour_weights
from cbir.learn.regression import regress, within_range
from cbir.learn.settings import Settings
from cbir.learn.vote import Votes, vote

Squares = Mapping[str, NDArray[np.float32]]
"""For each feature group, the squared distance between every two examples."""
Indices = NDArray[np.intp]

_DEPTH = 96  # enough neighbours for the largest k, after a fold has been taken out
_ROWS_AT_ONCE = 256  # examples that are ranked together; more take more memory


@dataclass(frozen=True)
class Trial:
    """Predict the examples `asked` from the examples `known`."""

    asked: Indices
    known: NDArray[np.bool_]


def leave_out(
    indices: Indices, distances: Floats, barred: NDArray[np.bool_], k: int
) -> tuple[Indices, Floats]:
    """Keep each row's first `k` neighbours that are not `barred`. Empty places are at infinity."""
    distances = np.where(barred, np.inf, distances)
    order = np.isinf(distances).argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(distances, order, 1)


class Validator:
    """Predicts each example from the others, but never from its own `family` of copies."""

    def __init__(
        self, spaces: Mapping[str, Squares], values: NDArray[Any], family: Indices
    ) -> None:
        self.spaces = spaces
        self.values = values
        self.family = family
        self._ranked: dict[object, tuple[Indices, Floats]] = {}
        self._last = threading.local()  # folds are tried side by side

    @property
    def everyone(self) -> Trial:
        """The trial in which every example is predicted from all the others."""
        return Trial(np.arange(len(self.values)), np.ones(len(self.values), bool))

    def neighbours(self, settings: Settings, trial: Trial) -> tuple[Indices, Floats]:
        """Return the k nearest known examples of each that is asked, and their distances."""
        assert settings.k != "all"
        indices, distances = self.ranking(settings)
        indices, distances = indices[trial.asked], distances[trial.asked]
        if not trial.known.all():
            return leave_out(indices, distances, ~trial.known[indices], settings.k)
        return indices[:, : settings.k], distances[:, : settings.k]

    def votes(self, settings: Settings, trial: Trial) -> tuple[Votes, Floats]:
        """Return the votes, and each one's Brier score: how wrong its confidence was."""
        indices, distances = self.neighbours(settings, trial)
        classes, weights = self.values[indices], neighbour_weights(distances, settings)
        votes = vote(classes, weights)
        for_truth = (weights * (classes == self.values[trial.asked, None])).sum(axis=1)
        squared_shares = (weights * votes.support).sum(axis=1)  # summed over the labels
        return votes, squared_shares - 2 * for_truth + 1

    def scores(self, settings: Settings, trial: Trial) -> Floats:
        indices, distances = self.neighbours(settings, trial)
        between = self._between(settings, indices) if settings.fits else None
        scores = regress(distances, self.values[indices], between, settings)
        return within_range(scores, self.values[trial.known], settings)

    def _between(self, settings: Settings, indices: Indices) -> Floats:
        """Return the squared distances among each row of `indices`.

        Settings that are tried in turn mostly have the same neighbours, so the last are kept.
        """
        key = settings.space, settings.weights, indices.shape, indices.tobytes()
        if getattr(self._last, "key", None) != key:
            pairs = indices[:, :, None] * len(self.values) + indices[:, None, :]
            self._last.between = self._squares(settings, lambda s: s.take(pairs)).astype(float)
            self._last.key = key
        return np.asarray(self._last.between)

    def _squares(
        self, settings: Settings, pick: Callable[[NDArray[np.float32]], Any]
    ) -> NDArray[np.float32]:
        """Return the weighted sum of what `pick` takes from each group's squared distances."""
        weights = settings.weights or {}
        groups = self.spaces[settings.space].items()
        return np.asarray(
            sum(weights.get(name, 1) ** 2 * pick(squares) for name, squares in groups)
        )

    def ranking(self, settings: Settings) -> tuple[Indices, Floats]:
        """Return the `_DEPTH` nearest neighbours of every example, and their distances."""
        key = settings.space, tuple((settings.weights or {}).items())
        if key not in self._ranked:
            count = len(self.values)
            indices, distances = [], []
            for start in range(0, count, _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                squares = self._squares(settings, itemgetter(rows))
                squares[self.family[rows, None] == self.family] = np.inf
                nearest = squares.argpartition(min(_DEPTH, count) - 1, axis=1)[:, :_DEPTH]
                order = np.take_along_axis(squares, nearest, 1).argsort(axis=1, kind="stable")
                nearest = np.take_along_axis(nearest, order, 1)
                indices.append(nearest)
                distances.append(np.sqrt(np.take_along_axis(squares, nearest, 1), dtype=float))
            self._ranked[key] = np.concatenate(indices), np.concatenate(distances)
        return self._ranked[key]
