"""One look for every figure."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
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
# The last three are for pyramids of many levels.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
COLOURS += ["#999999", "#882255", "#332288"]
MARKERS = "os^Dv<>"
DASHES = ("-", "--", "-.", ":")
PERCENTILES = (10, 90)
BAND = "bands span the 10th to 90th percentile"
_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 13,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "font.size": 13,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 12,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",  # text stays text, which can be edited
    "svg.hashsalt": "cbir",
    "text.parse_math": False,  # a $ in a label is just a $
    "text.usetex": False,
}


@contextmanager
def figure(
    report: Report, name: str, caption: str, columns: int = 1, rows: int = 1, **layout: Any
) -> Iterator[Any]:
    """Yield a new figure's axes, as a flat array if there are several. Then add it to `report`.

    `layout` may hold a `size` in inches and a `legend_title`. The rest goes to `subplots`.
    """
    size = layout.pop("size", (7.5 if columns == 1 else 11, 1.2 + 3.6 * rows))
    legend_title = layout.pop("legend_title", None)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = Figure(size, layout="constrained")
        axes = canvas.subplots(rows, columns, squeeze=False, **layout).ravel()
        yield axes if len(axes) > 1 else axes[0]
        if layout.get("sharey"):
            for panel in axes:
                panel.label_outer()
        _add_legend(canvas, legend_title)
        png, svg = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png", dpi=150)
        canvas.savefig(svg, format="svg", metadata={"Date": None})
    report.figures.append(Picture(name, caption, png.getvalue(), svg.getvalue()))


def _add_legend(canvas: Figure, title: str | None) -> None:
    """Give all the panels one legend, below them, where it can hide no data."""
    entries: dict[str, Any] = {}
    for axes in canvas.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        # About ten letters fit in an inch, and an entry's sample takes the room of eight.
        fitting = max(1, int(10 * canvas.get_figwidth() / (max(map(len, entries)) + 8)))
        columns = math.ceil(len(entries) / math.ceil(len(entries) / fitting))
        canvas.legend(
            entries.values(), entries.keys(), loc="outside lower center", ncols=columns, title=title
        )


def lines(
    axes: Axes,
    table: Table,
    x: str,
    y: str,
    by: str,
    *,
    band: bool = False,
    among: Sequence[str] = (),
) -> None:
    """Draw the mean of `y` against `x` for each value of `by`.

    Args:
        band: Whether to shade the range in which most of the samples lie.
        among: The values of `by` in all the panels, so that each keeps its colour throughout.
    """
    for number, name in enumerate(among or distinct(table, by)):
        rows = where(table, **{by: name})
        xs = distinct(rows, x)
        samples = [column(where(rows, **{x: value}), y) for value in xs]
        axes.plot(xs, [np.mean(sample) for sample in samples], label=str(name), **pen(number))
        if band:
            low, high = np.transpose([np.percentile(sample, PERCENTILES) for sample in samples])
            axes.fill_between(xs, low, high, color=pen(number)["color"], alpha=0.18, linewidth=0)


def pen(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def finish(axes: Axes, x: str, y: str, title: str = "", log: str = "") -> None:
    """Label the axes, and make those named in `log` logarithmic."""
    axes.set(xlabel=x, ylabel=y, title=title)
    for name, axis, limits in (("x", axes.xaxis, axes.get_xlim), ("y", axes.yaxis, axes.get_ylim)):
        if name in log:
            axes.set(**{f"{name}scale": "log"})
            decades = np.ptp(np.log10(limits()))
            axis.set_major_locator(LogLocator(subs=_log_ticks(decades)))
            axis.set_minor_formatter(NullFormatter())
        axis.set_major_formatter(FuncFormatter(lambda value, _: short(value)))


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
