"""Label by the vote of the nearest examples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats

Classes = NDArray[np.intp]


class Votes(NamedTuple):
    winners: Classes
    confidence: Floats
    """The winner's share of the weight."""
    support: Floats
    """For each neighbour, the share of the weight that its label got."""


def vote(classes: Classes, weights: Floats) -> Votes:
    """Count each row's votes. A tie goes to the label of the nearer neighbour."""
    queries = np.arange(len(classes))
    ballots = classes + queries[:, None] * (classes.max() + 1)
    support = np.bincount(ballots.ravel(), weights.ravel())[ballots]
    # Equal shares may differ in the last bit, from being summed in another order.
    first = (support >= support.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1)
    return Votes(classes[queries, first], support[queries, first].clip(0, 1), support)
