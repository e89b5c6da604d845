"""Which chain of levels is cheapest, and how block means compare with PCA."""

import math
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from cbir.imaging.types import Pixels, Size
from cbir.library.reports.plots import COLOURS, PERCENTILES, figure, finish, lines, short
from cbir.library.reports.report import (
    NotEnoughDataError,
    Report,
    Table,
    distinct,
    mean,
    versus,
    where,
)
from cbir.library.reports.study import Study, nests, shrink
from cbir.spaces.pyramid import Pyramid

K = 10
_MOST_LEVELS = 5  # below the top; the number of chains to price grows quickly with it
_PCA_BLOCKS = 2000  # PCA is taken within the finest grid of up to this many blocks
_PCA_SAMPLE = 2000  # images; more fit the components better, and take more time and memory


def make(study: Study) -> Report:
    # Blocks of 2x2 would add a third to the file, and rule out little more.
    grids = [grid for grid in study.grids if 3 * grid.width <= study.pyramid.top.width]
    if not grids:
        raise NotEnoughDataError(f"{study.pyramid.top} cannot be divided into square blocks")
    report = Report("hierarchy", "Other hierarchies", settings={"k": K})
    library = study.searchable(study.pyramid)
    radii = [float(library.run(query, K).found.distances[-1]) for query in study.queries]
    del library
    runs: Table = []
    for chain in _promising(study, grids, radii):
        library = study.searchable(chain)
        size = sum(layout.itemsize for layout in chain.layouts)
        # `cost` runs the classic chain without the spread, so here it is run both ways.
        for spread in (True, False) if chain == study.classic else (True,):
            runs += [
                {
                    "pyramid": str(chain),
                    "bytes": size,
                    "query": number,
                    "coordinates": library.run(query, K, spread=spread).coordinates,
                    "spread": spread,
                }
                for number, query in enumerate(study.queries)
            ]
        del library
    report.tables["chains"] = runs
    _draw_chains(report, study, runs)
    _recommend(report, study, where(runs, spread=True))
    _compare_spread(report, study, runs)
    _compare_with_pca(report, study, grids, radii)
    return report


def _promising(study: Study, grids: list[Size], radii: list[float]) -> list[Pyramid]:
    """Price every chain by the cost formula; return the best few, and the best of each length."""
    top, survivors = study.pyramid.top, {}
    for grid in grids:
        library = study.searchable(Pyramid((top, grid)))
        bounds = np.array([library.bounds(query)[0] for query in study.queries])
        survivors[grid] = float((radii >= bounds.T).sum() / len(radii))
        del library

    def price(chain: tuple[Size, ...]) -> float:
        widths = [study.pyramid.dimensions, *(4 * math.prod(grid) for grid in chain)]
        return float(np.dot([*(survivors[grid] for grid in chain), study.searched], widths))

    chains = [
        chain
        for length in range(1, _MOST_LEVELS + 1)
        for chain in combinations(grids, length)
        if all(nests(coarser, finer) for finer, coarser in pairwise(chain))
    ]
    ranked = sorted(chains, key=price)
    by_length = {len(chain): chain for chain in reversed(ranked)}  # the cheapest is written last
    chosen = [Pyramid((top, *chain)) for chain in (*ranked[:4], *by_length.values())]
    return list(dict.fromkeys([study.pyramid, study.classic, *chosen]))


def _draw_chains(report: Report, study: Study, runs: Table) -> None:
    costs: dict[tuple[str, bool], list[int]] = {}
    for row in runs:
        costs.setdefault((row["pyramid"], row["spread"]), []).append(row["coordinates"])
    chains = sorted(costs, key=lambda chain: sum(costs[chain]))
    kinds = {
        (str(study.pyramid), True): ("this library", COLOURS[0]),
        (str(study.classic), False): ("classic pyramid: no spread", COLOURS[1]),
    }
    caption = (
        f"Mean cost of a k={K} query under each chain; lines span the 10th to 90th percentile. "
        "Each uses the spread, but for the classic pyramid, which is run as in the cost report."
    )
    with figure(report, "chains", caption, size=(11, 1.6 + 0.4 * len(chains))) as axes:
        for place, chain in enumerate(chains):
            kind, colour = kinds.get(chain, ("other chains", "#bbbbbb"))
            axes.barh(place, np.mean(costs[chain]), color=colour, label=kind)
            axes.hlines(place, *np.percentile(costs[chain], PERCENTILES), color="black", lw=1)
        axes.set_yticks(range(len(chains)), [name for name, _ in chains])
        axes.set(xlabel="coordinates compared", xlim=(0, None))
        axes.xaxis.set_major_formatter(lambda value, _: short(value))
        axes.invert_yaxis()


