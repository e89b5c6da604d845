"""Score by a mean or a local fit, from distances alone.

With weights w that sum to one, a fit minimises

    sum of w_i (t_i - a - b . f(x_i))^2  +  lambda |b|^2

and is evaluated at the query q. The linear basis is f(x) = x - q. The quadratic one is that of
the kernel (1 + (x - q) . (y - q) / s^2)^2, where s^2 is the weighted mean of |x_i - q|^2. Lambda is
the ridge times the weighted mean of |f(x_i)|^2, so it means the same in every space.

There are far more dimensions than neighbours, so this solves the k x k dual system.
"""

from dataclasses import replace

import numpy as np

from cbir.learn.kernels import Floats, neighbour_weights
from cbir.learn.settings import Settings

_LEAST_RIDGE = 1e-10  # keeps the system solvable when neighbours repeat


def score_weights(distances: Floats, settings: Settings) -> Floats:
    """Return the neighbours' weights, which are equal for the methods that use no kernel."""
    plain = settings.method in ("mean", "linear")
    return neighbour_weights(distances, replace(settings, kernel="plain") if plain else settings)


def regress(
    distances: Floats, targets: Floats, between: Floats | None, settings: Settings
) -> Floats:
    """Predict one score for each row. A fit needs the squared distances `between` neighbours."""
    weights = score_weights(distances, settings)
    mean: Floats = (weights * targets).sum(axis=1)
    if not settings.fits:
        return mean
    assert between is not None
    squares = np.where(np.isfinite(distances), distances, 0) ** 2
    unit = (weights * squares).sum(axis=1)[:, None, None]
    # Inner products about the query, by the law of cosines.
    gram = (squares[:, :, None] + squares[:, None, :] - between) / 2
    # If all the weight lies at the query itself, there is no slope to fit.
    spread_out = unit > 1e-12 * squares.max(axis=1)[:, None, None]
    gram = np.divide(gram, unit, out=np.zeros_like(gram), where=spread_out)
    if settings.basis == "quadratic":
        gram = (1 + gram) ** 2
    penalty = max(settings.ridge, _LEAST_RIDGE) * np.einsum("qi,qii->q", weights, gram).clip(1)

    # Centring on the weighted mean takes care of the constant term.
    to_centre = np.einsum("qij,qj->qi", gram, weights)
    centre = (to_centre * weights).sum(axis=1, keepdims=True)
    centred = gram - to_centre[:, :, None] - to_centre[:, None, :] + centre[:, :, None]
    roots = np.sqrt(weights)
    system = roots[:, :, None] * centred * roots[:, None, :]
    system += penalty[:, None, None] * np.eye(weights.shape[1])
    residuals = roots * (targets - mean[:, None])
    duals = roots * np.linalg.solve(system, residuals[:, :, None])[:, :, 0]
    fitted: Floats = mean + ((centre - to_centre) * duals).sum(axis=1)
    return fitted


def within_range(scores: Floats, given: Floats, settings: Settings) -> Floats:
    """Hold `scores` to the range of the `given` ones, unless the settings extrapolate."""
    return scores if settings.extrapolate else scores.clip(given.min(), given.max())
