"""Hand out the coordinates in which cbir measures."""

import os
import zipfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.choices import available_spaces
from cbir.library.query.describe import prepare
from cbir.spaces.registry import feature_space
from cbir.store import filters
from cbir.store.filters import Filter
from cbir.util.open_libraries import open_other
from cbir.util.paths import PathLike, as_path, real
from cbir.util.progress import Progress, tracked

_MOST_BYTES = 8 * 10**9
_AT_ONCE = 256


class Vectors(NamedTuple):
    paths: list[Path]
    vectors: NDArray[np.float32]

    def save(self, path: PathLike) -> None:
        """Write the arrays `paths` and `vectors` as .npz, over nothing but an earlier one."""
        require_own_file(path)
        with as_path(real(path)).open("wb") as file:
            np.savez(
                file, paths=np.array(list(map(os.fspath, self.paths)), str), vectors=self.vectors
            )


def require_own_file(path: PathLike) -> None:
    if os.path.isfile(real(path)) and os.path.getsize(real(path)):
        with open_other(real(path)) as file:
            names = zipfile.ZipFile(file).namelist() if zipfile.is_zipfile(file) else []
        if names != ["paths.npy", "vectors.npy"]:
            raise ArgumentError(f"{path} exists, and cbir did not write it. Choose another place.")


def vectors(shards: ShardSet, space: str | None, wanted: Filter, progress: Progress) -> Vectors:
    chosen = space or available_spaces(shards)[0]
    prepare(shards, chosen, 0, progress, named=bool(space))
    with shards.reading() as connections:
        found = connections.files(partial(filters.records, wanted=wanted))
    by_path = dict(sorted({file.path: file.picture_id for file in found}.items()))
    rows, geometry = np.array(list(by_path.values()), np.intp), shards.geometry(chosen)
    length = geometry.layouts[0]["vector"].shape[0]
    if (size := 4 * length * len(rows)) > _MOST_BYTES:
        raise ArgumentError(
            f"these vectors would take {size / 1e9:.0f} GB, and the limit is "
            f"{_MOST_BYTES // 10**9}. Choose fewer photos, or another space."
        )
    points, starts = np.empty((len(rows), length), "f4"), range(0, len(rows), _AT_ONCE)
    for start in tracked(starts, len(starts), "Reading vectors", progress):
        records = shards.records(chosen, 0, rows[start : start + _AT_ONCE])
        own = geometry.points(records) if feature_space(chosen) else records["vector"]
        points[start : start + _AT_ONCE] = own
    return Vectors(list(map(as_path, by_path)), points)
