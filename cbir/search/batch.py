"""Many queries at once.

Feature vectors and very small images prune poorly. For a batch it is faster to compare the bytes
of every row with those of every query, by one matrix product. Its sums are exact integers, so the
only doubt is how far rounding to bytes has moved each point, and that is known. A row is dropped
when it is beyond the k-th nearest even after all of that is given back.
"""

import math
from functools import partial
from typing import Any, NamedTuple, Protocol

import numkong
import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Distances, Records, Rows
from cbir.search.engine import Found
from cbir.search.ladder import Source
from cbir.util.threads import on_all_cores

WIDEST = 4096  # bytes; their products stay well within 32 bits, and wider rows prune well
FEWEST_QUERIES = 32  # which share the cost of packing every row
_MOST_NEIGHBOURS = 256  # must be well under a tile, whose k-th nearest is the first radius
_TILE, _QUERIES_AT_ONCE = 1024, 128  # their products stay in the cache
_GROWTH = 4  # each round takes this many times the tiles of the last, under a fresher radius
_MOST_IN_A_ROUND = 16  # tiles, which bounds the pairs that one round can add
_MOST_KEPT = 4_000_000  # pairs; beyond this, so many rows are alike that a product cannot help
_FAR = 2**30
_LANES = 16  # bytes that a product takes in one step


class Coded(NamedTuple):
    """Points as bytes, their squared lengths, and how far rounding may have moved each."""

    bytes: NDArray[Any]
    squares: Distances
    errors: Distances


class Products(NamedTuple):
    """Queries and rows. A product of their bytes, times `unit`, is that of their points."""

    asked: Coded
    stored: Coded
    unit: float

    def blocks(self) -> list[Block]:
        packed = numkong.dots_pack(self.stored.bytes, dtype="int8")
        starts = range(0, len(self.asked.bytes), _QUERIES_AT_ONCE)
        spans = (slice(start, start + _QUERIES_AT_ONCE) for start in starts)
        return [Block(some, self.asked.bytes[some], packed) for some in spans]


class Block(NamedTuple):
    """Some of the queries, and all the rows."""

    span: slice
    queries: NDArray[np.int8]
    packed_rows: Any

    def products(self) -> NDArray[np.int32]:
        return np.asarray(numkong.dots_packed(self.queries, self.packed_rows))


class Scan(Protocol):
    """One batch of queries, as a space would have them compared."""

    @property
    def level(self) -> int: ...

    def compared(self, records: Records) -> Products:
        """Set the queries against some records of `level`."""

    def distances(self, source: Source, pairs: Pairs) -> Distances:
        """Return the true distances."""


class Pairs(NamedTuple):
    queries: Rows
    rows: Rows
    estimates: Distances
    errors: Distances

    def take(self, places: NDArray[Any] | slice) -> Pairs:
        return Pairs._make(column[places] for column in self)


