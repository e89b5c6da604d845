"""Shards, here and on a real Dask scheduler with worker processes."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cbir
from benchmarks.harness import CORES, Corpus, load_all, require, time_each, timed
from benchmarks.indexing import camera_roll
from benchmarks.table import Row
from support.cluster import dask_cluster

SHARDS = 8


def run(corpus: Corpus) -> Iterator[Row]:
    if corpus.large:
        return
    shutil.rmtree(folder := corpus.work / "shards", ignore_errors=True)
    queries = load_all(corpus.queries)
    with cbir.Shards(folder, create=SHARDS) as shards:
        shards.index(corpus.folder)
    with cbir.Library(corpus.db) as library:
        library.warm()
        library.query_many(load_all(corpus.spare))
        alone, expected = timed(partial(library.query_many, queries))
    with dask_cluster(CORES) as (address, _), cbir.Shards(folder, cluster=address) as shards:
        shards.query_many(load_all(corpus.spare))
        seconds, results = timed(partial(shards.query_many, queries))
        single, _ = time_each(shards.query, queries[:20])
    shutil.rmtree(folder)
    found, right = (
        [[m[:2] for m in each.matches] for each in both] for both in (results, expected)
    )
    require(found == right, "shards and one library disagree")
    ours, theirs = ([each.cost.coordinates / 1e6 for each in both] for both in (results, expected))
    yield Row(f"Millions of coordinates over {SHARDS} shards", "", ours, "one library", theirs)
    yield Row(
        f"{len(queries)} queries at once, on {CORES} workers, API",
        "s",
        [seconds],
        "one library",
        [alone],
    )
    yield Row("k=10 on the workers, API", "s", single)


def run_camera(sources: Path, work: Path) -> Iterator[Row]:
    photos, folder = camera_roll(sources, work), work / "camera-shards"
    seconds: dict[int, list[float]] = {1: [], 2: []}
    for workers in (1, 2):
        with dask_cluster(workers, pinned=True) as (address, _):
            for _round in range(2):
                shutil.rmtree(folder, ignore_errors=True)
                with cbir.Shards(folder, create=SHARDS, cluster=address) as shards:
                    elapsed, report = timed(partial(shards.index, photos))
                require(report.added == len(list(photos.iterdir())), "some photos were not indexed")
                seconds[workers].append(elapsed)
    yield Row(
        f"Index 400 camera JPEGs into {SHARDS} shards, on two one-core workers",
        "s",
        seconds[2],
        "one worker",
        seconds[1],
    )
