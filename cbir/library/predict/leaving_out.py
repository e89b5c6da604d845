"""Poll examples as if they were new photos: without themselves, and without their copies."""

import numpy as np
from numpy.typing import NDArray

from cbir.learn.settings import Settings
from cbir.learn.validation import Indices
from cbir.library.predict.examples import Examples
from cbir.library.predict.polls import WITNESSES, Poll, Pollster
from cbir.util.batching import batched
from cbir.util.progress import silent

# A voter this much nearer than the last witness may be a copy. More finds harder edits, which
# mislead less, and has more pictures compared.
_SUSPICIOUSLY_NEAR = 0.4


def leave_each_out(
    examples: Examples, chosen: Indices, pollster: Pollster, space: str
) -> tuple[Poll, NDArray[np.bool_]]:
    """Return the poll, and whether each had another example of its label left to vote for it."""
    poll = poll_examples(examples, chosen, pollster, space, alone := np.arange(len(examples)))
    if not np.array_equal(family := _families(examples, chosen, poll), alone):
        poll = poll_examples(examples, chosen, pollster, space, family)
    distinct_classes = np.unique([examples.classes, family], axis=1)[0]
    return poll, np.bincount(distinct_classes)[examples.classes[chosen]] > 1


def poll_examples(
    examples: Examples, chosen: Indices, pollster: Pollster, space: str, family: Indices
) -> Poll:
    """Poll each of those `chosen` without the examples that share its number in `family`."""
    return Poll.of_all([
        pollster.ask(examples.shards.descriptions(space, examples.rows[batch]), batch, family)
        for batch in batched(chosen.tolist(), examples.batch_size(Settings(space)))
    ])  # fmt: skip


def _families(examples: Examples, chosen: Indices, poll: Poll) -> Indices:
    """Number the examples, so that those chosen share a number with their copies."""
    family = np.arange(len(examples))
    witnesses = np.sort(poll.distances, axis=1)[:, :WITNESSES]
    last = witnesses.max(axis=1, keepdims=True, where=np.isfinite(witnesses), initial=0)
    # Where a few voters are all there are, they may all be copies.
    is_near = (poll.distances < _SUSPICIOUSLY_NEAR * last) | (len(examples) <= WITNESSES)
    is_near &= np.isfinite(poll.distances)
    if len(suspects := np.union1d(chosen[is_near.any(axis=1)], poll.voters[is_near])):
        from cbir.library.duplicates.scanning import copy_families

        numbers = copy_families(examples.shards, examples.rows[suspects], silent)
        family[suspects] = suspects[np.unique(numbers, return_index=True)[1]][numbers]
    return family
