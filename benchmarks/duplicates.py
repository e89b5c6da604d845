"""Finding duplicates, and then listing what the library has remembered of them."""

from collections.abc import Iterator
from functools import partial

import cbir
from benchmarks.harness import Corpus, cost_of, printed, require, timed
from benchmarks.table import Row
from support.gallery import client, serving


def run(corpus: Corpus) -> Iterator[Row]:
    yield cost_of("`duplicates`, CLI", corpus.db, "duplicates")
    with cbir.Library(corpus.db) as library:
        seconds, groups = timed(library.duplicates)
        yield Row("`duplicates` again, API", "s", [seconds])
    seconds, shown = timed(partial(printed, corpus.db, "duplicates"))
    require([each["keep"] for each in shown] == [str(each.keep) for each in groups], "they differ")
    yield Row("`duplicates` again, CLI", "s", [seconds])
    with serving(corpus.db) as address, client(address) as http:
        http.get("openapi.json")
        seconds, reply = timed(partial(http.get, "duplicates"))
    require(reply.raise_for_status().json()["total"] == len(groups), "the gallery's differ")
    yield Row("`duplicates` again, HTTP", "s", [seconds])
    with cbir.Library(corpus.db) as library:
        decided = library.duplicates("identical").deletion_list()
        seconds, plan = timed(partial(library.move_surplus, decided, corpus.work / "held"))
        yield Row("Move the surplus, API", "s", [seconds])
        if plan.moved:
            yield Row(
                "`restore`, API", "s", [timed(partial(library.restore, corpus.work / "held"))[0]]
            )
