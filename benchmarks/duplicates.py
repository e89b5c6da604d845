"""Finding duplicates, and then listing what the library has remembered of them."""

from collections.abc import Iterator
from functools import partial

import cbir
from benchmarks.harness import Corpus, cost_of, printed, require, time_each, timed
from benchmarks.table import Row
from support.gallery import client, serving


def run(corpus: Corpus) -> Iterator[Row]:
    yield cost_of("`duplicates`, CLI", corpus.db, "duplicates")
    with cbir.Library(corpus.db) as library:
        seconds, groups = timed(library.duplicates)
        yield Row("`duplicates` again, API", "s", [seconds])
        copies, _ = time_each(library.copies_of, corpus.spare[:3])
    seconds, shown = timed(partial(printed, corpus.db, "duplicates"))
    require([each["keep"] for each in shown] == [str(each.keep) for each in groups], "they differ")
    yield Row("`duplicates` again, CLI", "s", [seconds])
    with serving(corpus.db) as address, client(address) as http:
        http.get("openapi.json")
        seconds, reply = timed(partial(http.get, "duplicates"))
    require(reply.raise_for_status().json()["total"] == len(groups), "the gallery's differ")
    yield Row("`duplicates` again, HTTP", "s", [seconds])
    yield Row("Copies of one image, API", "s", copies)
    ask = partial(printed, corpus.db, "query", "--copies")
    yield Row("Copies of one image, CLI", "s", time_each(ask, corpus.spare[:3])[0])
