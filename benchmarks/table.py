"""Results, and their Markdown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Row:
    """One comparison. Smaller is better, and the samples are kept for the raw results."""

    work: str
    unit: str
    ours: Sequence[float]
    peer: str = ""
    theirs: Sequence[float] = ()
    peak: float | None = None
    """Megabytes."""
    settings: str = ""
    """The peer's, where they were searched for."""

    @property
    def result(self) -> str:
        ours = np.mean(self.ours)
        text = _amount(ours, self.unit) + (f", {self.peak:,.0f} MB" if self.peak else "")
        if len(self.theirs):
            theirs = np.mean(self.theirs)
            text += f" / {_amount(theirs, self.unit)} = **{_figure(theirs / ours)}x**"
        return text

    def __str__(self) -> str:
        against = " ".join(filter(None, (self.peer, self.settings)))
        return f"{self.work}: {self.result}" + (f" against {against}" if against else "")


def markdown(columns: Mapping[str, Sequence[Row]]) -> Iterator[str]:
    """Yield the lines of one table, in which rows for the same work and peer are side by side."""
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for title, rows in columns.items():
        for row in rows:
            # A row that has lost its peer at some size stays on the line where it had one.
            same = (key for key in lines if key[0] == row.work and not row.peer)
            lines.setdefault(next(same, (row.work, row.peer)), {})[title] = row.result
    yield f"| Work | Against | {' | '.join(columns)} |"
    yield "|---|---|" + "--:|" * len(columns)
    for (work, peer), cells in lines.items():
        yield f"| {' | '.join([work, peer, *(cells.get(title, '') for title in columns)])} |"


def _amount(value: Any, unit: str) -> str:
    if unit == "s" and value < 1:
        return f"{_figure(1000 * value)} ms"
    return f"{_figure(value)} {unit}".strip()


def _figure(value: Any) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
