"""Label by the vote of the nearest examples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats

Classes = NDArray[np.intp]


class Votes(NamedTuple):
    winners: Classes
    share: Floats
    """The winner's share of the weight."""
    support: Floats
    """For each neighbour, the share of the weight that its label got."""


def vote(classes: Classes, weights: Floats) -> Votes:
    """Count each row's votes. A tie goes to the label of the nearer neighbour."""
    queries = np.arange(len(classes))
    # Give each row its own range of numbers, so that one count serves them all.
    ballots = classes + queries[:, None] * (classes.max() + 1)
    support = np.bincount(ballots.ravel(), weights.ravel())[ballots]
    # Equal shares may differ in the last bit, from being summed in another order.
    first = (support >= support.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1)
    # Weights sum to one only nearly. Adding them up as the votes were makes unanimity exactly 1,
    # and rounding makes eight votes in ten exactly 0.8, so that a threshold keeps them.
    total = weights.cumsum(axis=1)[:, -1]
    share = support[queries, first] / np.where(total > 0, total, 1)
    return Votes(classes[queries, first], share.round(12), support)
