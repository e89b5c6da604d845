"""Chains of levels side by side: how the default was chosen."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Corpus, load_all, time_each
from benchmarks.table import Row
from cbir.search.engine import search
from cbir.search.jit.loading import load_compiled
from cbir.search.ladder import InMemory
from cbir.spaces.pyramid import CLASSIC_PYRAMID, DEFAULT_PYRAMID, Pyramid

CHAINS = [
    DEFAULT_PYRAMID,
    "240x180,80x60,40x30,20x15,4x3",
    "240x180,48x36,16x12,8x6,4x3",
    "240x180,60x45,20x15,4x3",
    CLASSIC_PYRAMID,
]


def measure(pyramid: Pyramid, corpus: Corpus) -> Iterator[Row]:
    routines = load_compiled(wait=True)
    source, ladder = InMemory(pyramid.encode_all(corpus.pixels), routines), pyramid.ladder("l2")
    rows = np.arange(len(corpus.photos))
    seconds, found = time_each(
        lambda query: search(ladder, source, rows, pyramid.encode(query, routines), 10),
        load_all(corpus.queries),
    )
    costs = np.array([sum(each.compared) for each in found])
    coarse = sum(layout.itemsize for layout in pyramid.layouts[1:]) / 1000
    work = f"`{pyramid}` ({coarse:.1f} KB coarse)"
    yield Row(f"{work}, engine alone", "s", seconds)
    yield Row(f"{work}, millions of coordinates", "", (costs / 1e6).tolist())


def run(corpus: Corpus) -> Iterator[Row]:
    for chain in () if corpus.large else CHAINS:
        yield from measure(Pyramid.parse(chain), corpus)
