"""Turn what a vote saw into the chance that it is right.

A logistic regression is fitted to examples that were held out. It starts from a cautious prior,
and its own doubt draws the answer towards a half, so few examples give modest confidence.
Each label then gets an offset, since some win wrongly more often than others, and some are far
more common in the library than among the examples.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats
from cbir.learn.vote import Classes

# The weights of a constant, and of the logarithms of the margin, share, lead and remoteness.
_PRIOR_MEAN = np.array([0.0, 1.0, 1.0, 6.0, -0.5])
_PRIOR_DEVIATION = np.array([1.0, 0.2, 0.5, 1.5, 0.5])
_OFFSET_VARIANCE = 2.0  # in log odds; more lets a label's few held-out answers say more
_LEAST_SHARE = 0.001  # a unanimous vote is not infinitely good evidence
_GREATEST_LOG_RATIO = 1.0  # of distances; an identical picture would make it infinite
_USUAL = 0.98  # the quantile of the examples' own gaps beyond which a photo is unlike them
_LEAST_SPREAD = 0.07  # of the gaps, as a share of their median: a few examples understate it
_NEWTON_STEPS = 25
_ASSUMED_WINS = 2  # for every label, so that one or two more say little of how common it is


class Evidence(NamedTuple):
    """What is known of each answer."""

    winners: Classes
    share: Floats
    runner_up: Floats
    """The share of the label that came second."""
    to_winner: Floats
    """The distance to the nearest example of the winning label."""
    to_rival: Floats
    """And to the nearest of any other. It is NaN if there is no other label."""

    def take(self, chosen: NDArray[np.bool_]) -> Evidence:
        return Evidence._make(part[chosen] for part in self)

    @property
    def gap(self) -> Floats:
        return np.fmin(self.to_winner, self.to_rival)


class Calibration:
    def __init__(self, held_out: Evidence, right: NDArray[np.bool_], labels: int) -> None:
        """`held_out` has only examples that could be right: their label has another."""
        gaps = held_out.gap[held_out.gap > 0]
        self._typical = float(np.median(gaps)) if len(gaps) else None
        if self._typical:
            self._usual = float(np.quantile(gaps, _USUAL))
            self._spread = max(float(gaps.std()) / 2, _LEAST_SPREAD * self._typical)
        # A guess among many labels is seldom right. Ten held-out examples halve that caution.
        self._caution = np.log(max(labels - 1, 1)) / 2 / (1 + (len(right) / 10) ** 2)
        features = self._features(held_out)
        self._weights, self._covariance = _fit(features, right)
        fitted = _sigmoid(features @ self._weights)
        self._offsets = _offsets(held_out.winners, fitted, right, labels)
        self._wins = self._rightful_wins(held_out)

    def adapt_to(self, unlabelled: Evidence) -> None:
        """Shift each label's odds by how much more often it wins among these (Saerens, 2002)."""
        if self._wins.any():
            wins = self._rightful_wins(unlabelled)
            expected = self._wins * wins.sum() / self._wins.sum()
            self._offsets += np.log((wins + _ASSUMED_WINS) / (expected + _ASSUMED_WINS))

    def _rightful_wins(self, evidence: Evidence) -> Floats:
        return np.bincount(evidence.winners, self.chance(evidence), len(self._offsets)).astype(
            float
        )

    def chance(self, evidence: Evidence) -> Floats:
        features = self._features(evidence)
        variance = np.einsum("qi,ij,qj->q", features, self._covariance, features)
        odds = features @ self._weights + self._offsets[evidence.winners]
        # MacKay's approximation to the mean over all the weights that are plausible.
        odds /= np.sqrt(1 + np.pi / 8 * variance)
        chance = _sigmoid(odds - self._caution)
        return np.where(np.isfinite(evidence.gap), chance * self._familiarity(evidence.gap), 0)

    def _familiarity(self, gaps: Floats) -> Floats:
        """Every example has a label, so no held-out one shows how a stranger fares."""
        if not self._typical:
            return np.ones_like(gaps)
        beyond = (gaps - self._usual).clip(0) / self._spread
        return np.asarray(np.exp(-(beyond**2) / 2))

    def _features(self, evidence: Evidence) -> Floats:
        share, runner_up = np.log(np.clip([evidence.share, evidence.runner_up], _LEAST_SHARE, 1))
        margin = np.where(np.isnan(evidence.to_rival), 0, share - runner_up)
        lead = _log_ratio(evidence.to_rival, evidence.to_winner)
        remoteness = _log_ratio(evidence.to_winner, self._typical or np.nan)
        return np.column_stack([np.ones_like(share), margin, share, lead, remoteness])


def _fit(features: Floats, right: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Return the likeliest weights and their covariance, by Newton's method."""
    prior = np.diag(_PRIOR_DEVIATION**-2)
    weights = _PRIOR_MEAN.copy()
    for _ in range(_NEWTON_STEPS):
        chance = _sigmoid(features @ weights)
        curvature = prior + (features.T * chance * (1 - chance)) @ features
        slope = features.T @ (right - chance) - prior @ (weights - _PRIOR_MEAN)
        step = np.linalg.solve(curvature, slope)
        weights += step / max(1, np.abs(features @ step).max(initial=0))  # lest it overshoot
    return weights, np.linalg.inv(curvature)


def _offsets(winners: Classes, chance: Floats, right: NDArray[np.bool_], labels: int) -> Floats:
    """Return what each label adds to the log odds: one Newton step from zero."""
    surprise = np.bincount(winners, right - chance, labels)
    return surprise / (np.bincount(winners, chance * (1 - chance), labels) + 1 / _OFFSET_VARIANCE)


def _log_ratio(above: Floats, below: Floats | float) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.log(above / below)
    return np.asarray(np.nan_to_num(ratio).clip(-_GREATEST_LOG_RATIO, _GREATEST_LOG_RATIO))


def _sigmoid(x: Floats) -> Floats:
    return np.asarray((1 + np.tanh(x / 2)) / 2)
