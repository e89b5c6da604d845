"""Bayesian logistic regression, by Laplace's approximation. scikit-learn's takes no prior mean."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats

_MOST_STEPS = 50
_SETTLED = 1e-6  # in log odds


class Belief(NamedTuple):
    """A Gaussian over the weights."""

    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, means: Sequence[float], deviations: Sequence[float]) -> Belief:
        return cls(np.array(means, float), np.diag(np.square(deviations, dtype=float)))

    def chance(self, features: Floats, shift: Floats) -> Floats:
        """Return the mean over all plausible weights (MacKay, 1992). `shift` is in log odds."""
        variance = np.vecdot(features @ self.covariance, features)
        return sigmoid((features @ self.mean + shift) / np.sqrt(1 + np.pi / 8 * variance))


class Fit(NamedTuple):
    belief: Belief
    support: float
    """The log chance of the outcomes under the prior, by which two priors can be compared."""


def fit(prior: Belief, features: Floats, outcomes: NDArray[np.bool_]) -> Fit:
    precision, weights = np.linalg.inv(prior.covariance), prior.mean.copy()
    for _ in range(_MOST_STEPS):
        chance = sigmoid(features @ weights)
        curvature = precision + (features.T * chance * (1 - chance)) @ features
        slope = features.T @ (outcomes - chance) - precision @ (weights - prior.mean)
        step = np.linalg.solve(curvature, slope)
        if (largest := np.abs(features @ step).max(initial=0)) < _SETTLED:
            break
        weights += step / max(1, largest)  # lest Newton's method overshoot
    odds, moved = features @ weights, weights - prior.mean
    likelihood = -np.logaddexp(0, np.where(outcomes, -odds, odds)).sum()
    surprise = moved @ precision @ moved + np.linalg.slogdet(prior.covariance @ curvature).logabsdet
    return Fit(Belief(weights, np.linalg.inv(curvature)), float(likelihood - surprise / 2))


def sigmoid(x: Floats) -> Floats:
    return np.asarray((1 + np.tanh(x / 2)) / 2)
