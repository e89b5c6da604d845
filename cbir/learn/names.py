"""Let a text model's opinion of the labels' names join a vote."""

import re

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats
from cbir.learn.vote import Classes

_SCALE = 100  # SigLIP and CLIP were trained with about this many nats to a cosine of one
_TRUSTS = (0, 0.1, 0.2, 0.35, 0.5, 0.7, 1)
_UNCHECKED_TRUST = 0.8
_PROOF = 2  # nats: the examples must be seven times as likely with the names as without
_OPEN_MIND = 0.05  # the share of a vote that is spread over all labels, so names can overturn it
_BEST_MATCHES = 5  # few, so that a small class has as many
_LEVELLING = 0.9  # not all the way, since a very rare class's best matches are not its own
_MOST_WORDS = 12


def as_words(label: str) -> str | None:
    """Return what can be read in a label, such as "sea lion" in `017_sea_lion`, if anything."""
    words = [part for part in re.split(r"[\W_]+", label) if part.isalpha()][:_MOST_WORDS]
    readable = any(len(word) > 2 or not word.isascii() for word in words)
    return " ".join(words) if readable else None


def head_starts(cosines: Floats) -> Floats:
    """Return what to take off each name's cosines, given those of many photos.

    Some names suit even their own photos less than others do, as "leopards" against "wild cat".
    """
    best = np.sort(cosines, axis=0)[-_BEST_MATCHES:]
    return np.asarray(_LEVELLING * best.mean(axis=0))


def joined(shares: Floats, cosines: Floats, trust: float) -> Floats:
    """Multiply the two opinions. A label with no words, whose cosines are NaN, keeps its share."""
    if not trust:
        return shares
    named: NDArray[np.bool_] = ~np.isnan(cosines[0])
    logits = trust * _SCALE * cosines[:, named]
    product = _open_minded(shares)[:, named] * np.exp(logits - logits.max(axis=1, keepdims=True))
    result = shares.copy()
    in_all = shares[:, named].sum(axis=1, keepdims=True)
    result[:, named] = product / product.sum(axis=1, keepdims=True) * in_all
    return result


def trust_in_names(shares: Floats, cosines: Floats, truth: Classes) -> float:
    """Return the weight for the names that best explains held-out examples: 0, short of proof."""

    def likelihood(trust: float) -> float:
        chances = _open_minded(joined(shares, cosines, trust))
        return float(np.log(chances[np.arange(len(truth)), truth]).sum())

    best = max(_TRUSTS, key=likelihood)
    return best if likelihood(best) > likelihood(0) + _PROOF else 0


def _open_minded(shares: Floats) -> Floats:
    return np.asarray((1 - _OPEN_MIND) * shares + _OPEN_MIND / shares.shape[1])


def alone(cosines: Floats) -> Floats:
    """Return the names' own shares. With no examples to check them on, they are softened."""
    odds = np.exp(_UNCHECKED_TRUST * _SCALE * (cosines - cosines.max(axis=1, keepdims=True)))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares
