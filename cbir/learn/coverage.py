"""Choose the examples that are most worth labelling next."""

import numpy as np

from cbir.learn.kernels import Floats


def most_useful(between: Floats, to_known: Floats, doubt: Floats, count: int) -> list[int]:
    """Greedily pick the candidates that bring the doubtful ones closest to a labelled image.

    This favours the middle of an unexplored cluster over an oddity, and never picks two alike.
    `between` has the distances between candidates, and `to_known` each one's distance to the
    nearest labelled image.
    """
    gap = np.minimum(to_known, between.max(initial=0))
    chosen: list[int] = []
    gains = np.full(len(gap), np.inf)
    for _ in range(min(count, len(gap))):
        # Gains only fall as picks are made, so a stale best need only be refreshed, and rechecked.
        fresh = set()
        best = int(gains.argmax())
        while best not in fresh:
            gains[best] = (gap - between[best]).clip(0) @ doubt
            fresh.add(best)
            best = int(gains.argmax())
        chosen.append(best)
        gains[best] = -1
        gap = np.minimum(gap, between[best])
    return chosen
