"""The whole `cbir query` process, against merely importing what it needs."""

import sys
from collections.abc import Iterator
from functools import partial

import cbir
from benchmarks import harness
from benchmarks.harness import Corpus, peak_megabytes, printed, require, timed
from benchmarks.interfaces import of_api, of_cli
from benchmarks.table import Row
from support import CBIR

IMPORTS = "import numpy, PIL.Image, sqlalchemy, click"


def run(corpus: Corpus) -> Iterator[Row]:
    ask, queries = partial(printed, corpus.db, "query"), corpus.queries[:30]
    ask(corpus.spare[0])
    ours, theirs, answers = [], [], []
    for query in queries:
        theirs.append(timed(partial(harness.run, sys.executable, "-c", IMPORTS))[0])
        seconds, (answer,) = timed(partial(ask, query))
        ours.append(seconds)
        answers.append(of_cli(answer))
    with cbir.Library(corpus.db) as library:
        expected = list(map(of_api, library.query_many(queries)))
    require(answers == expected, "the command and the API disagree")
    command = CBIR, "query", "--db", corpus.db, "--format", "json"
    peak = max(peak_megabytes(*command, query) for query in queries[:10])
    yield Row("k=10, CLI", "s", ours, "importing NumPy, Pillow, SQLAlchemy and click", theirs, peak)
