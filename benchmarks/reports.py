"""Reports, on a library with no annotations."""

from collections.abc import Iterator

import cbir
from benchmarks.harness import Corpus, cost_of, timed
from benchmarks.table import Row


def run(corpus: Corpus) -> Iterator[Row]:
    out = corpus.work / "report"
    with cbir.Library(corpus.db) as library:
        yield Row("`report cost`, API", "s", [timed(lambda: library.report("cost", out))[0]])
    yield cost_of("`report all`, CLI", corpus.db, "report", "all", "--out", out)
