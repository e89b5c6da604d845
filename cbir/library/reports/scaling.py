"""Does cost grow as log N + log dim?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cbir.library.reports.plots import BAND, COLOURS, figure, finish, lines
from cbir.library.reports.report import NotEnoughDataError, Report, Table, distinct, mean, where
from cbir.library.reports.study import Study, nests
from cbir.spaces.pyramid import Pyramid

K = 10
_LEAST_IMAGES = 80  # sizes start at 20, and a narrower range of them cannot tell the laws apart
_AXES = {"images": "library size (images)", "dimensions": "dimension (samples in an image)"}


@dataclass(frozen=True)
class Fits:
    """A logarithm and a power law, each fitted to minimise relative error."""

    logarithm: NDArray[np.float64]
    power: NDArray[np.float64]
    exponent: float
    log_error: float
    power_error: float

    @classmethod
    def through(cls, x: NDArray[np.float64], y: NDArray[np.float64]) -> Fits:
        slope, intercept = np.polyfit(np.log(x), y, 1, w=1 / y)
        logarithm = intercept + slope * np.log(x)
        exponent, offset = np.polyfit(np.log(x), np.log(y), 1)
        power = np.exp(offset) * x**exponent

        def error(fit: NDArray[np.float64]) -> float:
            return float(np.sqrt(np.mean((fit / y - 1) ** 2)))

        return cls(logarithm, power, float(exponent), error(logarithm), error(power))

    @property
    def logarithmic(self) -> bool:
        return self.log_error <= self.power_error


def make(study: Study) -> Report:
    if study.searched < _LEAST_IMAGES:
        raise NotEnoughDataError(f"it needs over {_LEAST_IMAGES} images, and has {len(study.rows)}")
    chains = _chains(study)
    if len(chains) < 3:
        raise NotEnoughDataError(f"the pyramid {study.pyramid} gives too few dimensions to compare")
    report = Report("scaling", "How cost grows", settings={"k": K})
    library = study.searchable(study.pyramid)
    sizes = np.geomspace(max(20, study.searched // 100), study.searched, 8).round().astype(int)
    runs: Table = [
        {
            "varied": "images",
            "size": count,
            "query": number,
            "coordinates": library.run(query, K, count=count).coordinates,
        }
        for count in sizes.tolist()
        for number, query in enumerate(study.queries)
    ]
    for chain in reversed(chains):
        del library  # or two would be in memory at once
        library = study.searchable(chain)
        runs += [
            {
                "varied": "dimensions",
                "size": chain.dimensions,
                "query": number,
                "coordinates": library.run(query, K).coordinates,
            }
            for number, query in enumerate(study.queries)
        ]
    report.tables["queries"] = runs
    fits = {}
    caption = f"Mean cost of a k={K} query, and two fitted laws; {BAND}."
    with figure(report, "growth", caption, 2) as panels:
        for axes, (varied, label) in zip(panels, _AXES.items(), strict=True):
            rows = [row | {"line": "measured"} for row in where(runs, varied=varied)]
            x = np.array(distinct(rows, "size"), float)
            fit = fits[varied] = Fits.through(
                x, np.array([mean(rows, "coordinates", size=n) for n in x])
            )
            lines(axes, rows, "size", "coordinates", "line", band=True)
            axes.plot(x, fit.logarithm, "--", color=COLOURS[1], label="a + b log x")
            axes.plot(x, fit.power, ":", color=COLOURS[6], label="a x^p")
            finish(axes, label, "coordinates compared", f"p = {fit.exponent:.2f}", log="xy")
    _conclude(report, fits)
    return report


def _chains(study: Study) -> list[Pyramid]:
    """Return a pyramid for each smaller image size in which the library's coarser levels nest.

    One of those levels may be left out, if at least two remain.
    """
    chains = []
    for top in study.grids:
        coarser = [size for size in study.pyramid.sizes if size.width < top.width]
        nested = [size for size in coarser if nests(size, top)]
        if nested and len(nested) >= max(len(coarser) - 1, min(2, len(coarser))):
            chains.append(Pyramid((top, *nested)))
    return chains


def _conclude(report: Report, fits: dict[str, Fits]) -> None:
    for varied, fit in fits.items():
        report.conclusions.append(
            f"With ten times the {varied}, cost grows {10**fit.exponent:.1f}x (exponent "
            f"{fit.exponent:.2f}). The power law is off by {fit.power_error:.1%}, and the "
            f"logarithm by {fit.log_error:.1%}."
        )
    against = [varied for varied, fit in fits.items() if not fit.logarithmic]
    report.conclusions.append(
        "Verdict: cost does not grow as log N + log dim here: a power law fits the "
        f"{' and the '.join(against)} better."
        if against
        else "Verdict: these data are consistent with cost growing as log N + log dim."
    )
    report.tables["fits"] = [
        {
            "varied": varied,
            "exponent": f.exponent,
            "power_error": f.power_error,
            "log_error": f.log_error,
        }
        for varied, f in fits.items()
    ]
