"""Cost against k and against epsilon."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from cbir.errors import CbirError
from cbir.library.reports.plots import BAND, figure, finish, lines
from cbir.library.reports.report import Report, Table, distinct, mean, versus, where
from cbir.library.reports.study import Query, Run, Searchable, Study
from cbir.search.arrays import Metric

METRICS: dict[Metric, str] = {"l2": "Euclidean", "l1": "Manhattan"}
OURS, CLASSIC, SCAN = "cbir", "classic pyramid", "full scan"
_COUNTS = (1, 3, 10, 30, 100, 300, 1000)
_COUNTS_OF_COST = "coordinates", "whole rows", "formula"
_COST = "coordinates compared"


def make(study: Study) -> Report:
    report = Report("cost", "What a query costs")
    pyramids = {OURS: study.pyramid, CLASSIC: study.classic}
    methods = {name: study.searchable(each) for name, each in pyramids.items()}
    counts = [k for k in _COUNTS if k < study.searched]
    runs: Table = []
    levels: Table = []
    for metric, name in METRICS.items():
        queries = study.steps(f"Scanning, {name}", study.queries)
        scans = [methods[OURS].run(query, metric=metric) for query in queries]
        radii = np.median([scan.found.distances[np.array(counts) - 1] for scan in scans], axis=0)
        asked: list[tuple[int | None, float]] = [(k, math.inf) for k in counts]
        asked += [(None, epsilon) for epsilon in np.unique(radii).tolist()]
        for number, query in enumerate(study.steps(f"Searching, {name}", study.queries)):
            for row, stages in _trials(methods, query, scans[number], metric, asked):
                runs.append({"metric": name, "query": number} | row)
                levels += [{"metric": name, "query": number} | stage for stage in stages]
    report.tables = {"queries": runs, "levels": levels}
    report.settings = {"cbir's pyramid": study.pyramid, "classic pyramid": study.classic}
    nearest = [row for row in runs if row["k"]]
    ranged = [row for row in runs if not row["k"]]
    _draw(report, study, nearest, ranged, levels)
    _conclude(report, nearest, ranged)
    return report


def _trials(
    methods: dict[str, Searchable],
    query: Query,
    scan: Run,
    metric: Metric,
    asked: list[tuple[int | None, float]],
) -> Iterator[tuple[dict[str, Any], Table]]:
    """Answer each question by each method, and check every answer against the scan."""
    truth = scan.found
    bounds = {name: each.bounds(query, metric, name == OURS) for name, each in methods.items()}
    for k, epsilon in asked:
        radius = truth.distances[k - 1] if k else epsilon
        right = truth.distances <= radius
        question = {"k": k, "epsilon": None if k else epsilon}
        for name, searchable in methods.items():
            run = searchable.run(query, k, epsilon, metric, spread=name == OURS)
            expected = sorted(zip(truth.distances[right], truth.rows[right], strict=True))
            if sorted(zip(run.found.distances, run.found.rows, strict=True)) != expected:
                raise CbirError(f"{name} disagreed with a full scan; run `cbir check`")
            within = np.logical_and.accumulate([bound <= radius for bound in bounds[name]])
            reaching = [len(truth.rows), *(int(level.sum()) for level in within)]
            ladder = searchable.pyramid.ladder(metric, spread=name == OURS)
            widths = [rung.coordinates for rung in ladder]
            whole = int(np.dot(run.found.measured, widths))
            formula = int(np.dot(reaching, widths))
            stages = [
                {
                    "method": name,
                    **question,
                    "level": rung.name,
                    "compared": count,
                    "formula": least,
                }
                for rung, count, least in zip(ladder, run.found.measured, reaching, strict=True)
            ]
            yield _row(name, question, run, whole, formula, int(right.sum())), stages
        yield _row(SCAN, question, scan, scan.coordinates, scan.coordinates, int(right.sum())), []


def _row(
    method: str, question: dict[str, Any], run: Run, whole: int, formula: int, matches: int
) -> dict[str, Any]:
    return {
        "method": method,
        **question,
        "matches": matches,
        "coordinates": run.coordinates,
        "whole rows": whole,
        "formula": formula,
        "milliseconds": 1000 * run.seconds,
    }


def _draw(report: Report, study: Study, nearest: Table, ranged: Table, levels: Table) -> None:
    k_axis = "k (images retrieved)"

    on_k = dict.fromkeys(METRICS.values(), k_axis)

    def draw(
        name: str, caption: str, table: Table, x: str, y: str, x_axes: dict[str, str], y_axis: str
    ) -> None:
        caption += f" Means over the queries; {BAND}."
        with figure(report, name, caption, 2, sharey=True) as panels:
            for axes, (metric, x_axis) in zip(panels, x_axes.items(), strict=True):
                lines(axes, where(table, metric=metric), x, y, "method", band=True)
                finish(axes, x_axis, y_axis, metric, "xy" if x == "k" else "y")

    caption = f"Cost against k. The classic pyramid is {study.classic}, with no spread."
    draw("k", caption, nearest, "k", "coordinates", on_k, _COST)
    samples = study.pyramid.dimensions
    divisor = {METRICS["l2"]: math.sqrt(samples), METRICS["l1"]: samples}
    scaled = [row | {"per sample": row["epsilon"] / divisor[row["metric"]]} for row in ranged]
    on_epsilon = {
        METRICS["l2"]: "epsilon, as RMS difference (0-255)",
        METRICS["l1"]: "epsilon, as mean difference (0-255)",
    }
    caption = (
        f"Cost of range queries. Epsilon is shown for one sample of {samples:,}: it is divided by "
        "the root of that number if Euclidean, and by the number if Manhattan."
    )
    draw("epsilon", caption, scaled, "per sample", "coordinates", on_epsilon, _COST)
    draw("time", "Wall time, in memory.", nearest, "k", "milliseconds", on_k, "time (ms)")
    caption = "How many images survive to be compared at each level, on average."
    with figure(report, "survivors", caption, 2, 2, sharey=True, legend_title="level") as panels:
        cases = product(METRICS.values(), (OURS, CLASSIC))
        for axes, (metric, method) in zip(panels, cases, strict=True):
            rows = [row for row in where(levels, metric=metric, method=method) if row["k"]]
            lines(axes, rows, "k", "compared", "level", among=study.levels)
            finish(axes, k_axis, "images compared", f"{method}, {metric}", "xy")


def _conclude(report: Report, nearest: Table, ranged: Table) -> None:
    counts, say = distinct(nearest, "k"), report.conclusions.append
    typical = min(counts, key=lambda k: abs(k - 10))
    for metric in METRICS.values():
        rows = where(nearest, metric=metric)
        cost = {
            (m, k): mean(rows, "coordinates", method=m, k=k)
            for m in (OURS, CLASSIC, SCAN)
            for k in counts
        }
        time = {m: mean(rows, "milliseconds", method=m, k=typical) for m in (OURS, SCAN)}
        ours = cost[OURS, typical]
        say(
            f"{metric}, k={typical}: cbir compares {versus(ours, cost[SCAN, typical])} coordinates "
            f"than a full scan and {versus(ours, cost[CLASSIC, typical])} than the classic "
            f"pyramid. It takes {time[OURS]:.3g} ms, which is "
            f"{versus(time[OURS], time[SCAN], 'faster', 'slower')} than the scan."
        )
        losing = [k for k in counts if cost[OURS, k] >= cost[SCAN, k]]
        if losing:
            say(f"{metric}: the pyramid loses to a full scan at k = {', '.join(map(str, losing))}.")
        else:
            last = versus(cost[OURS, counts[-1]], cost[SCAN, counts[-1]])
            say(
                f"{metric}: it beats the scan at every k tried; at k={counts[-1]:,} it compares "
                f"{last} coordinates."
            )
    searches = [row for row in nearest + ranged if row["method"] != SCAN]
    ranges = [row for row in searches if not row["k"]]
    compared, whole, formula = (mean(nearest, name, method=OURS) for name in _COUNTS_OF_COST)
    say(
        f"The cost formula equals the engine's counters in "
        f"{sum(row['whole rows'] == row['formula'] for row in ranges):,} of {len(ranges):,} range "
        "queries. For k-NN, where the radius is not known at first, cbir spends "
        f"{whole / formula - 1:.1%} more. "
        "Both count whole images; as it gives up on some part way, cbir compares "
        f"{compared / whole:.0%} of that."
    )
    say(f"All {len(searches):,} answers were checked against a full scan, and are identical to it.")
    report.shown["Mean coordinates compared: the engine's counters beside the formula"] = [
        {"metric": metric, "k": k}
        | {
            f"{method}, {source}": round(mean(nearest, source, metric=metric, k=k, method=method))
            for method in (OURS, CLASSIC)
            for source in _COUNTS_OF_COST
        }
        for metric in METRICS.values()
        for k in counts
    ]
