"""The records of every level.

Records are packed by picture id into chunks of about one database page, which SQLite would
read whole anyway. A coarse level is thus a few hundred reads, and a full-size image is one.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, delete, select
from sqlalchemy.dialects.sqlite import insert

from cbir.errors import LibraryError
from cbir.search.arrays import Records, Rows
from cbir.store.schema import chunks
from cbir.store.sql import among, run_prepared

_CHUNK_BYTES = 16_000  # part of the file format: it decides which chunk holds which picture
_READ_BYTES = 1 << 19

_IN_LEVEL = (chunks.c.space == bindparam("space")) & (chunks.c.level == bindparam("level"))
_READ = select(chunks.c.number, chunks.c.records).where(_IN_LEVEL, among(chunks.c.number))
_DELETE = delete(chunks).where(_IN_LEVEL, chunks.c.number == bindparam("number"))
_WRITE = insert(chunks).prefix_with("OR REPLACE")


def levels_of(space: str, layouts: Sequence[np.dtype[np.void]]) -> list[StoredLevel]:
    return [StoredLevel(space, level, layout) for level, layout in enumerate(layouts)]


class StoredLevel(NamedTuple):
    """One level of one space, as an array on disk whose row numbers are picture ids."""

    space: str
    level: int
    layout: np.dtype[np.void]

    @property
    def per_chunk(self) -> int:
        return max(1, _CHUNK_BYTES // self.layout.itemsize)

    def read(self, connection: Connection, rows: Rows) -> Iterator[tuple[Records, Rows]]:
        """Yield records, and the positions of `rows` in them, a megabyte or so at a time."""
        if self.per_chunk == 1:  # nothing to unpack
            for start in range(0, len(rows), step := self._chunks_per_read):
                wanted = rows[start : start + step].tolist()
                yield self._joined(connection, wanted), np.arange(len(wanted))
            return
        numbers, slots = np.divmod(rows, self.per_chunk)
        arrivals = np.diff(numbers, prepend=-1) != 0
        visited, places = numbers[arrivals].tolist(), arrivals.cumsum() - 1
        starts = [*np.flatnonzero(arrivals)[:: (step := self._chunks_per_read)].tolist(), len(rows)]
        places = places % step * self.per_chunk + slots
        for batch, (start, stop) in enumerate(pairwise(starts)):
            wanted = visited[batch * step : (batch + 1) * step]
            yield self._joined(connection, wanted), places[start:stop]

    def gather(self, connection: Connection, rows: Rows) -> Records:
        """Return the records of `rows` as one array."""
        if self.per_chunk == 1:  # large records, so copy each only once
            found, step = np.empty((len(rows), self._chunk_bytes), np.uint8), self._chunks_per_read
            for start in range(0, len(rows), step):
                wanted = rows[start : start + step].tolist()
                stored = self._all_of(connection, list(set(wanted)))
                for place, row in enumerate(wanted, start):
                    found[place].data[:] = stored[row]
            return found.reshape(-1).view(self.layout)
        parts = [records.take(places) for records, places in self.read(connection, rows)]
        return np.concatenate(parts) if parts else np.empty(0, self.layout)

    def copy_into(self, array: Records, connection: Connection, rows: Rows) -> None:
        """Copy the chunks that hold `rows` to their places in `array`, which spans whole chunks."""
        numbers = np.unique(rows // self.per_chunk).tolist()
        places, step = array.view(np.uint8).reshape(-1, self._chunk_bytes), self._chunks_per_read
        for start in range(0, len(numbers), step):
            for number, data in self._all_of(connection, numbers[start : start + step]).items():
                places[number].data[:] = data

    def write(self, connection: Connection, rows: Rows, records: Records) -> None:
        self.write_bytes(
            connection, dict(zip(rows.tolist(), map(np.void.tobytes, records), strict=True))
        )

    def write_bytes(self, connection: Connection, records: Mapping[int, bytes]) -> None:
        size, count = self.layout.itemsize, self.per_chunk
        for number, rows in groupby(sorted(records), lambda row: row // count):
            if len(new := list(rows)) == count:
                chunk: bytes | bytearray = b"".join(records[row] for row in new)
            else:
                old = self._chunks(connection, [number]).get(number)
                chunk = bytearray(old or self._chunk_bytes)
                for row in new:
                    chunk[row % count * size : (row % count + 1) * size] = records[row]
            self._run(connection, _WRITE, number=number, records=chunk)

    def erase(self, connection: Connection, rows: Rows, remaining: Rows) -> None:
        """Blank `rows`, and free each chunk that holds none of the `remaining` ones."""
        numbers = rows // self.per_chunk
        shared = np.isin(numbers, remaining // self.per_chunk)
        self.write(connection, rows[shared], np.zeros(shared.sum(), self.layout))
        for number in np.unique(numbers[~shared]).tolist():
            self._run(connection, _DELETE, number=number)

    @property
    def _chunk_bytes(self) -> int:
        return self.per_chunk * self.layout.itemsize

    @property
    def _chunks_per_read(self) -> int:
        return max(1, _READ_BYTES // self._chunk_bytes)

    def _joined(self, connection: Connection, numbers: list[int]) -> Records:
        found = self._all_of(connection, list(set(numbers)))
        return np.frombuffer(b"".join(map(found.__getitem__, numbers)), self.layout)

    def _all_of(self, connection: Connection, numbers: list[int]) -> dict[int, bytes]:
        found = self._chunks(connection, numbers)
        if len(found) < len(numbers):
            raise LibraryError("the library has lost some image data; run `cbir check`")
        return found

    def _chunks(self, connection: Connection, numbers: list[int]) -> dict[int, bytes]:
        found = self._run(connection, _READ, among=json.dumps(numbers))
        size = self._chunk_bytes
        return {number: data for number, data in found if type(data) is bytes and len(data) == size}

    def _run(self, connection: Connection, statement: Any, **values: Any) -> Any:
        return run_prepared(connection, statement, space=self.space, level=self.level, **values)
