"""`cbir duplicates`: its time, and how many edited copies it finds beside a perceptual hash."""

import random
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image

import cbir
from benchmarks import edits, harness
from benchmarks.harness import CBIR, Corpus, Row, peak_megabytes, time_each, timed

Pairs = set[frozenset[str]]
_COREL_TWINS = ("981", "924")  # these repeat 935 and 918, so they are left out


def run(corpus: Corpus) -> Iterator[Row]:
    db = Path(shutil.copy(corpus.db, corpus.work / "duplicates.db"))
    yield from measure(db, corpus)
    db.unlink()


def measure(db: Path, corpus: Corpus) -> Iterator[Row]:
    command = partial(peak_megabytes, CBIR, "duplicates", "--db", db)
    seconds, peak = timed(command)
    yield Row(f"`cbir duplicates` (peak {peak:,.0f} MB)", "s", [seconds])
    yield Row("`cbir duplicates` again", "s", [timed(command)[0]])
    with cbir.Library(db) as library:
        yield Row("`copies_of` one image", "s", time_each(library.copies_of, corpus.spare[:3])[0])


def run_accuracy(data: Path, work: Path) -> Iterator[Row]:
    sources = harness.image_files(data.resolve() / "photos" / "corel1k")
    sources = [path for path in sources if path.stem not in _COREL_TWINS]
    random.Random(0).shuffle(sources)
    folder, db = work / "edited", work / "edited.db"
    truth = set(map(frozenset, edits.make_set(sources, folder, 600, seed=0)))
    db.unlink(missing_ok=True)
    with cbir.Library(db) as library:
        library.index(folder)
        groups = [
            [g.keep.name, *(copy.path.name for copy in g.copies)] for g in library.duplicates()
        ]
    ours = _rates({frozenset((a, b)) for g in groups for a in g for b in g if a != b}, truth)
    theirs = max(
        (_rates(pairs, truth) for pairs in _hash_pairs(folder)),
        key=lambda r: 1 / (1 / r[0] + 1 / r[1]),
    )
    for name, mine, other in zip(("precision", "recall"), ours, theirs, strict=True):
        yield Row(
            f"Corel-1k with 600 hard copies, {name}",
            "",
            [mine],
            f"pHash at its best threshold: {other:.3f}",
        )


def _hash_pairs(folder: Path) -> Iterator[Pairs]:
    paths = sorted(folder.iterdir())
    bits = np.array([imagehash.phash(Image.open(path)).hash.ravel() for path in paths], int)
    distances = bits @ (1 - bits).T + (1 - bits) @ bits.T
    for threshold in range(0, 20, 2):
        close = np.argwhere(np.triu(distances <= threshold, 1))
        yield {frozenset((paths[a].name, paths[b].name)) for a, b in close}


def _rates(found: Pairs, truth: Pairs) -> tuple[float, float]:
    right = max(len(found & truth), 1e-9)
    return right / max(1, len(found)), right / len(truth)
