"""Exact k-NN and range search by the lower-bounding lemma.

Every row is measured on the first rung. A row goes on to the next only while its bound is
within the radius, so nothing that belongs in the answer is ever dropped.

For k-NN the radius is the k-th best true distance so far, and is unknown at first. So the
search runs down the ladder twice. A *dive* takes only the most promising rows of each rung
and finds a radius close to the final one. A *sweep* then takes everything else that this
radius lets through. No row is measured twice on any rung.

This module runs as it stands, and `jit` also compiles it, so it keeps to plain loops and arrays.
"""

import math
from typing import Protocol

import numpy as np

from cbir.search.arrays import Measured, Rows
from cbir.search.kernels import between, kth_least

Waiting = list[tuple[Measured, float]]
"""For each rung, what the dive measured there, and the bound up to which it took rows on."""


class Meter(Protocol):
    """One query, set against a ladder."""

    @property
    def last(self) -> int:
        """The step of the last rung, which gives true distances."""

    @property
    def smallest_wave(self) -> int:
        """Fewer true distances at a time would cost more in calls than they could save."""

    def measure(self, step: int, rows: Rows, radius: float) -> Measured:
        """Measure `rows` on one rung. Any that are beyond `radius` may be left out."""


def descend(meter: Meter, rows: Rows, k: int, radius: float) -> Measured:
    """Return the rows within `radius`, or only the `k` nearest of those unless `k` is 0."""
    best = rows[:0], np.empty(0)
    waiting = [(best, math.inf)] * meter.last
    if k:
        beam, waiting = dive(meter, rows, k, radius)
        best, radius = refine(meter, beam, best, k, radius)
        rows = rows[:0]
    return refine(meter, sweep(meter, rows, waiting, radius), best, k, radius)[0]


def dive(meter: Meter, rows: Rows, k: int, radius: float) -> tuple[Measured, Waiting]:
    """Return the rows that look nearest on every rung, and those passed over."""
    beam, waiting = (rows, np.zeros(len(rows))), []
    for step in range(meter.last):
        measured = meter.measure(step, beam[0], radius)
        width = _beam_width(k, meter.last - 1 - step, len(rows))
        stride = max(1, width // max(k, 64))  # a wide beam's edge is judged from a sample
        edge = min(radius, kth_least(measured[1][::stride], width // stride))
        beam = between(measured, -math.inf, edge)
        waiting.append((measured, edge))
    return beam, waiting


def sweep(meter: Meter, rows: Rows, waiting: Waiting, radius: float) -> Measured:
    """Carry down `rows`, and those left waiting, for as long as the radius admits them."""
    admitted = rows, np.zeros(len(rows))
    for step, (passed_over, edge) in enumerate(waiting):
        measured = meter.measure(step, admitted[0], radius)
        admitted = _join(between(passed_over, edge, radius), between(measured, -math.inf, radius))
    return admitted


def refine(
    meter: Meter, bounded: Measured, best: Measured, k: int, radius: float
) -> tuple[Measured, float]:
    """Take true distances into `best`, least bounds first, in waves that shrink the radius."""
    while len(bounded[0]):
        size = max(k - len(best[0]), meter.smallest_wave, len(bounded[0]) // 6)
        edge = kth_least(bounded[1], size) if k else math.inf
        wave = between(bounded, -math.inf, edge)[0]
        best = _join(best, meter.measure(meter.last, wave, radius))
        if k:
            radius = min(radius, kth_least(best[1], k))
        best, bounded = between(best, -math.inf, radius), between(bounded, edge, radius)
    return best, radius


def _beam_width(k: int, rungs_left: int, count: int) -> int:
    """The looser a rung's bounds, the further down its ranking the true neighbours may be.

    A narrower beam finds a worse first radius, and a wider one measures rows for nothing. These
    factors come within 2% of the cost with the ideal radius on photos; no answer depends on them.
    """
    crowding: float = max(0.25, count / 10_000) ** 0.4
    return int(1.3 * k + 3.5 * math.sqrt(k) * crowding * 4.0**rungs_left)


def _join(first: Measured, second: Measured) -> Measured:
    return np.concatenate((first[0], second[0])), np.concatenate((first[1], second[1]))
