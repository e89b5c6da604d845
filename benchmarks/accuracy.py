"""How right the labels, scores and duplicates are, on public data sets."""

import csv
import os
import random
from collections.abc import Iterator
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image

import cbir
from benchmarks import harness, interfaces, spaces
from benchmarks.learning import teach
from benchmarks.table import Row
from support import edits, lookalikes

Pairs = set[frozenset[str]]
_COREL_TWINS = ("981", "924")  # these repeat 935 and 918, so they are left out


def run(data: Path, work: Path) -> Iterator[Row]:
    with cbir.Library(work / "corel.db") as library:
        library.index(corel := data / "photos" / "corel1k")
        even = (path for path in harness.image_files(corel) if int(path.stem) % 2 == 0)
        teach(library, "label", {path: path.parent.name for path in even})
        for space in ("pixels", "appearance", "semantic"):
            library.tune(space=space)
            right = [each.label == each.path.parent.name for each in library.label() if each.path]
            yield Row(
                f"Corel-1k, odd files from even, accuracy in `{space}`", "", [np.mean(right).item()]
            )
    others = harness.image_files(data / "photos" / "caltech101")[::400]
    yield from spaces.compare(work / "corel.db", "semantic", harness.load_all(others))
    kinds = {"k=10 in `semantic`": [{"space": "semantic"}] * len(others)}
    yield from interfaces.compare(work / "corel.db", others, kinds, processes=3)
    with cbir.Library(work / "coil.db") as library, (data / "coil20/angles.csv").open() as table:
        library.index(coil := data / "coil20")
        angles = {coil / row["path"]: float(row["angle"]) for row in csv.DictReader(table)}
        teach(
            library, "angle", {p: angle for p, angle in angles.items() if p.parent.name == "known"}
        )
        space = library.tune().settings.space
        errors = [abs(each.score - angles[each.path]) for each in library.score() if each.path]
        yield Row(
            f"COIL-20 angles, mean absolute error (`tune` chose `{space}`)", "degrees", errors
        )


def copies(data: Path, work: Path) -> Iterator[Row]:
    sources = harness.image_files(data / "photos" / "corel1k")
    sources = [path for path in sources if path.stem not in _COREL_TWINS]
    random.Random(0).shuffle(sources)
    folder = work / "edited"
    edited = edits.make_set(sources, folder, 600, seed=0)
    for _, copy in edited:
        os.utime(folder / copy, (1e9, 1e9))  # so that its age cannot give the original away
    truth, (pairs, keepers) = set(map(frozenset, edited)), _grouped(folder)
    ours = _rates(pairs, truth)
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
    kept = [original in keepers for original, copy in edited if {original, copy} in pairs]
    yield Row("Corel-1k with 600 hard copies, original kept", "", kept)
    truth = lookalikes.make_set(sources[:120], work / "lookalikes", seed=0)
    pairs, _ = _grouped(work / "lookalikes")
    sets = {name.split("-")[1] for pair in pairs - truth for name in pair}
    yield Row("120 sets of three lookalikes, with any taken for a copy", "", [len(sets) / 120])
    yield Row("120 true copies among those, found", "", [_rates(pairs, truth)[1]])


def _grouped(folder: Path) -> tuple[Pairs, set[str]]:
    """Return the names that share a group, and the keepers' names."""
    (db := folder.with_suffix(".db")).unlink(missing_ok=True)
    with cbir.Library(db) as library:
        library.index(folder)
        groups = [
            [g.keep.name, *(each.path.name for each in g.copies)] for g in library.duplicates()
        ]
    pairs = {frozenset((a, b)) for group in groups for a in group for b in group if a != b}
    return pairs, {group[0] for group in groups}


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
