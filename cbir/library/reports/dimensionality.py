"""The curse of dimensionality: on a k-d tree, on distances, and on a vote."""

import math
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.neighbors import KDTree

from cbir.imaging.types import Size
from cbir.learn.settings import Settings
from cbir.learn.validation import Indices
from cbir.library.reports.examples import Annotated, halves, point_validator
from cbir.library.reports.plots import BAND, figure, finish, lines
from cbir.library.reports.report import NotEnoughDataError, Report, Table, distinct, mean, versus
from cbir.library.reports.study import Study, shrink
from cbir.search.kernels import all_pairs
from cbir.spaces.pyramid import Pyramid

K = 10
_MOST_DIMENSIONS = 2000  # more extend the curves, but the k-d tree holds eight bytes a sample
_RELEVANT = 16  # principal components, to which the noise is added
_IRRELEVANT = (0, 4, 16, 64, 256, 1024)


def make(study: Study) -> Report:
    report = Report("dimensionality", "The curse of dimensionality", settings={"k": K})
    grids = _growing_grids(study.pyramid.top)
    costs: Table = []
    contrasts: Table = []
    for place, grid in enumerate(grids):
        library = study.searchable(Pyramid(tuple(grids[place::-2])))
        width = 3 * math.prod(grid)
        points = library.images.reshape(-1, width)
        noise = study.random().integers(0, 256, (len(points) + 1, width), np.uint8)
        tree = KDTree(points, leaf_size=8)
        for number, query in enumerate(study.queries):
            asked = shrink(query.pixels[None], grid).reshape(1, -1)
            # A query from the library finds itself too.
            measured = points_measured(tree, asked, K if query.own_row is None else K + 1)
            for method, coordinates in (
                ("pyramid", library.run(query, K).coordinates),
                ("k-d tree", measured * width),
                ("full scan", study.searched * width),
            ):
                share = 100 * coordinates / (study.searched * width)
                costs.append(
                    {
                        "method": method,
                        "dimensions": width,
                        "query": number,
                        "coordinates": coordinates,
                        "percent": share,
                    }
                )
            gaps = {"photos": library.run(query).found.distances}
            row = number % len(noise)
            gaps["uniform noise"] = np.sqrt(all_pairs(noise[[row]], np.delete(noise, row, 0))[0])
            for data, found in gaps.items():
                ratio = 100 * found.min() / max(found.mean(), 1e-9)
                contrasts.append(
                    {"data": data, "dimensions": width, "query": number, "percent": ratio}
                )
        del library, points, tree
    report.tables = {"trees": costs, "concentration": contrasts}
    _trees(report, costs)
    _concentration(report, contrasts)
    _irrelevant_features(report, study, grids)
    return report


def points_measured(tree: KDTree, query: NDArray[np.number], k: int) -> int:
    """Count the points in the leaves that a best-first search opens: those within its reach."""
    reach = tree.query(query, k)[0].max()
    _, _, nodes, (lows, highs) = tree.get_arrays()
    gaps = np.linalg.norm(query - query.clip(lows, highs), axis=1)
    opened = nodes[(nodes["is_leaf"] == 1) & (gaps <= reach)]
    return int(np.sum(opened["idx_end"] - opened["idx_start"]))


def _growing_grids(top: Size) -> list[Size]:
    """Return nested grids from 1x1 up, refining one side at a time."""
    grids, sides = [], [1, 1]
    while 3 * math.prod(sides) <= _MOST_DIMENSIONS:
        grids.append(Size(*sides))
        divisible = [axis for axis in (0, 1) if sides[axis] < top[axis]]
        if not divisible:
            break
        axis = min(divisible, key=lambda axis: sides[axis])
        left = top[axis] // sides[axis]
        sides[axis] *= next(factor for factor in range(2, left + 1) if left % factor == 0)
    return grids


def _trees(report: Report, costs: Table) -> None:
    caption = f"Cost of a k={K} query on the same photos, shrunk to more and more samples."
    with figure(report, "trees", caption) as axes:
        lines(axes, costs, "dimensions", "percent", "method")
        finish(axes, "dimension (samples in an image)", "coordinates (% of a scan)", log="xy")
    widths = distinct(costs, "dimensions")
    tree = {d: mean(costs, "percent", method="k-d tree", dimensions=d) for d in widths}
    pyramid = {d: mean(costs, "percent", method="pyramid", dimensions=d) for d in widths}
    first, last = widths[0], widths[-1]
    report.conclusions.append(
        f"A k-d tree does {tree[first]:.1f}% of a scan's work in {first} dimensions, and "
        f"{tree[last]:.0f}% in {last:,}. "
        f"There the pyramid compares {versus(pyramid[last], tree[last])} coordinates "
        "than the tree, and "
        f"{versus(pyramid[last], 100)} than the scan."
    )
    wins = [width for width in widths if tree[width] < pyramid[width]]
    if wins:
        report.conclusions.append(
            f"The tree beats the pyramid in {', '.join(map(str, wins))} dimensions."
        )


