"""Each kind of search as a whole command and over HTTP, held to the API's answers."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import httpx

import cbir
from benchmarks.harness import Corpus, printed, require, time_each, timed
from benchmarks.table import Row
from support.gallery import client, serving

_PROCESSES = 10
_Answer = list[tuple[str, float]]


def run(corpus: Corpus) -> Iterator[Row]:
    with cbir.Library(corpus.db) as library:
        library.warm("appearance")
        radii = [each.matches[-1].distance for each in library.query_many(corpus.queries)]
    count, batch = len(radii), (corpus.queries * 10)[:1000]
    yield from compare(
        corpus.db,
        corpus.queries,
        {
            "k=10": [{}] * count,
            "Range, 10 matches": [{"epsilon": radius} for radius in radii],
            "Manhattan, k=10": [{"metric": "l1"}] * count,
            "k=10 in `appearance`": [{"space": "appearance"}] * count,
        },
    )
    folder = corpus.links[0].parent
    with cbir.Library(corpus.db) as library:
        inside = library.query_many(corpus.queries[:_PROCESSES], within=folder)
        together = library.query_many(batch)
    ask = partial(printed, corpus.db, "query", "--in", folder)
    seconds, answers = time_each(ask, corpus.queries[:_PROCESSES])
    require([of_cli(each) for (each,) in answers] == list(map(of_api, inside)), "--in differs")
    yield Row("k=10 in a tenth of the library, which it first indexes again, CLI", "s", seconds)
    elapsed, answers = timed(partial(printed, corpus.db, "query", *batch))
    require(list(map(of_cli, answers)) == list(map(of_api, together)), "the batch differs")
    yield Row("1,000 queries at once, from files, CLI", "s", [elapsed])


def compare(
    db: Path,
    images: Sequence[Path],
    kinds: dict[str, list[dict[str, Any]]],
    processes: int = _PROCESSES,
) -> Iterator[Row]:
    """Ask each of `images` with its own options, for each kind of search."""
    with cbir.Library(db) as library:
        expected = {
            kind: [of_api(library.query(i, **how)) for i, how in zip(images, hows, strict=True)]
            for kind, hows in kinds.items()
        }
    # The process suite has the plain search as a command.
    for kind, hows in ((kind, hows) for kind, hows in kinds.items() if any(hows)):
        seconds, answers = time_each(partial(_by_command, db), images[:processes], hows[:processes])
        require(answers == expected[kind][:processes], "the command and the API disagree")
        yield Row(f"{kind}, CLI", "s", seconds)
    with serving(db) as address, client(address) as http:
        sent = (http.post("uploads", content=image.read_bytes()) for image in images)
        keys = [reply.raise_for_status().json()["key"] for reply in sent]
        for kind, hows in kinds.items():
            time_each(partial(_by_http, http), keys[-3:], hows[-3:])
            seconds, answers = time_each(partial(_by_http, http), keys, hows)
            require(answers == expected[kind], "the gallery and the API disagree")
            yield Row(f"{kind}, HTTP", "s", seconds)


def _by_command(db: Path, image: Path, how: dict[str, Any]) -> _Answer:
    (answer,) = printed(db, "query", image, *(f"--{name}={value}" for name, value in how.items()))
    return of_cli(answer)


def _by_http(http: httpx.Client, key: str, how: dict[str, Any]) -> _Answer:
    asked = {"upload": key, "k": 1000 if "epsilon" in how else 10, **how}
    found = http.get("search", params=asked).raise_for_status().json()
    return [(match["photo"]["path"], match["distance"]) for match in found["matches"]]


def of_api(result: cbir.QueryResult) -> _Answer:
    return [(str(match.path), match.distance) for match in result.matches]


def of_cli(answer: Any) -> _Answer:
    return [(match["path"], match["distance"]) for match in answer["matches"]]
