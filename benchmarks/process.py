"""The whole `cbir query` process, against merely importing what it needs."""

import json
import sys
from collections.abc import Iterator
from functools import partial

import cbir
from benchmarks import harness
from benchmarks.harness import CBIR, Corpus, peak_megabytes, require, timed
from benchmarks.table import Row

IMPORTS = "import numpy, PIL.Image, sqlalchemy, click"


def run(corpus: Corpus) -> Iterator[Row]:
    command = CBIR, "query", "--db", corpus.db, "--format", "json"
    harness.run(*command, corpus.spare[0])
    ours, theirs, printed = [], [], []
    for query in corpus.queries[:30]:
        theirs.append(timed(partial(harness.run, sys.executable, "-c", IMPORTS))[0])
        seconds, output = timed(partial(harness.run, *command, query))
        ours.append(seconds)
        printed.append(
            [(match["path"], match["distance"]) for match in json.loads(output)[0]["matches"]]
        )
    with cbir.Library(corpus.db) as library:
        results = library.query_many(corpus.queries[:30])
    expected = [[(str(match.path), match.distance) for match in each.matches] for each in results]
    require(printed == expected, "the command and the API disagree")
    peak = max(peak_megabytes(*command, query) for query in corpus.queries[:10])
    yield Row("k=10, CLI", "s", ours, "importing NumPy, Pillow, SQLAlchemy and click", theirs, peak)
