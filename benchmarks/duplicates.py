"""Finding duplicates, and then listing what the library has remembered of them."""

import shutil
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
    if not corpus.large:
        yield from moving(corpus)


def moving(corpus: Corpus) -> Iterator[Row]:
    """A tenth of the photos are there twice."""
    shutil.rmtree(work := corpus.work / "twice", ignore_errors=True)
    for name in ("photos/a", "photos/b"):
        shutil.copytree(corpus.folder / "0", work / name)
    with cbir.Library(db := work / "library.db") as library:
        library.index(work / "photos")
    yield cost_of(
        "Move a tenth as surplus, CLI", db, "duplicates", "--move-to", work / "held", "-y"
    )
    yield cost_of("`restore` them, CLI", db, "restore", work / "held")
