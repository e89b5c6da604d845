"""The one weight function behind both voting and regression."""

import numpy as np
from numpy.typing import NDArray

from cbir.learn.settings import Settings

Floats = NDArray[np.float64]
# How many neighbours set the adaptive width. More make it steadier, but less local.
_SETS_THE_WIDTH = 5


def neighbour_weights(distances: Floats, settings: Settings) -> Floats:
    """Return weights that sum to one in each row. An infinite distance marks an empty place."""
    real = np.isfinite(distances)
    distances = np.where(real, distances, 0)
    nearest = distances[:, :1]
    if settings.width is None:
        close = np.s_[:, :_SETS_THE_WIDTH]
        typical = distances[close].sum(axis=1) / real[close].sum(axis=1).clip(1)
        width = settings.focus * typical[:, None]
    else:
        width = np.full_like(nearest, settings.width)
    # Each kernel is divided by its value at the nearest neighbour, so that none can underflow.
    with np.errstate(all="ignore"):
        match settings.kernel:
            case "plain":
                weights = np.ones_like(distances)
            case "inverse":
                weights = (nearest / distances) ** 2
            case "shifted":
                weights = ((width + nearest) / (width + distances)) ** 2
            case "gaussian":
                weights = np.exp((nearest**2 - distances**2) / (2 * width**2))
    # That is 0/0 for neighbours at distance zero, which then share all the weight.
    weights = np.where(real, np.where(distances == nearest, 1, weights), 0)
    shares: Floats = weights / weights.sum(axis=1, keepdims=True).clip(1)
    return shares
