"""`cbir find` as a whole process, and through the API, in libraries of any size.

Describing 100,000 photos would take an hour. So some real ones are described, and each of the rest
gets a mixture of their vectors. Every search then reads and compares what it would in earnest.
"""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

import cbir
from benchmarks.harness import Corpus, peak_megabytes, printed, require, time_each
from benchmarks.harness import run as run_process
from benchmarks.table import Row
from cbir.imaging.types import Pixels
from cbir.library.query.describe import describe
from cbir.spaces.models.onnx_model import OnnxModel
from cbir.spaces.space import Features
from cbir.spaces.text import SPACE
from support import CBIR

DESCRIBED = 500
_WORDS = ["a dog on a beach", "red flowers", "an old drawing", "people in a street", "a motorbike"]
_SPACES = ("semantic", "text")
_PEER = Path(__file__).with_name("transformers_peer.py")


def run(corpus: Corpus, size: int) -> Iterator[Row]:
    db, stored = _library(corpus, size), corpus.work / f"vectors-{size}.npy"
    with cbir.Library(db) as library:
        rows = library._shards.searchable_rows()
        vectors = np.array(library._shards.descriptions("text", rows))
        np.save(stored, vectors)
        library.warm("text")
        library.find(_WORDS[0])
        seconds, _ = time_each(library.find, _WORDS)
    yield Row("`find WORDS`, API", "s", seconds)

    def peer(precision: str, words: str) -> list[int]:
        command = (sys.executable, "-P", _PEER, SPACE.default_model, precision, stored, words)
        return list(json.loads(run_process(*command)))

    ours, found = time_each(partial(printed, db, "find"), _WORDS)
    theirs, best = time_each(partial(peer, "float32"), _WORDS)
    in_bfloat16, _ = time_each(partial(peer, "bfloat16"), _WORDS[:2])
    queries = SPACE.load(None, None, None).describe_words(_WORDS)
    for answer, rows_of_peer, query in zip(found, best, queries, strict=True):
        distances = [match["distance"] for match in answer["matches"]]
        expected = np.linalg.norm(vectors[rows_of_peer] - query, axis=1)
        require(np.allclose(distances, expected, atol=1e-5), "answers differ")
    peak = peak_megabytes(CBIR, "find", _WORDS[0], "--db", db)
    fastest = min(theirs, in_bfloat16, key=lambda each: float(np.mean(each)))
    against = "a transformers script on stored vectors"
    yield Row("`find WORDS`, CLI", "s", ours, against, fastest, peak)
    examples = corpus.links[:: DESCRIBED // 10]
    like, _ = time_each(partial(printed, db, "find", "--like"), examples)
    query, _ = time_each(partial(printed, db, "query"), examples)
    yield Row("`find --like` an indexed photo, CLI", "s", like, "`cbir query`", query)


def _library(corpus: Corpus, size: int) -> Path:
    """It is kept between runs."""
    db = corpus.work / f"find-{size}.db"
    with cbir.Library(db) as library:
        for space in _SPACES:
            library.index(corpus.folder, space=space)
        real = [np.array(describe(library._shards, s, list(corpus.pixels), None)) for s in _SPACES]
        by_width, rng = {each.shape[1]: each for each in real}, np.random.default_rng(0)

        def mixtures(model: OnnxModel, images: Pixels, jobs: int | None) -> Features:
            vectors = by_width[model.recipe.groups["embedding"]]
            parts = vectors[rng.integers(len(vectors), size=(len(images), 3))]
            shares = rng.dirichlet([0.5] * 3, len(images))
            mixed = np.einsum("np,npw->nw", shares, parts)
            return np.asarray(mixed / np.linalg.norm(mixed, axis=1, keepdims=True), np.float32)

        with patch.object(OnnxModel, "describe", mixtures):
            library.index(_stand_ins(corpus, size))
    return db


def _stand_ins(corpus: Corpus, size: int) -> Path:
    """Write small crops of the real photos, which are quick to index."""
    (folder := corpus.work / f"stand-ins-{size}").mkdir(exist_ok=True)
    for number in range(size - DESCRIBED):
        if not (path := folder / f"{number}.jpg").exists():
            turn, source = divmod(number, DESCRIBED)
            top, left = divmod(turn + 1, 20)
            crop = corpus.pixels[source, 3 * top :, 3 * left :]
            Image.fromarray(crop).save(path)
    return folder
