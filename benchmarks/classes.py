"""Libraries of photos whose classes are known. They are kept between runs."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import cbir
from benchmarks.harness import image_files


def data_sets(photos: Path) -> Iterator[tuple[str, list[Path]]]:
    """Each photo's class is the name of its folder."""
    yield "Corel-1k", image_files(photos / "corel1k")
    yield "Caltech-101", image_files(photos / "caltech101")[::2]
    yield "20 to 1", unequal(photos, classes=14, smallest=8)


def unequal(photos: Path, classes: int, smallest: int) -> list[Path]:
    """Draw some of Caltech's classes, the largest with 20 times the photos of the smallest."""
    rng, paths = random.Random(0), list[Path]()
    left = [image_files(folder) for folder in sorted((photos / "caltech101").iterdir())]
    for size in np.geomspace(20 * smallest, smallest, classes).round().astype(int):
        left.remove(chosen := rng.choice([each for each in left if len(each) >= size]))
        paths += rng.sample(chosen, size)
    return paths


def library_of(paths: Sequence[Path], folder: Path, spaces: Sequence[str]) -> Path:
    for path in paths:
        if not (link := folder / "links" / path.parent.name / path.name).is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    with cbir.Library(folder / "library.db") as library:
        for space in spaces:
            library.index(folder / "links", space=space)
        return library.path