def _compare_spread(report: Report, study: Study, runs: Table) -> None:
    classic = where(runs, pyramid=str(study.classic))
    without, with_spread = (mean(classic, "coordinates", spread=used) for used in (False, True))
    report.conclusions.append(
        f"The classic chain compares {without:,.0f} coordinates as the cost report runs it: with "
        "no spread, and each image compared whole. With the spread, and giving up on images part "
        f"way, as a library does, it compares {with_spread:,.0f}."
    )


def _recommend(report: Report, study: Study, runs: Table) -> None:
    cost = {name: mean(runs, "coordinates", pyramid=name) for name in distinct(runs, "pyramid")}
    names, own = sorted(cost, key=cost.__getitem__), str(study.pyramid)
    scan, best = study.searched * study.pyramid.dimensions, names[0]
    if cost[best] >= scan:
        advice = f"--pyramid {study.pyramid.top}, a plain scan: no chain tried is cheaper"
    elif cost[best] > 0.95 * cost[own]:
        advice = f"--pyramid {own}, the library's own: no chain tried is more than 5% cheaper"
    else:
        size = where(runs, pyramid=best)[0]["bytes"] / 1000
        advice = (
            f"--pyramid {best}, at {size:.0f} KB an image: it compares "
            f"{versus(cost[best], cost[own])} coordinates than the library's own"
        )
    report.conclusions.append(f"Recommended: {advice}.")


def _compare_with_pca(report: Report, study: Study, grids: list[Size], radii: list[float]) -> None:
    area = math.prod(study.pyramid.top)
    fine = next((grid for grid in grids if math.prod(grid) <= _PCA_BLOCKS), grids[-1])
    rank = min(len(study.images), _PCA_SAMPLE) // 2
    coarse = [g for g in reversed(grids) if g != fine and 3 * math.prod(g) <= min(rank, 1000)]
    if not coarse:
        report.conclusions.append("There are too few images or levels to compare with PCA.")
        return
    asked = np.array([query.pixels for query in study.queries])

    def means(images: Pixels, grid: Size) -> NDArray[np.float32]:
        scale = np.float32(math.sqrt(area / math.prod(grid)))
        return np.asarray(shrink(images, grid).reshape(len(images), -1) * scale, np.float32)

    study.progress("Fitting PCA", 0, None)
    # Fitted without the queries, which come first.
    sample = study.images[min(len(asked), rank) :][:_PCA_SAMPLE]
    pca = PCA(
        3 * math.prod(coarse[-1]), copy=False, svd_solver="randomized", random_state=study.seed
    )
    pca.fit(means(sample, fine))

    def rotate(images: Pixels) -> NDArray[np.float32]:
        parts = np.array_split(images, 1 + len(images) // 500)
        return np.concatenate([pca.transform(means(part, fine)) for part in parts])

    rotated = [rotate(study.images), rotate(asked)]
    rows: Table = []
    for grid in coarse:
        width = 3 * math.prod(grid)
        for name, (x, queries) in (
            ("block means", [means(each, grid) for each in (study.images, asked)]),
            ("PCA", [r[:, :width] for r in rotated]),
        ):
            for number, (query, radius) in enumerate(zip(queries, radii, strict=True)):
                within = int((np.linalg.norm(x - query, axis=1) <= radius).sum())
                # A query from the library is not its own survivor.
                survivors = within - 1 if study.query_folder is None else within
                rows.append(
                    {"subspace": name, "dimensions": width, "query": number, "survivors": survivors}
                )
    report.tables["pca"] = rows
    caption = f"Images that one subspace fails to rule out, for k={K}. Neither uses a spread."
    with figure(report, "pca", caption) as axes:
        lines(axes, rows, "dimensions", "survivors", "subspace")
        finish(axes, "dimension of the subspace", "survivors (images)", log="xy")
    for width in dict.fromkeys(3 * math.prod(grid) for grid in (coarse[0], coarse[-1])):
        by_pca = mean(rows, "survivors", subspace="PCA", dimensions=width)
        by_blocks = mean(rows, "survivors", subspace="block means", dimensions=width)
        report.conclusions.append(
            f"In {width} dimensions, PCA leaves {versus(by_pca, by_blocks)} "
            "survivors than block means."
        )
