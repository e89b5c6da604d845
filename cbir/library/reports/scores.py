"""How well each method scores this library."""

from dataclasses import replace
from typing import get_args

import numpy as np
from sklearn.decomposition import PCA

from cbir.learn.regression import regress, within_range
from cbir.learn.settings import Method, Settings
from cbir.library.reports.examples import Annotated, nearest_points
from cbir.library.reports.plots import COLOURS, DASHES, figure, finish, lines, tag
from cbir.library.reports.report import Report, Table, where
from cbir.library.reports.study import Study

_COUNTS = (1, 2, 3, 5, 8, 12, 20, 31)
_FOCUSES = (0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 1, 2)
_K_FOR_WIDTHS = 12  # held fixed while the focus varies


def make(study: Study) -> Report:
    data = Annotated(study, "score")
    report = Report("scores", "Scoring", settings=data.describe("score"))
    _errors(report, data)
    _predictions(report, data)
    _curves(report, data)
    return report


def _errors(report: Report, data: Annotated) -> None:
    validator = data.validator
    base = replace(data.settings, kernel="gaussian", width=None)
    trials = [("k", replace(base, k=k)) for k in _COUNTS if k < len(validator.values)]
    trials += [("focus", replace(base, k=_K_FOR_WIDTHS, focus=focus)) for focus in _FOCUSES]
    rows: Table = []
    for varied, settings in data.study.steps("Trying settings", trials):
        for method in reversed(get_args(Method)):
            predicted = validator.scores(replace(settings, method=method), validator.everyone)
            error = float(abs(predicted - validator.values).mean())
            rows.append(
                {
                    "varied": varied,
                    "method": method,
                    "k": settings.k,
                    "focus": settings.focus,
                    "error": error,
                }
            )
    report.tables["errors"] = rows
    unit = f"mean absolute error ({tag(data.field)})"
    caption = (
        "Leave-one-out error, with the Gaussian kernel. The mean and linear methods have no width."
    )
    with figure(report, "errors", caption, 2, sharey=True) as (by_k, by_width):
        lines(by_k, where(rows, varied="k"), "k", "error", "method")
        finish(by_k, "k (neighbours)", unit, f"focus {base.focus:g}", "x")
        lines(by_width, where(rows, varied="focus"), "focus", "error", "method")
        finish(
            by_width,
            "focus (kernel width / distance to the nearest five)",
            unit,
            f"k = {_K_FOR_WIDTHS}",
            "x",
        )
    best = [
        min(where(rows, method=method), key=lambda row: row["error"]) for method in get_args(Method)
    ]
    ranking = ", ".join(
        f"{row['method']} {row['error']:.3g} (k={row['k']})"
        for row in sorted(best, key=lambda row: row["error"])
    )
    guess = abs(validator.values - np.median(validator.values)).mean()
    report.conclusions.append(
        f"Least leave-one-out error of each method: {ranking}. Always guessing the "
        f"median gives {guess:.3g}."
    )


def _predictions(report: Report, data: Annotated) -> None:
    actual = data.validator.values
    predicted = data.validator.scores(data.settings, data.validator.everyone)
    report.tables["predictions"] = [
        {"path": data.examples.paths[index], "actual": given, "predicted": guess}
        for index, given, guess in zip(data.chosen, actual, predicted, strict=True)
    ]
    with figure(
        report, "predicted", "Each example, predicted from the others.", size=(5.5, 5.2)
    ) as axes:
        axes.axline((actual[0], actual[0]), slope=1, color="black", lw=1, label="exactly right")
        axes.scatter(actual, predicted, 14, COLOURS[0], alpha=0.5, linewidths=0, label="an example")
        finish(axes, f"actual {tag(data.field)}", f"predicted {tag(data.field)}")
    explained = 1 - np.mean((predicted - actual) ** 2) / max(actual.var(), 1e-300)
    report.conclusions.append(
        f"The field's own settings explain {explained:.0%} of the variance."
        if explained > 0
        else "The field's own settings do worse than always guessing the mean."
    )


def _curves(report: Report, data: Annotated) -> None:
    actual = data.validator.values
    components = PCA(min(10, *data.points.shape), whiten=True, random_state=data.study.seed)
    features = components.fit_transform(data.points).astype(float)
    best = int(abs((actual - actual.mean()) @ features).argmax())
    x = features[:, [best]]
    grid, k = np.linspace(x.min(), x.max(), 300)[:, None], min(100, max(4, len(x) // 5))
    indices, distances = nearest_points(grid, x, k)
    between = (x[indices] - x[indices].transpose(0, 2, 1)) ** 2
    rows = report.tables["curves"] = []
    caption = (
        f"The four methods with k={k}, on the one principal component that says "
        "most about the score."
    )
    with figure(report, "curves", caption, size=(8, 4.6)) as axes:
        axes.scatter(x, actual, 10, "#b0b0b0", linewidths=0, label="examples")
        for number, method in enumerate(reversed(get_args(Method))):
            settings = Settings(k=k, method=method, width=max(float(np.median(distances)), 1e-9))
            fitted = regress(distances, actual[indices], between, settings)
            fitted = within_range(fitted, actual, settings)
            axes.plot(grid, fitted, DASHES[number], color=COLOURS[number], label=method)
            rows += [
                {"method": method, "x": a, "fitted": b}
                for a, b in zip(grid[:, 0], fitted, strict=True)
            ]
        finish(
            axes,
            f"principal component {best + 1} (standard deviations)",
            tag(data.field),
            legend=False,
        )
        axes.figure.legend(loc="outside right upper")
