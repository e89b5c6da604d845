"""The inner loops of `kernels` as numba compiles them. A test holds each equal to its namesake.

A search is limited by how fast memory answers, so `gap_sums` asks for rows ahead of their turn.
"""

import math

import numpy as np
from numba.extending import register_jitable

from cbir.search import kernels
from cbir.search.arrays import Bytes, Distances, Integers, Measured, Rows
from cbir.search.jit.lines import LINE, MOST_LINES, prefetch, squared_gaps

__all__ = ["between", "block_sums", "gap_sums", "kth_least"]

_PIECE = 512  # bytes compared between requests to memory; their sum fits 32 bits
_FETCH_AHEAD = 12_000  # bytes
_GOLDEN = (math.sqrt(5) - 1) / 2
_SHORT = 48  # bytes, as in a 4x3 level


def gap_sums(
    table: Bytes, rows: Rows, query: Bytes, start: int, width: int, spans: int, squared: bool
) -> Distances:
    for row in rows:
        if not 0 <= row < len(table):
            raise IndexError("a row is not in the table")
    sums, stop = np.empty((spans, len(rows))), start + spans * width
    if width <= _SHORT <= len(query) and spans == 1:
        _short_gap_sums(table, rows, query, start, width, squared, sums[0])
        return sums
    ahead = 1 + _FETCH_AHEAD // (stop - start)
    for row in rows[:ahead]:
        for line in range(start, stop, LINE):
            prefetch(table[row], line)
    for place in range(len(rows)):
        vector, coming = table[rows[place]], table[rows[min(place + ahead, len(rows) - 1)]]
        prefetch(coming, 0)  # a row need not begin or end where a line of the cache does
        prefetch(coming, stop - 1)
        for span in range(spans):
            first, end, total = start + span * width, start + (span + 1) * width, 0
            tail = end - width % LINE if squared else first
            for at in range(first, tail, MOST_LINES * LINE):
                total += squared_gaps(
                    vector, query, coming, at, min((tail - at) // LINE, MOST_LINES)
                )
            for at in range(tail, end, _PIECE):
                piece = query[at:end][:_PIECE]
                for line in range(0, len(piece), LINE):
                    prefetch(coming, at + line)
                total += _gap_sum(vector[at:], piece, squared)
            sums[span, place] = total
    return sums


@register_jitable
def _short_gap_sums(
    table: Bytes, rows: Rows, query: Bytes, start: int, width: int, squared: bool, sums: Distances
) -> None:
    """Compare a window around the span, and mask the rest: a fixed length halves the time."""
    left, mask = min(start, len(query) - _SHORT), np.zeros(_SHORT, np.uint8)
    mask[start - left :][:width] = 255
    asked = query[left:][:_SHORT] & mask
    for place in range(len(rows)):
        window, total = table[rows[place], left:], np.int32(0)
        for at in range(_SHORT):
            total = _with_gap(total, window[at] & mask[at], asked[at], squared)
        sums[place] = total


@register_jitable(forceinline=True)
def _gap_sum(a: Bytes, b: Bytes, squared: bool) -> np.int32:
    total = np.int32(0)
    for at in range(len(b)):
        total = _with_gap(total, a[at], b[at], squared)
    return total


@register_jitable(forceinline=True)
def _with_gap(total: np.int32, a: np.uint8, b: np.uint8, squared: bool) -> np.int32:
    # numba widens all arithmetic to 64 bits; narrowing each result lets it use byte SIMD.
    gap = np.int32(np.int32(a) - np.int32(b))
    return np.int32(total + np.int32(gap * gap if squared else abs(gap)))


def block_sums(pixels: Bytes, grids: Integers) -> Integers:
    sums = np.zeros((4, sum([width * height for width, height in grids])), np.int64)
    width, height = grids[0]
    bands = pixels.reshape(height, -1, 3 * pixels.shape[1])
    length, across = bands.shape[2], bands.shape[2] // width
    samples, squares = np.empty(length, np.int32), np.empty(length, np.int32)
    for band in range(height):
        samples[:], squares[:] = 0, 0
        for number in range(bands.shape[1]):
            line = bands[band, number]
            for at in range(length):
                samples[at] += line[at]
                squares[at] += line[at] * line[at]
        for block in range(width):
            red = green = blue = square = 0
            for pixel in range(block * across, (block + 1) * across, 3):
                # Unsigned, since numba checks any other index for being negative.
                r, g, b = np.uint64(pixel), np.uint64(pixel + 1), np.uint64(pixel + 2)
                red, green, blue = red + samples[r], green + samples[g], blue + samples[b]
                square += squares[r] + squares[g] + squares[b]
            for plane, total in enumerate((red, green, blue, square)):
                sums[plane, band * width + block] = total
    for plane in range(4):
        _pool(sums[plane], grids)
    return sums


@register_jitable
def _pool(sums: Integers, grids: Integers) -> None:
    """Fill in each grid after the first by adding up the blocks of the one before."""
    fine = 0
    for level in range(1, len(grids)):
        (wide, high), (width, height) = grids[level - 1], grids[level]
        start, across = fine + wide * high, wide // width
        for band in range(high):
            first = start + band * height // high * width
            for coarse in range(first, first + width):
                for _ in range(across):
                    sums[coarse] += sums[fine]
                    fine += 1


def between(measured: Measured, low: float, high: float) -> Measured:
    rows, distances = measured
    kept_rows, kept_distances, count = np.empty_like(rows), np.empty_like(distances), 0
    for place in range(len(rows)):
        # Always writing is faster than a branch that cannot be predicted.
        kept_rows[count], kept_distances[count] = rows[place], distances[place]
        count += (distances[place] > low) & (distances[place] <= high)
    return kept_rows[:count], kept_distances[:count]


def kth_least(values: Distances, k: int) -> float:
    low, high, left = -math.inf, math.inf, (np.empty(len(values), np.intp), values.copy())
    place = 0.0
    while len(left[1]) >= k:
        place = (place + _GOLDEN) % 1  # no regular order, such as a time-lapse's, defeats this
        pivot = left[1][int(place * len(left[1]))]
        below = through = 0
        for value in left[1]:
            below, through = below + (value < pivot), through + (value <= pivot)
        if k <= below:
            left = kernels.between(left, low, np.nextafter(pivot, low))
        elif k <= through:
            return float(pivot)
        else:
            left, k = kernels.between(left, pivot, high), k - through
    return math.inf
