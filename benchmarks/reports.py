"""`cbir report`, as a whole process."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import CBIR, Corpus, Row, peak_megabytes, timed


def run(corpus: Corpus) -> Iterator[Row]:
    for name in ("cost", "all"):
        command = CBIR, "report", name, "--out", corpus.work / "report", "--db", corpus.db
        seconds, peak = timed(partial(peak_megabytes, *command))
        yield Row(f"`cbir report {name}`, with no annotations", "s", [seconds])
    yield Row("Its peak memory", "MB", [peak])
