"""Building the `semantic` and `text` spaces: speed, memory and accuracy, against transformers."""

import random
import shutil
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import cbir
from benchmarks.harness import image_files, load_all, peak_megabytes, timed
from benchmarks.harness import run as run_process
from benchmarks.table import Row
from cbir.imaging.types import Pixels
from cbir.library.query.describe import describe
from cbir.spaces.registry import feature_space
from cbir.spaces.space import Features
from cbir.util.progress import silent
from support import CBIR

_EACH, _LABELLED = 13, 10  # images of each class
_CLASSES = 60
_DRAWS = 50  # of which images are labelled; one draw's few test images would decide by luck


def run(caltech: Path, work: Path) -> Iterator[Row]:
    from benchmarks import transformers_peer as peer

    rng = random.Random(0)
    folders = rng.sample(sorted(caltech.iterdir()), _CLASSES)
    paths = [path for folder in folders for path in rng.sample(image_files(folder), _EACH)]
    images, classes = load_all(paths), np.repeat(np.arange(_CLASSES), _EACH)
    db = _library_of(paths, work / "models")
    for name in ("semantic", "text"):
        space = feature_space(name)
        assert space
        assert space.default_model
        model = space.load(None, None, silent)
        model.describe(images[:1])  # downloading and preparing are done once, and are not timed
        # Watching memory takes a share of the cores, so the timed build is another.
        command = CBIR, "index", "--space", name, "--db"
        peak = peak_megabytes(*command, shutil.copy(db, db.with_name("watched.db")))
        built, _ = timed(partial(run_process, *command, db))
        with cbir.Library(db) as library:
            ours = np.array(describe(library._shards, name, list(images), None))
        precision, batch = _fastest_settings(space.default_model, images)
        tower = peer.ImageTower(space.default_model, precision)
        seconds, theirs = timed(partial(tower.describe, images, batch))
        job = f"Build `{name}` for {len(paths)} photos, CLI"
        against = "transformers, loaded, on decoded images"
        settings = f"({precision}, batches of {batch})"
        yield Row(job, "s", [built], against, [seconds], peak, settings)
        accuracies = (_nearest_neighbour(vectors, classes) for vectors in (ours, theirs))
        yield _accuracy(f"1-NN from {_LABELLED} labels a class in `{name}`", *accuracies)
        if space.takes_words:
            names = [f"a photo of a {folder.name.replace('_', ' ')}".lower() for folder in folders]
            mine = ours @ model.describe_words(names).T
            other = theirs @ peer.describe_words(space.default_model, precision, names, False).T
            rates = (float(np.mean(scores.argmax(axis=1) == classes)) for scores in (mine, other))
            yield _accuracy("from class names alone", *rates)


def _library_of(paths: list[Path], folder: Path) -> Path:
    (links := folder / "links").mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(paths):
        (links / f"{number}.jpg").unlink(missing_ok=True)
        (links / f"{number}.jpg").symlink_to(path)
    (db := folder / "library.db").unlink(missing_ok=True)
    with cbir.Library(db) as library:
        library.index(links)
    return db


def _fastest_settings(model: str, images: Pixels) -> tuple[str, int]:
    from benchmarks.transformers_peer import ImageTower

    towers = {precision: ImageTower(model, precision) for precision in ("float32", "bfloat16")}

    def seconds(settings: tuple[str, int]) -> float:
        tower, batch = towers[settings[0]], settings[1]
        tower.describe(images[:batch], batch)
        return timed(lambda: tower.describe(images[:16], batch))[0]

    return min(product(towers, (1, 4, 16)), key=seconds)


def _nearest_neighbour(vectors: Features, classes: NDArray[np.intp]) -> float:
    likeness, rng, right = vectors @ vectors.T, np.random.default_rng(0), []
    for _ in range(_DRAWS):
        labelled = np.concatenate([rng.permutation(_EACH) < _LABELLED for _ in range(_CLASSES)])
        nearest = likeness[~labelled][:, labelled].argmax(axis=1)
        right.append(classes[labelled][nearest] == classes[~labelled])
    return float(np.mean(right))


def _accuracy(how: str, ours: float, theirs: float) -> Row:
    return Row(f"Caltech-101, accuracy {how}", "", [ours], f"transformers: {theirs:.3f}")
