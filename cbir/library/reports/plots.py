"""One look for every figure."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from cbir.library.reports.report import Picture, Report, Table, column, distinct, where
from cbir.util.text import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart. Markers differ too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "os^Dv<>"
DASHES = ("-", "--", "-.", ":")
_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "font.size": 10,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.markersize": 4.5,
    "svg.hashsalt": "cbir",
    "text.parse_math": False,  # a $ in a label is just a $
    "text.usetex": False,
}


@contextmanager
def figure(
    report: Report, name: str, caption: str, columns: int = 1, rows: int = 1, **layout: Any
) -> Iterator[Any]:
    """Yield a new figure's axes, as a flat array if there are several. Then add it to `report`."""
    size = layout.pop("size", (min(11, 1.6 + 4.6 * columns), 0.3 + 3.7 * rows))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = Figure(size, layout="constrained")
        axes = canvas.subplots(rows, columns, squeeze=False, **layout).ravel()
        yield axes if len(axes) > 1 else axes[0]
        png, svg = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png", dpi=150)
        canvas.savefig(svg, format="svg", metadata={"Date": None})
    report.figures.append(Picture(name, caption, png.getvalue(), svg.getvalue()))


def lines(axes: Axes, table: Table, x: str, y: str, by: str, *, bars: bool = False) -> None:
    """Draw the mean of `y` against `x` for each value of `by`, with standard-deviation `bars`."""
    for number, name in enumerate(distinct(table, by)):
        rows = where(table, **{by: name})
        xs = distinct(rows, x)
        samples = [column(where(rows, **{x: value}), y) for value in xs]
        spread = [np.std(sample) for sample in samples] if bars else None
        means = [np.mean(sample) for sample in samples]
        axes.errorbar(
            xs, means, spread, label=str(name), capsize=2.5, elinewidth=0.8, **pen(number)
        )


def pen(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def finish(axes: Axes, x: str, y: str, title: str = "", log: str = "", legend: bool = True) -> None:
    """Label the axes, and make those named in `log` logarithmic."""
    axes.set(xlabel=x, ylabel=y, title=title)
    for name, axis, limits in (("x", axes.xaxis, axes.get_xlim), ("y", axes.yaxis, axes.get_ylim)):
        if name in log:
            axes.set(**{f"{name}scale": "log"})
            decades = np.ptp(np.log10(limits()))
            axis.set_major_locator(LogLocator(subs=_log_ticks(decades)))
            axis.set_minor_formatter(NullFormatter())
        axis.set_major_formatter(FuncFormatter(lambda value, _: short(value)))
    if legend:
        axes.legend()


def _log_ticks(decades: float) -> tuple[float, ...]:
    """Return where each decade has its ticks. A short axis needs more, to show any at all."""
    if decades > 2.2:
        return (1,)
    if decades > 0.7:
        return (1, 2, 5)
    return (1, 1.5, 2, 3, 4, 6, 8)


def short(value: float) -> str:
    """Write a number for an axis: 5,000, 50k or 5M."""
    for least, unit, suffix in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if abs(value) >= least:
            return f"{value / unit:g}{suffix}"
    return f"{value:,g}"


def tag(text: object, most: int = 22) -> str:
    """Make a user's text fit a label."""
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "\u2026"
