"""Make one query of several words and examples, in a space of unit vectors (Rocchio, 1971)."""

import numpy as np

from cbir.errors import ArgumentError
from cbir.spaces.space import Features

_AGAINST = 0.5  # what is unwanted only tilts the query; at full weight it cancels the subject too
# Photos' likeness to another photo varies three times as much as their likeness to words, so at
# equal weights an example would drown the words beside it.
_EXAMPLE_BESIDE_WORDS = 1 / 3


def blend(words: Features, not_words: Features, like: Features, unlike: Features) -> Features:
    """Each argument has a row for each of its terms, or none. Return a unit vector."""
    examples = _EXAMPLE_BESIDE_WORDS if len(words) or len(not_words) else 1
    parts = ((words, 1), (not_words, -_AGAINST), (like, examples), (unlike, -_AGAINST * examples))
    total = sum(weight * terms.mean(axis=0) for terms, weight in parts if len(terms))
    if (length := np.linalg.norm(total)) < 1e-6:
        raise ArgumentError("what is wanted and what is not cancel out")
    return np.asarray(total / length, np.float32)
