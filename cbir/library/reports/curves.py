"""The four scoring methods, shown on a few related examples along one direction."""

import numpy as np
from matplotlib.axes import Axes
from sklearn.linear_model import LinearRegression

from cbir.learn.kernels import Floats
from cbir.learn.regression import regress, score_weights
from cbir.learn.settings import Method, Settings
from cbir.learn.validation import Indices
from cbir.library.reports.examples import Annotated, nearest_points
from cbir.library.reports.plots import COLOURS, figure, finish, tag
from cbir.library.reports.report import Report

_GROUP = 9  # the query and its examples: enough to show a bend, and few enough to follow each
_QUERY = 2  # its place in the group: off centre, where a mean is pulled inwards and a fit is not
_MOST_GROUPS = 300  # more may find a clearer one, and take longer
_WIDTH = 0.15  # of the kernel, as a share of the group's length: a few examples get most weight
_TITLES: dict[Method, str] = {
    "mean": "equal weights, a constant",
    "weighted": "kernel weights, a constant",
    "linear": "equal weights, a line",
    "lwr": "kernel weights, a line",
}


def draw_methods(report: Report, data: Annotated) -> None:
    group, positions = _clearest_group(data)
    scores = data.validator.values[group]
    x, y = np.delete(positions, _QUERY), np.delete(scores, _QUERY)
    query, grid = positions[_QUERY], np.linspace(0, 1, 101)
    curves = report.tables["curves"] = []
    fits = report.tables["fits"] = []
    caption = (
        f"The four methods, with k={len(x)} and no ridge, on related examples that are placed "
        "along the direction in which they differ most. This group was chosen because its "
        f"scores follow that direction. The kernel is a Gaussian of width {_WIDTH}. "
        "The dotted curve is what a query at each other position would get."
    )
    with figure(report, "curves", caption, 2, 2, sharex=True, sharey=True) as panels:
        for axes, (method, title) in zip(panels, _TITLES.items(), strict=True):
            settings = Settings(k=len(x), method=method, width=_WIDTH, ridge=0)
            curve, _ = _predict(grid, x, y, settings)
            (predicted,), (weights,) = _predict(np.array([query]), x, y, settings)
            axes.plot(grid, curve, ":", color="grey", label="other queries")
            _draw_fit(axes, x, y, weights, settings)
            axes.axvline(query, color="black", lw=0.8, label="query")
            axes.plot(query, predicted, "D", color=COLOURS[1], ms=9, mec="white", label="predicted")
            axes.plot(query, scores[_QUERY], "x", color="black", ms=9, mew=2, label="actual")
            finish(axes, "position along the direction", tag(data.field), f"{method}: {title}")
            curves += [
                {"method": method, "x": a, "fitted": b} for a, b in zip(grid, curve, strict=True)
            ]
            at_query = {"method": method, "query": query, "predicted": predicted}
            fits += [
                at_query | {"x": position, "score": score, "weight": weight}
                for position, score, weight in zip(x, y, weights, strict=True)
            ]
        margin = 0.15 * np.ptp(scores) or 1
        panels[0].set_ylim(scores.min() - margin, scores.max() + margin)
    _draw_group(report, data, group)


def _clearest_group(data: Annotated) -> tuple[Indices, Floats]:
    """Return the neighbours that best lie on a line with their scores in order along it.

    They come in that order, with their positions from 0 to 1.
    """
    centres = data.study.random().permutation(len(data.points))[:_MOST_GROUPS]
    groups, _ = nearest_points(data.points[centres], data.points, _GROUP)
    candidates = []
    for group in groups:
        points = data.points[group].astype(float)
        points -= points.mean(axis=0)
        variances, directions = np.linalg.eigh(points @ points.T)
        positions, scores = directions[:, -1], data.validator.values[group]
        clarity = 0.0
        if np.ptp(scores) and variances[-1] > 0:
            correlation = np.corrcoef(positions, scores)[0, 1]
            positions = np.copysign(1, correlation) * positions
            # Many different scores keep one stray example from passing for a trend.
            clarity = correlation**2 * variances[-1] / variances.sum() * len(set(scores))
        candidates.append((clarity, group, positions))
    _, group, positions = max(candidates, key=lambda candidate: candidate[0])
    order = positions.argsort(kind="stable")
    return group[order], (positions[order] - positions.min()) / (np.ptp(positions) or 1)


def _predict(queries: Floats, x: Floats, y: Floats, settings: Settings) -> tuple[Floats, Floats]:
    """Return the score at each of `queries`, and the weight that it gives to each example."""
    gaps = abs(queries[:, None] - x)
    order = gaps.argsort(axis=1, kind="stable")
    distances = np.take_along_axis(gaps, order, 1)
    between = (x[order][:, :, None] - x[order][:, None, :]) ** 2
    weights = np.take_along_axis(score_weights(distances, settings), order.argsort(axis=1), 1)
    return regress(distances, y[order], between, settings), weights


def _draw_fit(axes: Axes, x: Floats, y: Floats, weights: Floats, settings: Settings) -> None:
    """Draw the examples, sized by weight, and the constant or line that is fitted to them."""
    ends = np.array([0.0, 1.0])
    if settings.fits:
        fitted = LinearRegression().fit(x[:, None], y, weights).predict(ends[:, None])
    else:
        fitted = np.full(2, weights @ y)
    axes.plot(ends, fitted, color=COLOURS[1], lw=2, label="fit at the query")
    axes.scatter(x, y, 1200 * weights, COLOURS[0], alpha=0.3, linewidths=0, label="weight (area)")
    axes.scatter(x, y, 14, COLOURS[0], label="example")


def _draw_group(report: Report, data: Annotated, group: Indices) -> None:
    images = data.examples.images(data.chosen[group])
    caption = "The examples of the figure above, in order along its direction, with their scores."
    with figure(report, "group", caption, len(group), size=(11, 1.4)) as panels:
        for place, (axes, image) in enumerate(zip(panels, images, strict=True)):
            score = f"{data.validator.values[group[place]]:.4g}"
            axes.imshow(image)
            axes.set_title(f"query: {score}" if place == _QUERY else score)
            axes.set_axis_off()
