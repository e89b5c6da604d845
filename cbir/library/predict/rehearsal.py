"""Label some examples from others, to see how often that is right."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats, neighbour_weights
from cbir.learn.settings import Settings
from cbir.learn.validation import Indices
from cbir.learn.vote import vote
from cbir.library.predict.examples import Examples, squares_among


class Rehearsal(NamedTuple):
    right: NDArray[np.bool_]
    """For each example that was held out."""
    share: Floats
    """The winner's share of the vote."""
    confidence: Floats
    """The calibrated chance of being right."""


def rehearse(
    examples: Examples, known: Indices, asked: Indices, settings: Settings, *, spread: bool
) -> Rehearsal:
    """Label the examples `asked` as `label` would if only those `known` had labels."""
    rows = examples.rows[np.concatenate([asked, known])]
    squares = squares_among(examples.shards, rows, settings)[: len(asked), len(asked) :]
    order = squares.argsort(axis=1, kind="stable")[:, : None if settings.k == "all" else settings.k]
    distances = np.sqrt(np.take_along_axis(squares, order, 1).clip(0))
    classes = examples.numbers.astype(np.intp)
    votes = vote(classes[known][order], neighbour_weights(distances, settings))
    return Rehearsal(votes.winners == classes[asked], votes.confidence, votes.confidence)