def is_worth_a_scan(queries: int, rows: int, k: int) -> bool:
    return FEWEST_QUERIES <= queries < 2**16 and k <= min(_MOST_NEIGHBOURS, rows // 4)


def scan_all(scan: Scan, source: Source, rows: Rows, k: int, radius: float) -> list[Found] | None:
    """Return what `search` would for each query, with the rows compared in full as its cost."""
    radii = _first_radii(scan, source, rows[:: max(1, len(rows) // _TILE)], k)
    if (pairs := _shortlist(scan, source, rows, k, np.minimum(radius, radii))) is None:
        return None
    count = len(radii)
    # The k that look nearest give a true radius, which spares most of the others.
    pairs = pairs.take(_in_order(pairs.queries, pairs.estimates))
    is_leader = np.arange(len(pairs.queries)) - pairs.queries.searchsorted(pairs.queries) < k
    distances = np.full(len(is_leader), np.inf)
    distances[is_leader] = scan.distances(source, pairs.take(is_leader))
    radii = _kth_least(pairs.queries[is_leader], distances[is_leader], k, count)
    is_due = ~is_leader & (pairs.estimates - pairs.errors <= radii[pairs.queries])
    distances[is_due] = scan.distances(source, pairs.take(is_due))
    measured = np.bincount(pairs.queries[is_leader | is_due], minlength=count).tolist()

    near = np.flatnonzero((distances <= radii[pairs.queries]) & (is_leader | is_due))
    radii = np.minimum(radius, _kth_least(pairs.queries[near], distances[near], k, count))
    near = near[distances[near] <= radii[pairs.queries[near]]]
    near = near[_in_order(pairs.queries[near], distances[near])]
    ends = pairs.queries[near].searchsorted(np.arange(count + 1)).tolist()
    found, distances = pairs.rows[near], distances[near]
    spans = map(slice, ends[:-1], ends[1:], strict=True)
    return [Found(found[at], distances[at], (n,)) for at, n in zip(spans, measured, strict=True)]


def _shortlist(scan: Scan, source: Source, rows: Rows, k: int, radii: Distances) -> Pairs | None:
    """Return every pair that may be among the answers, unless there are too many."""
    tiles = [rows[start : start + _TILE] for start in range(0, len(rows), _TILE)]
    kept: list[Pairs] = []
    size = _GROWTH
    while tiles:
        some, tiles, size = tiles[:size], tiles[size:], min(_GROWTH * size, _MOST_IN_A_ROUND)
        kept += on_all_cores(partial(_within, scan, source, radii), some)
        pairs = Pairs._make(map(np.concatenate, zip(*kept, strict=True)))
        if len(pairs.rows) > _MOST_KEPT:
            return None
        ceilings = pairs.estimates + pairs.errors
        lower = ceilings < radii[pairs.queries]
        radii = np.minimum(radii, _kth_least(pairs.queries[lower], ceilings[lower], k, len(radii)))
        kept = [pairs.take(pairs.estimates - pairs.errors <= radii[pairs.queries])]
    return kept[0]


def _first_radii(scan: Scan, source: Source, sample: Rows, k: int) -> Distances:
    asked, stored, unit = both = _read(scan, source, sample)
    # The rare row that was clipped to fit its bytes has a large error, and is left out.
    usual = float(np.quantile(stored.errors, 0.9))
    squares = np.where(stored.errors <= usual, stored.squares, np.inf)
    halves = _as_integers(np.ceil(squares / (2 * unit)))

    def kth_greatest(block: Block) -> NDArray[np.int32]:
        products = block.products()
        products -= halves
        products.partition(-k, axis=1)
        return products[:, -k].copy()

    nearness = np.concatenate(on_all_cores(kth_greatest, both.blocks()))
    squares = (asked.squares - 2.0 * unit * nearness).clip(0)
    return np.asarray(np.sqrt(squares) + asked.errors + usual)


def _within(scan: Scan, source: Source, radii: Distances, tile: Rows) -> Pairs:
    """Rounded points must be within reach + error, which expands to a test on the product."""
    asked, stored, unit = both = _read(scan, source, tile)
    reach, twice = radii + asked.errors, 2.0 * unit
    needed = _as_integers(np.floor((asked.squares - reach**2) / twice).clip(max=_FAR / 2) - 1)
    parts = []
    for block in both.blocks():
        some, products = block.span, block.products()
        spare = 2 * reach[some].max() * stored.errors + stored.errors**2
        halves = _as_integers(np.floor((stored.squares - spare) / twice))
        products -= halves
        passed = np.flatnonzero(products >= needed[some, None])
        which, columns = np.divmod(passed, len(tile))
        parts.append((some.start + which, columns, products.take(passed) + halves[columns]))
    which, columns, dots = map(np.concatenate, zip(*parts, strict=True))
    squares = asked.squares[which] + stored.squares[columns] - twice * dots
    errors = asked.errors[which] + stored.errors[columns]
    return Pairs(which, tile[columns], np.sqrt(squares.clip(0)), errors)


def _read(scan: Scan, source: Source, rows: Rows) -> Products:
    parts = [records.take(places) for records, places in source.read(scan.level, rows)]
    return scan.compared(parts[0] if len(parts) == 1 else np.concatenate(parts))


def _as_integers(values: Distances) -> NDArray[np.int32]:
    """A value that is clipped here is so far out that every product passes either way."""
    return values.clip(-_FAR, _FAR).astype(np.int32)


def _kth_least(groups: Rows, values: Distances, k: int, count: int) -> Distances:
    """Return the `k`-th least of the values in each of `count` groups, or infinity."""
    order = _in_order(groups, values)
    sizes = np.bincount(groups, minlength=count)
    least = np.full(count, math.inf)
    least[sizes >= k] = values[order[(sizes.cumsum() - sizes + k - 1)[sizes >= k]]]
    return least


def _in_order(groups: Rows, values: Distances) -> Rows:
    """Like `np.lexsort`, in a third of the time: 16-bit numbers are sorted by radix."""
    order = values.argsort()
    return order[groups[order].astype(np.uint16).argsort(kind="stable")]


def widened(codes: NDArray[Any]) -> NDArray[np.int8]:
    """Add zeros to each row: with AVX2, a product of any other width takes 1.7 times as long."""
    wide = np.zeros((len(codes), -(-codes.shape[1] // _LANES) * _LANES), np.int8)
    wide[:, : codes.shape[1]] = codes
    return wide


def centred(vectors: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Take 128 off every byte."""
    return widened((vectors ^ np.uint8(128)).view(np.int8))
