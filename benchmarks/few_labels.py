"""Labelling from a few examples: errors beside scikit-learn's, and how honest the confidence is."""

import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import LabelSpreading

import cbir
from benchmarks.classes import data_sets, library_of, unequal
from benchmarks.table import Row
from cbir.learn.settings import Settings
from cbir.library.predict.examples import points_of
from cbir.library.predict.targets import Chosen, Targets
from cbir.library.reports.held_out import binned, calibration_error
from cbir.spaces.registry import NAMES

Mask = NDArray[np.bool_]
_PHOTOS_LABELLED = 12_000  # over all the draws of one row, so that small sets get more draws
_SPREADING_SETTINGS = list(product((5, 8, 15), (0.8, 0.95)))  # neighbours, and alpha


class Trials:
    """A library whose examples are drawn again and again."""

    def __init__(self, library: cbir.Library) -> None:
        self.library = library
        items = Targets.find(library._shards, Chosen(), None).items
        self.paths = [each.path for each in items if each.path]
        self.ids = [image.id for image in library.images.get(self.paths)]
        self.truth = np.array([path.parent.name for path in self.paths])
        rows = np.array([each.row for each in items])
        self.points = points_of(library._shards, rows, Settings("semantic"))

    def draws(self, each: int, most: int = 8, step: int = 1) -> Iterator[Mask]:
        """Label so many of every `step`th class, or half of a small one; yield which those are."""
        for seed in range(min(most, -(-_PHOTOS_LABELLED // len(self.paths)))):
            rng, known = np.random.default_rng(seed), np.zeros(len(self.paths), bool)
            for name in np.unique(self.truth)[seed % step :: step]:
                members = rng.permutation(np.flatnonzero(self.truth == name))
                known[members[: min(each, max(3, len(members) // 2))]] = True
            values = zip(self.ids, self.truth.tolist(), known, strict=True)
            self.library.annotations.update("label", {i: v if k else None for i, v, k in values})
            yield known

    def label(self, **how: Any) -> tuple[Mask, NDArray[np.float64]]:
        found = self.library.label(**how)
        right = [each.path and each.label == each.path.parent.name for each in found]
        return np.array(right), np.array([each.confidence for each in found])

    def errors(self, known: Mask) -> dict[object, float]:
        ours: dict[str, dict[str, Any]] = {"vote": {"k": 9}, "ours": {"names": False}, "names": {}}
        right: dict[object, Mask] = {
            method: self.label(space="semantic", **how)[0] for method, how in ours.items()
        }
        classes = np.unique(self.truth, return_inverse=True)[1]
        with warnings.catch_warnings(action="ignore"):  # of a class for every example
            nearest = KNeighborsClassifier(1).fit(self.points[known], classes[known])
        right["1-NN"] = nearest.predict(self.points[~known]) == classes[~known]
        for neighbours, alpha in _SPREADING_SETTINGS:
            peer = LabelSpreading(kernel="knn", n_neighbors=neighbours, alpha=alpha, max_iter=100)
            with warnings.catch_warnings(action="ignore"):  # of photos that no label reaches
                peer.fit(self.points, np.where(known, classes, -1))
            right[neighbours, alpha] = (peer.transduction_ == classes)[~known]
        return {method: 1 - float(each.mean()) for method, each in right.items()}


def run(photos: Path, work: Path) -> Iterator[Row]:
    for name, paths in data_sets(photos):
        with _trials(name, paths, work) as trials:
            for each in (1, 3):
                yield from _errors(trials, f"{name}, errors from {each} a class", each)
            yield from _honesty(trials, name)
            yield _strangers(trials, name)
    # The other unequal set has classes that are too small to give ten examples.
    name = "400 to 20"
    with _trials(name, unequal(photos, classes=10, smallest=20), work) as trials:
        yield from _honesty(trials, name)


@contextmanager
def _trials(name: str, paths: Sequence[Path], work: Path) -> Iterator[Trials]:
    db = library_of(paths, work / "classes" / name.replace(" ", "-"), NAMES)
    with cbir.Library(shutil.copy(db, work / "few-labels.db")) as library:
        yield Trials(library)


def _errors(trials: Trials, work: str, each: int) -> Iterator[Row]:
    draws = [trials.errors(known) for known in trials.draws(each)]
    errors = {method: [draw[method] for draw in draws] for method in draws[0]}
    best = min(_SPREADING_SETTINGS, key=lambda settings: sum(errors[settings]))
    yield Row(work, "", errors["ours"], "the plain vote", errors["vote"])
    yield Row(work, "", errors["ours"], "`KNeighborsClassifier`", errors["1-NN"])
    yield Row(work, "", errors["ours"], "`LabelSpreading`", errors[best], settings=str(best))
    yield Row(f"{work}, with names", "", errors["names"], "the plain vote", errors["vote"])


def _honesty(trials: Trials, name: str) -> Iterator[Row]:
    for space in NAMES:
        draws = [trials.label(space=space, names=False) for _ in trials.draws(10, most=12)]
        error = [_calibration_error(*draw) for draw in draws]
        # A finite sample shows some error even where answers are right as often as they claim.
        rng = np.random.default_rng(0)
        floor = [_calibration_error(rng.random(len(each)) < each, each) for _, each in draws * 20]
        right, confidence = map(np.concatenate, zip(*draws, strict=True))
        work = f"{name}, calibration error in `{space}`"
        yield Row(work, "", error, "flawless confidence", floor)
        if (sure := confidence >= 0.9).any():
            work = f"{name}, right at a confidence of 0.9 in `{space}`"
            yield Row(work, "", [right[sure].mean()], f"share of all answers: {sure.mean():.2f}")


def _strangers(trials: Trials, name: str) -> Row:
    """Photos of the classes that have no examples can only be labelled wrongly."""
    shares = []
    for _ in trials.draws(3, most=4, step=2):
        right, confidence = trials.label(space="semantic")
        shares.append(right[confidence >= 0.9].mean())
    return Row(f"{name}, right at a confidence of 0.9, with half the classes unknown", "", shares)


def _calibration_error(right: Mask, claimed: NDArray[np.float64]) -> float:
    return calibration_error(binned(claimed, right.astype(float), 10))
