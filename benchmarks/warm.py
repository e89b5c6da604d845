"""Time a warm library through the documented API, so that any version of cbir can be run.

Usage: python warm.py LIBRARY small|large QUERY...
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import psutil

import cbir


def seconds(job: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - start


def megabytes_read(job: Callable[..., object], *arguments: object) -> float:
    before = psutil.Process().io_counters().read_chars
    job(*arguments)
    return float(psutil.Process().io_counters().read_chars - before) / 1e6


def evict(db: str | os.PathLike[str]) -> None:
    """Have Linux drop a file from its cache."""
    with open(db, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def from_the_file(db: str, library: cbir.Library, images: list[Any]) -> dict[str, list[float]]:
    """This leaves what these queries need in the system's cache."""

    def one_off(image: Any) -> None:
        with cbir.Library(db, create=False) as other:
            other.query(image)

    evict(db)
    return {
        "k=10 from a file that is not cached, API": [seconds(library.query, i) for i in images],
        "MB read for k=10, API": [megabytes_read(library.query, image) for image in images],
        "MB read for a one-off k=10, API": [megabytes_read(one_off, image) for image in images],
    }


def main(db: str, size: str, *paths: str) -> None:
    images = [cbir.load_image(path) for path in paths]
    mirrored = [image[:, ::-1].copy() for image in images]
    with cbir.Library(db, create=False) as library:
        library.warm()
        library.query(images[0][::-1].copy())
        times = {}
        if size == "large":
            times = from_the_file(db, library, images)
            library.query_many(mirrored)
        times["k=10, API"] = [seconds(library.query, image) for image in images]
        times[f"{len(images)} queries at once, API"] = [seconds(library.query_many, mirrored)]
        answers = [[(m.path.name, m.distance) for m in library.query(i).matches] for i in images]
    json.dump({"times": times, "answers": answers}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
