"""The geometry of feature vectors, in named groups.

The distance is Euclidean after the features are standardised and each group is multiplied by its
*weight*. For the coarse levels, each group is rotated onto its principal axes; the leading axes
are the nested subspaces, and the length of the rest plays the part of the pyramid's spread.
Level 1 keeps every axis, and is coarse only in being rounded to bytes.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, combinations, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.search.arrays import Distances, Encoded, Metric, Records
from cbir.search.batch import WIDEST, Scan
from cbir.search.bounds import ROUND_UP
from cbir.search.engine import search
from cbir.search.grouped import EmbeddedDistance, GroupedBound
from cbir.search.ladder import InMemory, Ladder
from cbir.search.routines import PLAIN, Routines
from cbir.search.scans import VectorScan

Floats = NDArray[np.float64]

_SHRINKS = (1, 4, 16)  # levels 1, 2 and 3 keep all, a quarter and a sixteenth of the axes
_SHORT = 0.1  # a squared length below which a vector is hardly lengthened, lest noise be
_FLOAT_SLACK = 1e-3  # in steps of a byte: far more than projecting in float64 can be wrong by
# Rough prices, in bytes compared, that decide which rungs pay for themselves.
_CALL_PRICE, _FLOAT_PRICE = 60, 30


def full_layout(groups: Mapping[str, int]) -> np.dtype[np.void]:
    return np.dtype([("vector", "<f4", (sum(groups.values()),))])


def fit_scaling(sample: NDArray[np.float32], groups: Mapping[str, int]) -> dict[str, Floats]:
    """Standardise features, and give each group a total variance of one.

    Each variance is averaged with its group's mean, or a histogram bin that few photos fill
    would outweigh all the rest.
    """
    scales = []
    for span in _spans(groups.values()):
        variance = sample[:, span].var(axis=0, dtype=np.float64)
        if variance.sum() < 1e-6:  # one photo, or many alike: nothing to go by
            scales.append(np.ones(len(variance)))
        else:
            softened = variance + variance.mean()
            scales.append(1 / np.sqrt(softened * (variance / softened).sum()))
    return {"mean": sample.mean(axis=0, dtype=np.float64), "scale": np.concatenate(scales)}


@dataclass(frozen=True, eq=False)
class VectorGeometry:
    name: str
    groups: Mapping[str, int]
    fitted: Mapping[str, NDArray[Any]]
    """Any scaling; then the centre, axes and steps of the levels, and which are worth using."""
    weights: Mapping[str, float]

    @classmethod
    def fit(
        cls,
        name: str,
        groups: Mapping[str, int],
        sample: NDArray[np.float32],
        scaling: Mapping[str, Floats],
        for_words: bool = False,
    ) -> Self:
        """Fit the levels to `sample`. They change how fast a search is, and never its answer.

        Words lie far from all photos, and off their leading axes, so only the bytes can prune.
        """
        fitted: dict[str, NDArray[Any]] = dict(scaling)
        space = cls(name, groups, fitted, dict.fromkeys(groups, 1.0))
        scaled = space._standardised(sample)
        fitted["centre"] = scaled.mean(axis=0)
        scaled -= fitted["centre"]
        for group, span in zip(groups, _spans(groups.values()), strict=True):
            _, axes = np.linalg.eigh(scaled[:, span].T @ scaled[:, span])
            fitted[f"axes of {group}"] = axes[:, ::-1][:, : math.ceil(len(axes) / _SHRINKS[1])]
        projected = space._project(sample)
        # One step for a whole group keeps its geometry; the rare value beyond is clipped.
        reach = [[np.quantile(np.abs(part).max(axis=1), 0.98) for part in at] for at in projected]
        fitted["steps"] = np.maximum(reach, 1e-9) / 127
        fitted["useful"] = np.array([1] if for_words else space._cheapest_levels(sample), np.intp)
        return space

    def weighted(self, weights: Mapping[str, float]) -> Self:
        for group, weight in weights.items():
            if group not in self.groups:
                known = ", ".join(self.groups)
                raise ArgumentError(f'{self.name} has no group "{group}"; it has {known}')
            if not 0 <= weight <= 1e6:
                raise ArgumentError(f"a weight must be from 0 to a million, not {weight}")
        merged = {**self.weights, **weights}
        if not any(merged.values()):
            raise ArgumentError("at least one weight must be above 0")
        return replace(self, weights=merged)

    @cached_property
    def layouts(self) -> tuple[np.dtype[np.void], ...]:
        errors = ("errors", "<f4", (len(self.groups),))
        coarse = ([errors, ("vector", "u1", (sum(widths),))] for widths in self._widths)
        return full_layout(self.groups), *map(np.dtype, coarse)

    def ladder(self, metric: Metric) -> Ladder:
        # A rotation keeps no Manhattan distance, so that metric scans.
        return self._ladder(self.fitted["useful"].tolist() if metric == "l2" else [], metric)

    def encode(self, features: NDArray[np.float32]) -> Encoded:
        return self.rederive(np.ascontiguousarray(features, np.float32).view(self.layouts[0]))

    def encode_each(
        self, descriptions: Sequence[NDArray[np.float32]], routines: Routines = PLAIN
    ) -> list[Encoded]:
        levels = self.rederive(np.array(descriptions, np.float32).view(self.layouts[0]).ravel())
        return [[records[at : at + 1] for records in levels] for at in range(len(descriptions))]

    def scan(self, descriptions: Sequence[NDArray[np.float32]]) -> Scan | None:
        rounded, true = self._ladder([1], "l2")
        if 1 not in self.fitted["useful"] or true.coordinates > WIDEST:
            return None
        assert isinstance(rounded, GroupedBound)
        assert isinstance(true, EmbeddedDistance)
        weights = np.repeat([self.weights[group] for group in self.groups], self._widths[0])
        points = self._weighted(np.array(descriptions, np.float32))
        return VectorScan(rounded, true, points, weights * self.fitted["centre"])

    def descriptions(self, full: Records) -> list[NDArray[np.float32]]:
        return list(full["vector"])

    def rederive(self, full: Records) -> Encoded:
        levels = [full]
        for layout, parts, steps in zip(
            self.layouts[1:], self._project(full["vector"]), self.fitted["steps"], strict=True
        ):
            records, exact = np.empty(len(full), layout), _in_steps(parts, steps)
            records["vector"] = rounded = np.rint(exact).clip(0, 255)
            starts = [span.start for span in _spans(part.shape[1] for part in parts)]
            squares = np.add.reduceat(np.square(exact - rounded), starts, axis=1)
            records["errors"] = np.sqrt(squares) * ROUND_UP + _FLOAT_SLACK
            levels.append(records)
        return levels

    def squared_distances(self, a: Records, b: Records) -> dict[str, Distances]:
        x = self._standardised(a["vector"])
        y = x if b is a else self._standardised(b["vector"])
        squares = {}
        for group, span in zip(self.groups, self._spans, strict=True):
            lengths = np.vecdot(x[:, span], x[:, span])[:, None] + np.vecdot(y[:, span], y[:, span])
            squares[group] = (lengths - 2 * x[:, span] @ y[:, span].T).clip(0)
        return squares

    def squares_within(self, sets: Records) -> Distances:
        points = self._weighted(sets.ravel()["vector"]).reshape(*sets.shape, -1)
        lengths = np.vecdot(points, points)
        return np.asarray((lengths[:, None] + lengths[..., None] - 2 * points @ points.mT).clip(0))

    @property
    def point_level(self) -> int:
        return 0

    def points(self, records: Records) -> NDArray[np.float32]:
        return self._weighted(records["vector"]).astype(np.float32)

    def _standardised(self, features: NDArray[np.float32]) -> Floats:
        if "scale" not in self.fitted:
            return features.astype(np.float64)
        points = features.astype(np.float64)
        points -= self.fitted["mean"]
        points *= self.fitted["scale"]
        # Give each group about unit length. Otherwise bland photos, which lie near the mean,
        # would be among the neighbours of everything.
        squares = np.stack([np.vecdot(points[:, at], points[:, at]) for at in self._spans], axis=1)
        points *= (1 / np.sqrt(squares + _SHORT)).repeat(self._widths[0], axis=1)
        return points

    def _weighted(self, features: NDArray[np.float32]) -> Floats:
        points = self._standardised(features)
        for group, span in zip(self.groups, self._spans, strict=True):
            if self.weights[group] != 1:
                points[:, span] *= self.weights[group]
        return points

    @cached_property
    def _spans(self) -> list[slice]:
        return _spans(self.groups.values())

    @cached_property
    def _widths(self) -> list[list[int]]:
        sizes = list(self.groups.values())
        return [sizes, *([math.ceil(size / n) + 1 for size in sizes] for n in _SHRINKS[1:])]

    def _centred(self, features: NDArray[np.float32]) -> Floats:
        centred: Floats = self._standardised(features) - self.fitted["centre"]
        return centred

    def _project(self, features: NDArray[np.float32]) -> list[list[Floats]]:
        """Return each group's exact coordinates at each coarse level."""
        centred = self._centred(features)
        levels = [[centred[:, span] for span in self._spans]]
        turned = [
            x @ self.fitted[f"axes of {g}"] for g, x in zip(self.groups, levels[0], strict=True)
        ]
        for widths in self._widths[1:]:
            levels.append([])
            for whole, rotated, width in zip(levels[0], turned, widths, strict=True):
                kept = rotated[:, : width - 1]
                rest = np.vecdot(whole, whole) - np.vecdot(kept, kept)
                levels[-1].append(np.column_stack([kept, np.sqrt(rest.clip(0))]))
        return levels

    def _unrounded(self, level: int, full: Records) -> Floats:
        parts, steps = self._project(full["vector"])[level - 1], self.fitted["steps"][level - 1]
        return np.asarray(_in_steps(parts, steps)[0])

    def _ladder(self, levels: Sequence[int], metric: Metric) -> Ladder:
        bounds = []
        for level in levels:
            spans, steps = _spans(self._widths[level - 1]), self.fitted["steps"][level - 1]
            groups = [
                (number, spans[number], float(steps[number]) * self.weights[group])
                for number, group in enumerate(self.groups)
                if self.weights[group]
            ]
            width = sum(span.stop - span.start for _, span, _ in groups)
            name = f"{width} axes" if level > 1 else f"{width} bytes"
            unrounded = partial(self._unrounded, level)
            bounds.append(GroupedBound(name, level, width, groups, unrounded))
        width = sum(self.groups.values())
        return *bounds, EmbeddedDistance(f"{width} features", 0, width, metric, self._weighted)

    def _cheapest_levels(self, sample: NDArray[np.float32]) -> Sequence[int]:
        """Try each choice of levels on the sample. Where none pays, the choice is to scan."""
        levels = self.rederive(np.ascontiguousarray(sample).view(self.layouts[0]).ravel())
        rows = np.arange(len(sample))

        def price(chosen: Sequence[int]) -> float:
            ladder = self._ladder(chosen, "l2")
            prices = [rung.coordinates + _CALL_PRICE * len(self.groups) for rung in ladder[:-1]]
            prices.append(_FLOAT_PRICE * ladder[-1].coordinates)
            queries = ([level[row : row + 1] for level in levels] for row in rows[:8])
            found = (search(ladder, InMemory(levels), rows, query, 5) for query in queries)
            return float(sum(np.dot(each.measured, prices) for each in found))

        return min((c for n in range(4) for c in combinations((3, 2, 1), n)), key=price)


def _in_steps(groups: Sequence[Floats], steps: Floats) -> Floats:
    return np.hstack([group / step + 128 for group, step in zip(groups, steps, strict=True)])


def _spans(widths: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
