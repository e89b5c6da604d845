"""Learning vector quantisation: a few prototypes stand in for all the examples of a class."""

import numpy as np
from numpy.typing import NDArray

from cbir.learn.vote import Classes

Points = NDArray[np.float32]
_EPOCHS = 10  # more settle the prototypes further, and the time grows in proportion
_FIRST_RATE = 0.03  # it falls to 0; higher moves faster, but can undo the start from k-means
_PUSH = 0.3  # where most examples are misjudged, a full push would fling prototypes out of the data


def fit_prototypes(
    points: Points, classes: Classes, per_class: int, seed: int = 0
) -> tuple[Points, Classes]:
    """Start from each class's k-means centres, then apply Kohonen's LVQ1 rule."""
    from sklearn.cluster import KMeans

    centres = []
    for label in np.unique(classes):
        members = np.unique(points[classes == label], axis=0)
        if len(members) > per_class:
            members = KMeans(per_class, random_state=seed).fit(members).cluster_centers_
        centres.append(members)
    prototypes = np.concatenate(centres)
    owners = np.repeat(np.unique(classes), list(map(len, centres)))
    lengths = np.square(prototypes).sum(axis=1)

    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(points)) for _ in range(_EPOCHS)])
    for example, rate in zip(order, np.linspace(_FIRST_RATE, 0, len(order)).tolist(), strict=True):
        # Squared distances, less the example's own squared length, which is the same for all.
        nearest = (lengths - 2 * (prototypes @ points[example])).argmin()
        pull = rate if owners[nearest] == classes[example] else -rate * _PUSH
        prototypes[nearest] += pull * (points[example] - prototypes[nearest])
        lengths[nearest] = prototypes[nearest] @ prototypes[nearest]
    return prototypes, owners
