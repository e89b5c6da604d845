"""What each level knows about the true distance."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from cbir.library.reports.plots import BAND, COLOURS, DASHES, figure, finish, lines, pen
from cbir.library.reports.report import NotEnoughDataError, Report, Table, distinct, mean
from cbir.library.reports.study import Query, Searchable, Study, shrink
from cbir.search.arrays import Distances
from cbir.search.kernels import as_bytes, as_table

_DISTANCE = "Euclidean distance"
_PLAIN, _SPREAD = "block means", "means and spread"


def make(study: Study) -> Report:
    pyramid = study.pyramid
    if len(pyramid.sizes) < 2:
        raise NotEnoughDataError("the library's pyramid has only one level")
    report, library = Report("bounds", "The lower bounds"), study.searchable(pyramid)
    raw, tightness, broken = [], [], 0
    for number, query in enumerate(study.steps("Measuring every level", study.queries)):
        means = _mean_distances(library, query)
        raw.append(np.sort(means))
        true, apart = means[0], means[0] > 0
        for kind in (_PLAIN, _SPREAD):
            bounds = library.bounds(query, spread=kind == _SPREAD)
            for size, bound in zip(reversed(pyramid.sizes[1:]), bounds, strict=True):
                broken += int((bound > true).sum())
                share = 100 * float((bound[apart] / true[apart]).clip(0).mean())
                tightness.append(
                    {"query": number, "bound": kind, "level": str(size), "percent": share}
                )
    curves = np.array(raw)
    report.tables["tightness"] = tightness
    _draw_levels(report, study)
    _draw_curves(report, study, curves)
    with figure(
        report, "tightness", f"How tight each bound is. Means over the queries; {BAND}."
    ) as axes:
        lines(axes, tightness, "level", "percent", "bound", band=True)
        axes.set(xlabel="level", ylabel="bound / true distance (%)", ylim=(0, 100))
    names = distinct(tightness, "level")
    report.conclusions.append(
        f"Of {2 * curves[:, 1:].size:,} bounds, {broken:,} exceed the true distance."
    )
    for level in dict.fromkeys((names[0], names[-1])):
        plain = mean(tightness, "percent", level=level, bound=_PLAIN)
        spread = mean(tightness, "percent", level=level, bound=_SPREAD)
        report.conclusions.append(
            f"At {level}, block means reach {plain:.0f}% of the true distance, and "
            f"{spread:.0f}% with the spread."
        )
    _density(report, study, curves[:, 0])
    return report


def _mean_distances(library: Searchable, query: Query) -> list[Distances]:
    """Return the distances between block means at each level, unscaled, finest first."""
    asked, rows, found = library.pyramid.encode(query.pixels), library.rows_for(query), []
    gap_sums = library.source.routines.gap_sums
    for records, own, size in zip(library.source.levels, asked, library.pyramid.sizes, strict=True):
        start, width = records.itemsize - own["vector"].size, 3 * math.prod(size)
        sums = gap_sums(as_table(records), rows, as_bytes(own), start, width, 1, True)
        found.append(np.sqrt(sums[0]))
    return found


def _draw_levels(report: Report, study: Study) -> None:
    sizes = study.pyramid.sizes
    size = (11, 0.8 + 8.4 / len(sizes))
    with figure(report, "levels", "One image at every level.", len(sizes), size=size) as panels:
        for axes, level in zip(panels, sizes, strict=True):
            axes.imshow(shrink(study.queries[0].pixels[None], level)[0], interpolation="nearest")
            axes.set_title(f"{level}\n{3 * math.prod(level):,} numbers")
            axes.set_axis_off()


def _draw_curves(report: Report, study: Study, curves: NDArray[np.float64]) -> None:
    sizes, average = study.pyramid.sizes, curves.mean(axis=0)
    scales = [math.sqrt(math.prod(sizes[0]) / math.prod(size)) for size in sizes]
    ranks = np.arange(1, curves.shape[2] + 1)
    caption = (
        "Distances to the whole library at each level, sorted. Scaled by c_k, each bounds the next."
    )
    with figure(report, "sorted", caption, 2, 2) as panels:
        cases = product((("One query", curves[0]), ("Mean over queries", average)), (False, True))
        for axes, ((whose, levels), scaled) in zip(panels, cases, strict=True):
            for number, (size, scale, curve) in enumerate(zip(sizes, scales, levels, strict=True)):
                axes.plot(
                    ranks,
                    curve * scale if scaled else curve,
                    DASHES[number % len(DASHES)],
                    color=pen(study.levels.index(str(size)))["color"],
                    label=f"{size}, c_k = {scale:g}",
                )
            if scaled:
                finish(axes, "rank (images)", _DISTANCE, f"{whose}, scaled by c_k")
            else:
                finish(axes, "rank (images)", _DISTANCE, f"{whose}, raw", log="y")
    kept = np.unique(np.geomspace(1, len(ranks), 200).astype(int))
    report.tables["sorted"] = [
        {
            "level": str(size),
            "c_k": scale,
            "rank": rank,
            "one_query": one[rank - 1],
            "mean": all_[rank - 1],
        }
        for size, scale, one, all_ in zip(sizes, scales, curves[0], average, strict=True)
        for rank in kept.tolist()
    ]


def _density(report: Report, study: Study, true: NDArray[np.float64]) -> None:
    density, edges = np.histogram(true, 60, density=True)
    pooled = np.sort(true, axis=None)
    radii: Table = []
    for images in (1, 10, 100, 1000):
        if images < study.searched:
            epsilon = float(pooled[images * len(true) - 1])
            rms = epsilon / math.sqrt(study.pyramid.dimensions)
            radii.append({"images": images, "epsilon": round(epsilon), "RMS": round(rms, 1)})
    caption = (
        "The histogram density of true distances, n_i / (N w_i), and the epsilon that returns "
        "about n images."
    )
    with figure(report, "density", caption) as axes:
        axes.stairs(1e6 * density, edges, fill=True, color=COLOURS[5])
        for number, row in enumerate(radii):
            dashes = (":", "-.", "--", "-")[number]
            axes.axvline(
                row["epsilon"],
                color="black",
                ls=dashes,
                lw=1,
                label=f"epsilon for n = {row['images']:,}",
            )
        finish(axes, _DISTANCE, "density (per million units)")
    bins = zip(edges, edges[1:], density, strict=False)
    report.tables["density"] = [
        {"from": low, "to": high, "density": value} for low, high, value in bins
    ]
    report.tables["epsilon"] = report.shown["The epsilon that returns n images on average"] = radii
    row = radii[1]
    report.conclusions.append(
        f"An epsilon of {row['epsilon']:,} (RMS {row['RMS']}) returns {row['images']} "
        "images on average."
    )
