"""What a warm library takes, and what a smaller budget costs."""

import sys
from collections.abc import Iterator

import cbir
from benchmarks.harness import Corpus, load_all, peak_megabytes, time_each
from benchmarks.table import Row
from cbir.library.core.warm_up import DEFAULT_MEMORY

_WARM = """import cbir, sys
library = cbir.Library(sys.argv[1], memory=int(sys.argv[2]))
for image in sys.argv[3:]:
    library.query(image)
"""
_BUDGETS = {"the default budget": DEFAULT_MEMORY, "1.2 GB": 1_200_000_000, "300 MB": 300_000_000}


def run(corpus: Corpus) -> Iterator[Row]:
    queries = load_all(corpus.queries)
    for name, budget in _BUDGETS.items():
        peak = peak_megabytes(sys.executable, "-c", _WARM, corpus.db, budget, *corpus.queries)
        with cbir.Library(corpus.db, memory=budget) as library:
            library.warm()
            seconds, _ = time_each(library.query, queries)
        yield Row(f"k=10 with {name}, API", "s", seconds, peak=peak)