def _concentration(report: Report, contrasts: Table) -> None:
    caption = (
        "Distances concentrate: the nearest image comes to be almost as far as the average one. "
        f"Means over the queries; {BAND}."
    )
    with figure(report, "concentration", caption) as axes:
        lines(axes, contrasts, "dimensions", "percent", "data", band=True)
        finish(
            axes,
            "dimension (samples in an image)",
            "nearest / mean distance (%)",
            log="x",
        )
    last = contrasts[-1]["dimensions"]
    photos = mean(contrasts, "percent", data="photos", dimensions=last)
    noise = mean(contrasts, "percent", data="uniform noise", dimensions=last)
    report.conclusions.append(
        f"In {last:,} dimensions the nearest photo is at {photos:.0f}% of the mean distance; for "
        f"uniform noise it is {noise:.0f}%."
    )


def _task(study: Study, grids: list[Size]) -> tuple[str, NDArray[np.float32], Indices, Indices]:
    """Return a description, points, classes and families: the user's labels, if there are any."""
    with suppress(NotEnoughDataError):
        labelled = Annotated(study, "label")
        name = f'the field "{labelled.field}" in {labelled.settings.space}'
        return name, labelled.points, labelled.validator.values, labelled.validator.family
    images = study.images[:3000]
    points = shrink(images, grids[:6][-1]).reshape(len(images), -1).astype(np.float32)
    rank_by_brightness = points.mean(axis=1).argsort(kind="stable").argsort()
    thirds = rank_by_brightness * 3 // len(points)
    return "dark, medium or bright, for want of labels", points, thirds, np.arange(len(points))


def _irrelevant_features(report: Report, study: Study, grids: list[Size]) -> None:
    name, points, classes, family = _task(study, grids)
    relevant = PCA(min(_RELEVANT, *points.shape), random_state=study.seed).fit_transform(points)
    relevant /= max(np.sqrt(relevant.var(axis=0).mean()), 1e-9)
    trial, rows = halves(family, study), []
    for count in _IRRELEVANT:
        features = np.hstack([relevant, study.random().normal(size=(len(points), count))])
        fitted = _separation(features[trial.known], classes[trial.known])
        for method, weights in (("with fitted weights", fitted), ("equal weights", 1.0)):
            validator = point_validator(features * weights, classes, family)
            votes, _ = validator.votes(Settings("points", 5, "plain"), trial)
            accuracy = 100 * float(np.mean(votes.winners == classes[trial.asked]))
            rows.append({"method": method, "irrelevant": count, "accuracy": accuracy})
    report.tables["irrelevant"] = rows
    caption = f"A 5-NN vote on {relevant.shape[1]} principal components plus noise. Task: {name}."
    with figure(report, "irrelevant", caption) as axes:
        lines(
            axes, [row | {"x": f"{row['irrelevant']:,}"} for row in rows], "x", "accuracy", "method"
        )
        axes.set(
            xlabel="irrelevant features added",
            ylabel="held-out accuracy (%)",
            ylim=(0, 101),
        )
    most = _IRRELEVANT[-1]
    clean = mean(rows, "accuracy", method="equal weights", irrelevant=0)
    noisy = mean(rows, "accuracy", method="equal weights", irrelevant=most)
    weighted = mean(rows, "accuracy", method="with fitted weights", irrelevant=most)
    report.conclusions.append(
        f"Adding {most:,} irrelevant features takes accuracy from {clean:.0f}% to {noisy:.0f}%. "
        f"With feature weights fitted on the other half, it is {weighted:.0f}%."
    )


def _separation(features: NDArray[np.float64], classes: Indices) -> NDArray[np.float64]:
    """Weight each feature by how much more of it the classes explain than chance would."""
    labels = np.unique(classes)
    within = sum(features[classes == c].var(axis=0) * np.mean(classes == c) for c in labels)
    chance = (len(labels) - 1) / max(1, len(classes) - 1)
    explained: NDArray[np.float64] = 1 - within / features.var(axis=0).clip(1e-12)
    return np.asarray(np.sqrt((explained - 3 * chance).clip(0)), float)
