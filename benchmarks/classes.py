"""Libraries of photos whose classes are known. They are kept between runs."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import cbir
from benchmarks.harness import image_files

_UNEQUAL_SIZES = np.geomspace(160, 8, 14).round().astype(int)  # 20 to 1


def data_sets(photos: Path) -> Iterator[tuple[str, list[Path]]]:
    """Each photo's class is the name of its folder."""
    caltech = photos / "caltech101"
    yield "Corel-1k", image_files(photos / "corel1k")
    yield "Caltech-101", image_files(caltech)[::2]
    rng, unequal = random.Random(0), list[Path]()
    classes = [image_files(folder) for folder in sorted(caltech.iterdir())]
    for size in _UNEQUAL_SIZES:
        classes.remove(chosen := rng.choice([each for each in classes if len(each) >= size]))
        unequal += rng.sample(chosen, size)
    yield "20 to 1", unequal


def library_of(paths: Sequence[Path], folder: Path, spaces: Sequence[str]) -> Path:
    for path in paths:
        if not (link := folder / "links" / path.parent.name / path.name).is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    with cbir.Library(folder / "library.db") as library:
        for space in spaces:
            library.index(folder / "links", space=space)
        return library.path
