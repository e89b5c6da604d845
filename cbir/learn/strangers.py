"""Estimate the chance that a photo has none of the labels, from its gap to the nearest example.

An example whose own label is hidden shows what gap a stranger has. Where the library has more
such gaps than its members explain, that many photos are strangers (Storey, 2002).
"""

import numpy as np

from cbir.learn.kernels import Floats

_LEAST_SPREAD = 0.04  # of strangers' gaps, as a share of their median: a few understate it
_STEPS = 64
# Where this many members lie beyond the median stranger, gaps cannot tell the two apart.
_MOST_OVERLAP = 0.2
# This many more may be members of a loose label, such as "other", that has few examples for its
# size. Less notices fewer strangers too, and costs such a label its confidence.
_ALLOWANCE = 0.1


class Strangers:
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
