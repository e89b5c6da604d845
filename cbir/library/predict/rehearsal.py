"""See how labelling would fare with fewer examples."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.learn.kernels import Floats
from cbir.learn.settings import Settings
from cbir.learn.validation import Indices
from cbir.library.predict.examples import Examples
from cbir.library.predict.labeller import Labeller
from cbir.util.batching import batched


class Rehearsal(NamedTuple):
    right: NDArray[np.bool_]
    share: Floats
    confidence: Floats


def rehearse(
    examples: Examples, known: Indices, asked: Indices, settings: Settings, *, spread: bool
) -> Rehearsal:
    """Label the examples `asked` as `label --no-names` would if only those `known` had labels."""
    few = examples.only(known)
    labeller, parts = Labeller(few, replace(settings, spread=spread, names=False)), []
    for batch in batched(asked.tolist()):
        queries = examples.shards.descriptions(settings.space, examples.rows[batch])
        verdicts = labeller.judge(queries, [None] * len(batch))
        pairs = zip(verdicts.winners, batch, strict=True)
        right = [few.labels[winner] == examples.values[index] for winner, index in pairs]
        parts.append((right, verdicts.share, verdicts.confidence))
    return Rehearsal(*map(np.concatenate, zip(*parts, strict=True)))
