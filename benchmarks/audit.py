"""How many planted faults an audit finds, in the `semantic` space."""

import random
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

import cbir
from benchmarks.classes import data_sets, library_of
from benchmarks.learning import teach
from benchmarks.table import Row
from cbir.learn.anomalies import remotest
from cbir.learn.coverage import Points
from cbir.learn.settings import Settings
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.examples import points_of
from cbir.store import files
from cbir.util.paths import as_path

_SPACE = "semantic"
_FLIPS, _PLANTINGS = 3, 20  # repeats
_CLUTTER = "BACKGROUND_Google"  # Caltech's photos of no class, which are outliers themselves
# Subjects that both collections have, and that are therefore foreign to neither.
_IN_BOTH = {
    *("dinosaurs", "brontosaurus", "stegosaurus", "elephants", "elephant"),
    *("flowers", "lotus", "sunflower", "water_lilly", "food", "pizza", "strawberry"),
    *("buildings", "minaret", "pagoda", "pyramid"),
}
Classes = Mapping[str, Points]


def run(photos: Path, work: Path) -> Iterator[Row]:
    vectors = {}
    for name, paths in data_sets(photos):
        db = library_of(paths, work / "classes" / name.replace(" ", "-"), [_SPACE])
        yield flipped(name, db)
        vectors[name] = _by_class(db)
    for name, own in vectors.items():
        yield from planted(name, own, vectors["Caltech-101" if name == "Corel-1k" else "Corel-1k"])


def flipped(name: str, db: Path) -> Row:
    shares = []
    with _copy_of(db) as library:
        paths = _distinct(library)
        classes = sorted({path.parent.name for path in paths})
        for rng in map(random.Random, range(_FLIPS)):
            wrong = {
                path: rng.choice([each for each in classes if each != path.parent.name])
                for path in rng.sample(paths, len(paths) // 20)
            }
            teach(library, "flipped", {path: path.parent.name for path in paths} | wrong)
            found = library.audit("flipped", space=_SPACE, only="suspect", limit=len(wrong))
            shares.append(sum(each.path in wrong for each in found) / len(wrong))
    return Row(f"{name}, 5% of labels flipped, share among as many suspects", "", shares)


def planted(name: str, own: Classes, other: Classes) -> Iterator[Row]:
    """Rank stored vectors as `audit` does, which spares describing photos for every planting."""
    natives = np.concatenate(list(own.values()))
    classes = np.repeat(np.arange(len(own)), [len(points) for points in own.values()])
    foreign = [points for subject, points in other.items() if subject not in _IN_BOTH]
    large = [points for points in foreign if len(points) >= 10]
    size = min(1000, len(natives))
    for kind, labelled in product(("", " of one subject"), ("labelled", "unlabelled")):
        counts, by_rarity = [], []
        for rng in map(np.random.default_rng, range(_PLANTINGS)):
            source = [large[rng.integers(len(large))]] if kind else foreign
            subjects = np.repeat(len(own) + np.arange(len(source)), list(map(len, source)))
            chosen, drawn = (rng.permutation(len(each)) for each in (subjects, natives))
            chosen, drawn = chosen[:10], drawn[:size]
            # A stray is filed under some label, as the rest are.
            labels = np.concatenate([rng.choice(classes, 10), classes[drawn]])
            points = np.concatenate([np.concatenate(source)[chosen], natives[drawn]])
            places, _ = remotest(points, 20, labels if labelled == "labelled" else None)
            counts.append(int((places < 10).sum()))
            by_rarity.append(_among_rarest(np.concatenate([subjects[chosen], classes[drawn]]), rng))
        work = f"{name}, 10 foreign photos{kind} among {size:,} {labelled}"
        peer = "" if labelled == "labelled" else f"the rarest subjects: {np.mean(by_rarity):.3g}"
        yield Row(f"{work}, in the first 20 outliers", "", counts, peer)


def _among_rarest(subjects: NDArray[np.intp], rng: np.random.Generator) -> int:
    """How many of the first ten would be found by someone who knew what every photo shows."""
    order = np.lexsort((rng.random(len(subjects)), np.bincount(subjects)[subjects]))
    return int((order[:20] < 10).sum())


@contextmanager
def _copy_of(db: Path) -> Iterator[cbir.Library]:
    with TemporaryDirectory() as folder, cbir.Library(shutil.copy(db, folder)) as library:
        yield library


def _distinct(library: cbir.Library) -> Sequence[Path]:
    """Identical files share a label, so they cannot be flipped apart."""
    paths = [each.path for each in library.images.page(limit=10**6).images]
    teach(library, "folder", {path: path.parent.name for path in paths})
    first = {each.picture: each.path for each in library.annotations.export("folder")}
    return sorted(path for path in first.values() if path.parent.name != _CLUTTER)


def _by_class(db: Path) -> Classes:
    shards = ShardSet([db], 0)
    try:
        with shards.reading() as connections:
            records = sorted(connections.files(files.load), key=lambda file: file.path)
        rows = np.array([file.picture_id for file in records])
        points = points_of(shards, rows, Settings(space=_SPACE))
    finally:
        shards.close()
    subjects = np.array([as_path(file.path).parent.name for file in records])
    return {each: points[subjects == each] for each in sorted(set(subjects) - {_CLUTTER})}
