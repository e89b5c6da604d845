"""How well each method scores this library."""

from dataclasses import replace
from typing import get_args

import numpy as np

from cbir.learn.settings import Method
from cbir.library.reports.curves import draw_methods
from cbir.library.reports.examples import Annotated
from cbir.library.reports.plots import COLOURS, figure, finish, lines, tag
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
    draw_methods(report, data)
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
    unit = f"mean error ({tag(data.field)})"
    caption = (
        "Mean absolute leave-one-out error, with the Gaussian kernel. Focus is its width over the "
        "distance to the nearest five. The mean and linear methods have no width."
    )
    with figure(report, "errors", caption, 2, sharey=True) as (by_k, by_width):
        lines(by_k, where(rows, varied="k"), "k", "error", "method")
        finish(by_k, "k (neighbours)", unit, f"focus {base.focus:g}", "x")
        lines(by_width, where(rows, varied="focus"), "focus", "error", "method")
        finish(
            by_width,
            "focus (relative kernel width)",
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
        report, "predicted", "Each example, predicted from the others.", size=(6.5, 6.5)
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
