"""Time a warm library through the documented API, so that any version of cbir can be run.

Usage: python warm.py LIBRARY QUERY...
"""

import json
import sys
import time
from collections.abc import Callable

import cbir


def seconds(job: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - start


def main(db: str, *paths: str) -> None:
    images = [cbir.load_image(path) for path in paths]
    mirrored = [image[:, ::-1].copy() for image in images]
    with cbir.Library(db, create=False) as library:
        library.warm()
        library.query(images[0][::-1].copy())
        times = {
            "k=10, API": [seconds(library.query, image) for image in images],
            f"{len(images)} queries at once, API": [seconds(library.query_many, mirrored)],
        }
        answers = [[(m.path.name, m.distance) for m in library.query(i).matches] for i in images]
    json.dump({"times": times, "answers": answers}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
