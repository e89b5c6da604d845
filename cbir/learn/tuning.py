"""Choose settings by leave-one-out error, and estimate the error of that whole procedure."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats
from cbir.learn.settings import DEFAULTS, Kind, Settings
from cbir.learn.validation import Indices, Trial, Validator
from cbir.util.progress import Progress, silent
from cbir.util.threads import on_all_cores, one_thread_each

FOLDS = 5  # more estimate the error with less bias, but each repeats the whole search
_PASSES = 2  # over the axes; the second lets early choices follow later ones, at twice the time
_MOST_JUDGES = 1200  # examples on which settings are compared; more would only cost time
_GROUP_WEIGHTS = (1.0, 0.7, 0.5, 0.0)  # every combination is tried, so keep them few

Axis = Sequence[dict[str, Any]]
"""Alternative changes to some settings, of which the best is taken."""
_KERNELS: Axis = [
    *({"kernel": "gaussian", "focus": focus} for focus in (0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 1, 2)),
    *({"kernel": "shifted", "focus": focus} for focus in (0.3, 1)),
    {"kernel": "inverse"},
    {"kernel": "plain"},
]
_AXES: dict[Kind, list[Axis]] = {
    "label": [[{"k": k} for k in (1, 3, 5, 7, 9, 13, 17, 23, 31)], _KERNELS],
    "score": [
        [{"k": k} for k in (1, 2, 3, 5, 8, 12, 20, 31)],
        _KERNELS,
        [
            *({"method": method} for method in ("mean", "weighted")),
            *(
                {"method": method, "basis": basis, "ridge": ridge}
                for method, basis in (("lwr", "linear"), ("lwr", "quadratic"), ("linear", "linear"))
                for ridge in (0.001, 0.01, 0.1, 1)
            ),
        ],
    ],
}


@dataclass(frozen=True)
class Tuned:
    by_space: dict[str, tuple[Settings, float]]
    """The best settings in each space, best space first, with their leave-one-out errors."""
    errors: Floats
    """Each example's error, under settings that were chosen without it."""


def tune(validator: Validator, kind: Kind, progress: Progress = silent) -> Tuned:
    """Find the best settings in each space.

    Errors are 0 or 1 for labels, and absolute differences for scores.
    """
    fold = _folds(validator.family)
    errors = np.empty(len(fold))

    def choose(number: int) -> list[Settings]:
        """Rank the settings without this fold. The number after the last fold leaves none out."""
        known = fold != number
        ranked = _ranked(validator, kind, Trial(np.flatnonzero(known), known))
        # As in use, a held-out example may have any other for a neighbour.
        if not known.all():
            held_out = replace(validator.everyone, asked=np.flatnonzero(~known))
            errors[~known] = _errors(validator, kind, ranked[0], held_out)[0]
        return ranked

    for space, groups in validator.spaces.items():
        weighted = [Settings(space, **each) for each in _weightings(list(groups))]
        on_all_cores(validator.ranking, weighted)  # every fold starts by trying all of these
    with one_thread_each():
        *_, overall = on_all_cores(choose, range(FOLDS + 1), "Tuning", progress)
    by_space = {}
    for settings in overall:
        seen_errors, _ = _errors(validator, kind, settings, validator.everyone)
        by_space[settings.space] = settings, float(seen_errors.mean())
    return Tuned(by_space, errors)


def with_spreading(votes: Tuned, spreading: Mapping[str, Floats], family: Indices) -> Tuned:
    """Weigh the best votes against spreading, whose leave-one-out errors are given by space.

    Spreading is the default, so a vote must beat it by more than a standard error.
    """
    if not spreading:
        return votes

    def best_spreading(among: NDArray[np.bool_]) -> str | None:
        space = min(spreading, key=lambda name: spreading[name][among].mean())
        return None if _sure_gain(spreading[space][among], votes.errors[among]) > 0 else space

    fold, errors = _folds(family), votes.errors.copy()
    for number in np.unique(fold):
        if space := best_spreading(fold != number):
            errors[fold == number] = spreading[space][fold == number]
    winner = best_spreading(np.ones(len(fold), bool))
    by_space = dict(votes.by_space)
    for name, own in spreading.items():
        rate = float(own.mean())
        if name == winner or rate <= by_space[name][1]:
            by_space[name] = Settings(name, spread=True), rate
    first = winner or next(iter(votes.by_space))
    return Tuned({first: by_space[first]} | by_space, errors)


def _folds(family: Indices) -> Indices:
    families, places = np.unique(family, return_inverse=True)
    return np.random.default_rng(0).permutation(len(families))[places] % FOLDS


def _sure_gain(old_losses: Floats, new_losses: Floats) -> float:
    """Discount a gain by its standard error, so that luck does not displace a default."""
    gains = old_losses - new_losses
    return float(gains.mean() - gains.std() / math.sqrt(len(gains)))


def _errors(
    validator: Validator, kind: Kind, settings: Settings, trial: Trial
) -> tuple[Floats, Floats]:
    """Return each example's error, and the loss by which settings are compared."""
    truth = validator.values[trial.asked]
    if kind == "score":
        errors = np.abs(validator.scores(settings, trial) - truth)
        return errors, errors
    votes, brier = validator.votes(settings, trial)
    errors = (votes.winners != truth).astype(float)
    # Counts of errors are coarse, and many settings tie by luck; the Brier score tells them apart.
    return errors, errors + brier


def _ranked(validator: Validator, kind: Kind, trial: Trial) -> list[Settings]:
    """Return the best settings in each space, best first, by improving one axis at a time."""
    losses: dict[str, Floats] = {}
    stride = math.ceil(len(trial.asked) / _MOST_JUDGES)
    trial = replace(trial, asked=trial.asked[::stride])

    def loss(settings: Settings) -> Floats:
        key = repr(settings)
        if key not in losses:
            losses[key] = _errors(validator, kind, settings, trial)[1]
        return losses[key]

    found = []
    for space, groups in validator.spaces.items():
        best = replace(DEFAULTS[kind], space=space)
        axes = [list(_weightings(list(groups))), *_AXES[kind]]
        for _ in range(_PASSES):
            for axis in axes:
                alternatives = [replace(best, **change) for change in axis]
                better = [new for new in alternatives if _sure_gain(loss(best), loss(new)) > 0]
                best = min(better, key=lambda settings: loss(settings).mean(), default=best)
        found.append(best)
    return sorted(found, key=lambda settings: loss(settings).mean())


def _weightings(groups: Sequence[str]) -> Iterator[dict[str, Any]]:
    for weights in product(_GROUP_WEIGHTS, repeat=len(groups)):
        if max(weights) == 1 and len(groups) > 1:  # only the ratios matter
            yield {"weights": dict(zip(groups, weights, strict=True))}
