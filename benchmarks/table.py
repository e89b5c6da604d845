"""Results, and their Markdown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

UNSIZED = "Result"
"""The column for work that is measured once, and not at each size of library."""
# The work and peer of each row that opens the page. A peer's own figure, after a colon, is ignored.
_HEADLINES = [
    ("k=10, API", "faiss Panorama"),
    ("k=10, API", "faiss `IndexFlatL2`"),
    ("Millions of coordinates, k=10", "a full scan"),
    ("k=10, CLI", "importing NumPy, Pillow, SQLAlchemy and click"),
    ("`find WORDS`, CLI", "a transformers script on stored vectors"),
    ("Index, CLI", "a bare `draft` and `resize` loop"),
    ("Index again, CLI", ""),
    ("Library size for each image", ""),
    ("`duplicates`, CLI", ""),
    ("Label all the rest, CLI", ""),
    ("Corel-1k, odd files from even, accuracy in `appearance`", ""),
    ("Corel-1k with 600 hard copies, precision", "pHash at its best threshold"),
    ("Corel-1k with 600 hard copies, recall", "pHash at its best threshold"),
]


class Topic(StrEnum):
    """The sections of docs/benchmarks.md, in order."""

    INDEXING = "Indexing"
    SEARCH = "Searching pixels"
    MEMORY = "Memory budgets"
    PYRAMIDS = "Pyramids"
    SPACES = "The appearance space"
    MODELS = "Finding by meaning"
    INTERFACES = "Commands and the gallery"
    DUPLICATES = "Duplicates"
    EXCHANGE = "Filters and other tools"
    LEARNING = "Labelling and scoring"
    FEW_LABELS = "Few labels, confidence and audits"
    ACCURACY = "Accuracy, and the semantic space"
    REPORTS = "Reports"
    SHARDS = "Shards"
    RELEASE = "Against the last release"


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


Columns = Mapping[str, Sequence[Row]]
"""Rows by the title of their column: a library's size, or `UNSIZED`."""
_Lines = dict[tuple[str, str], dict[str, str]]
"""The cells of each line, by its work and peer, and then by column."""


def markdown(results: Mapping[Topic, Columns]) -> Iterator[str]:
    """Yield the sections of docs/benchmarks.md: the headlines, and then the rest by topic."""
    by_topic = {topic: _side_by_side(results.get(topic, {})) for topic in Topic}
    headlines: _Lines = {}
    for work, peer in _HEADLINES:
        for lines in by_topic.values():
            for key in list(lines):
                if key[0] == work and key[1].partition(":")[0] == peer:
                    headlines[key] = lines.pop(key)
    yield from _section("Headlines", headlines)
    for topic, lines in by_topic.items():
        yield from _section(topic.value, lines)


def _side_by_side(columns: Columns) -> _Lines:
    """Put the rows for the same work and peer on one line."""
    lines: _Lines = {}
    for title, rows in columns.items():
        for row in rows:
            # A row that has lost its peer at some size stays on the line where it had one.
            same = (key for key in lines if key[0] == row.work and not row.peer)
            lines.setdefault(next(same, (row.work, row.peer)), {})[title] = row.result
    return lines


def _section(heading: str, lines: _Lines) -> Iterator[str]:
    if lines:
        yield f"\n## {heading}"
    yield from _table({key: cells for key, cells in lines.items() if UNSIZED not in cells})
    yield from _table({key: cells for key, cells in lines.items() if UNSIZED in cells})


def _table(lines: _Lines) -> Iterator[str]:
    if not lines:
        return
    titles = dict.fromkeys(title for cells in lines.values() for title in cells)
    yield f"\n| Work | Against | {' | '.join(titles)} |"
    yield "|---|---|" + "--:|" * len(titles)
    for (work, peer), cells in lines.items():
        yield f"| {' | '.join([work, peer, *(cells.get(title, '') for title in titles)])} |"


def _amount(value: Any, unit: str) -> str:
    if unit == "s" and value < 1:
        return f"{_figure(1000 * value)} ms"
    return f"{_figure(value)} {unit}".strip()


def _figure(value: Any) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
