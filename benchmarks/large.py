"""A synthetic library far larger than the corpus. faiss could not hold its pixels."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

import cbir
from benchmarks import duplicates, gallery, learning, peers, process, search, spaces, synthetic
from benchmarks.harness import CBIR, Corpus, Row, load_all, peak_megabytes, time_each, timed

_WARM = """import cbir, sys
library = cbir.Library(sys.argv[1], **({"memory": int(sys.argv[2])} if int(sys.argv[2]) else {}))
for image in sys.argv[3:]:
    library.query(image)
"""


def run(small: Corpus, count: int) -> Iterator[Row]:
    large, queries = synthetic.enlarged(small, count), load_all(small.queries)
    (db := large.work / "library.db").unlink(missing_ok=True)
    yield from cost_of("`cbir index`", "index", large.folder, "--db", db)
    yield from cost_of("`cbir index` again", "index", "--db", db)

    seconds = []
    for corpus in (small, large):
        with cbir.Library(corpus.db) as library:
            library.warm()
            # Other queries first, so that the system has the file in its cache as far as it fits.
            library.query_many(spaces.many(queries)[len(queries) :])
            times, results = time_each(library.query, queries)
            seconds.append(times)
    with cbir.Library(db) as library:
        blocks = (range(start + 1, min(count, start + 2000) + 1) for start in range(0, count, 2000))
        stacks = (np.array(list(map(library.images.pixels, block))) for block in blocks)
        truth = np.hstack([peers.true_distances(stack, queries, "l2") for stack in stacks])
    search.check_ours(results, truth, 10)
    yield Row(
        "One warm query, k=10", "s", seconds[1], f"itself at {len(small.photos):,}", seconds[0]
    )
    for name, budget in (("the default budget", 0), ("`memory=` 300 MB", 300_000_000)):
        peak = peak_megabytes(sys.executable, "-c", _WARM, db, budget, *small.queries)
        yield Row(f"Peak memory of a warm library, with {name}", "MB", [peak])

    yield from process.run(large)
    yield from gallery.run(large)
    yield from cost_of("Build `appearance`", "index", "--space=appearance", "--db", db)
    yield from spaces.compare(db, "appearance", queries)
    with cbir.Library(db) as library:
        known = sorted(large.folder.iterdir())[::12]
        learning.teach(library, "label", {link: link.resolve().parent.name for link in known})
    yield from cost_of(f"`cbir label` the rest from {len(known):,}", "label", "--db", db)
    yield from cost_of("`cbir check`", "check", "--db", db)
    yield from duplicates.measure(db, large)


def cost_of(work: str, *arguments: object) -> Iterator[Row]:
    seconds, peak = timed(partial(peak_megabytes, CBIR, *arguments))
    yield Row(f"{work} (peak {peak:,.0f} MB)", "s", [seconds])
