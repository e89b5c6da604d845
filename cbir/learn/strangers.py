"""Estimate the chance that a photo has none of the labels, from its gap to the nearest example."""

import numpy as np

from cbir.learn.kernels import Floats
from cbir.learn.vote import Classes

_USUAL = 0.98  # the quantile of the examples' own gaps beyond which a photo is unlike them
_LEAST_FADE = 0.07  # as a share of the median gap: a few examples understate their spread
_ASSUMED_TYPICAL = 3  # examples
_LEAST_SPREAD = 0.04  # of strangers' gaps, as a share of their median: a few understate it
_STEPS = 64
# Where this many members lie beyond the median stranger, gaps cannot tell the two apart.
_MOST_OVERLAP = 0.2
# This many more may be members of a loose label, such as "other", that has few examples for its
# size. Less notices fewer strangers too, and costs such a label its confidence.
_ALLOWANCE = 0.1


class Familiarity:
    """Every example has a label, so none shows how a photo fares that is farther off than they."""

    def __init__(self, gaps: Floats, classes: Classes, labels: int) -> None:
        """`gaps` and `classes` are those of held-out examples."""
        gaps, classes = gaps[gaps > 0], classes[gaps > 0]
        self.typical = float(np.median(gaps)) if len(gaps) else 0.0
        self._usual = np.full(labels, np.inf)
        self._spread = 1.0
        if len(gaps):
            self._spread = max(float(gaps.std()) / 2, _LEAST_FADE * self.typical)
            # A tight label's gaps are shorter. A few examples say little of that.
            counts = np.bincount(classes, minlength=labels) + _ASSUMED_TYPICAL
            tightness = np.bincount(classes, gaps - gaps.mean(), labels) / counts
            self._usual = np.quantile(gaps, _USUAL) + tightness.clip(max=0)

    def of(self, gaps: Floats, winners: Classes) -> Floats:
        """Return 1 for a gap such as the examples have, fading to 0 beyond."""
        beyond = np.fmax(np.nan_to_num(gaps, posinf=0) - self._usual[winners], 0) / self._spread
        return np.asarray(np.exp(-(beyond**2) / 2))


class Strangers:
    """An example whose own label is hidden shows what gap a stranger has.

    Where the library has more such gaps than its members explain, that many photos are strangers
    (Storey, 2002).
    """

    def __init__(self, members: Floats, strangers: Floats, library: Floats) -> None:
        """Each argument holds gaps: of held-out examples, as they are and as strangers; of all."""
        self._gaps, self._chances = np.zeros(1), np.zeros(1)
        if not len(library):
            return
        if not len(strangers) and not len(members):
            # Most photos are unlike a lone example: take the far half, and its mirror image.
            far = library[library >= np.median(library)]
            strangers = np.concatenate([far, 2 * far.min() - far])
        if not len(strangers) or not (middle := float(np.median(strangers))):
            return
        overlap = float(np.mean(members > middle)) if len(members) else 0.0
        if overlap > _MOST_OVERLAP:
            return
        explained, doubt = overlap + _ALLOWANCE, np.sqrt(overlap / max(1, len(members)))
        share = np.clip((np.mean(library > middle) - explained - doubt) / (0.5 - explained), 0, 1)
        width = max(float(strangers.std()), _LEAST_SPREAD * middle) / 2
        self._gaps = np.linspace(0, middle, _STEPS)
        theirs, everyone = (_density(each, self._gaps, width) for each in (strangers, library))
        chances = (share * theirs / everyone.clip(1e-6)).clip(0, 1)
        self._chances = np.minimum.accumulate(chances[::-1])[::-1]  # nearer is never stranger

    def chance(self, gaps: Floats) -> Floats:
        return np.asarray(np.interp(gaps, self._gaps, self._chances))


def _density(samples: Floats, places: Floats, width: float) -> Floats:
    return np.asarray(np.exp(-(((places[:, None] - samples) / width) ** 2) / 2).mean(axis=1))
