"""The worst case: noise, where nothing can be pruned."""

from collections.abc import Iterator
from pathlib import Path

import numkong
import numpy as np
from PIL import Image

import cbir
from benchmarks.harness import require, time_each
from benchmarks.table import Row
from cbir.imaging.types import Pixels


def run(work: Path, count: int = 2000) -> Iterator[Row]:
    images = np.random.default_rng(0).integers(0, 256, (count + 20, 180, 240, 3), np.uint8)
    (folder := work / "noise").mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images[:count]):
        if not (path := folder / f"{number}.bmp").exists():
            Image.fromarray(image).save(path)
    halves = images[:count].reshape(count, 2, -1)

    def scan(query: Pixels) -> list[int]:
        parts = (numkong.sqeuclidean(halves[:, n], query.reshape(2, -1)[n]) for n in (0, 1))
        return list(np.sum([np.asarray(part) for part in parts], axis=0).argsort()[:10].tolist())

    with cbir.Library(work / "noise.db") as library:
        library.index(folder)
        library.warm()
        ours, results = time_each(library.query, images[count:])
    theirs, expected = time_each(scan, images[count:])
    found = [[int(match.path.stem) for match in each.matches] for each in results]
    require(found == expected, "cbir gave a wrong answer")
    yield Row(f"One query in {count:,} images of noise", "s", ours, "a plain NumKong scan", theirs)
