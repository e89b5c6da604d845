"""Synthetic photos, the brute-force oracle, and ways to run cbir as a process."""

import ctypes
import io
import math
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cbir.library.annotations.sheets import parse_sheet, read_table

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SMALL = "48x36,12x9,4x3"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public test data is absent")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def photo(seed, size=(240, 180)):
    """Return a smooth random picture, with its energy in low frequencies as a photo's is."""
    rng = np.random.default_rng(seed)
    layers = [
        weight * np.asarray(_noise(rng, grid).resize(size, Image.Resampling.BICUBIC))
        for weight, grid in ((0.55, (2, 2)), (0.33, (5, 4)), (0.12, (17, 13)))
    ]
    return Image.fromarray(sum(layers).astype(np.uint8))


def _noise(rng, grid):
    return Image.fromarray(rng.integers(0, 256, (grid[1], grid[0], 3), np.uint8))


def write_photos(folder, count, first=0, suffix="png"):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed}.{suffix}" for seed in range(first, first + count)]
    for seed, path in enumerate(paths, first):
        photo(seed).save(path, compress_level=1)
    return paths


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def distance(a, b, metric="l2"):
    gaps = np.asarray(a, np.int64) - np.asarray(b, np.int64)
    return math.sqrt(int((gaps**2).sum())) if metric == "l2" else float(np.abs(gaps).sum())


def rms(a, b):
    return distance(a, b) / math.sqrt(np.size(a))


def brute_force(images, query, k=None, epsilon=math.inf, metric="l2"):
    """Scan a dict of path -> pixels with integers."""
    ranked = sorted((distance(x, query, metric), os.fsencode(p), p) for p, x in images.items())
    return [(path, d) for d, _, path in ranked if d <= epsilon][:k]


def answer(result):
    return [(match.path, match.distance) for match in result.matches]


def everything(library):
    """Return the path of every searchable image."""
    return {match.path for match in library.query(photo(0), 10**6).matches}


def counts(report):
    """Return the counts of an index run that are not zero."""
    names = ("added", "updated", "moved", "missing", "unchanged")
    found = {name: getattr(report, name) for name in names} | {"failed": len(report.failed)}
    return {name: count for name, count in found.items() if count}


def sql(db, statement, *values):
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def command(*arguments):
    return [sys.executable, "-m", "cbir", *map(str, arguments)]


def run_process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def obey_permissions():
    """For `preexec_fn`: give up root's right to ignore file modes."""
    drop_capability, override, read_search = 24, 1, 2
    if os.geteuid() == 0:
        for capability in (override, read_search):
            assert ctypes.CDLL(None).prctl(drop_capability, capability, 0, 0, 0) == 0


def labels(library, field=None, missing=False):
    """Return the values of the files that are on disk, or else of the others, by name."""
    found = library.annotations.export(field)
    return {each.path.name: each.value for each in found if each.missing == missing}


def read_sheet(path):
    """Parse a table by its headings alone, as for a library that has none of its photos."""
    return parse_sheet(path, read_table(path), None, None, likeness=lambda _: 0)
