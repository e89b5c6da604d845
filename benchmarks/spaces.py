"""Searches of vectors and of small grey images, against faiss on the same points."""

import shutil
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import faiss
import numpy as np
from PIL import Image

import cbir
from benchmarks.harness import CORES, Corpus, cost_of, load_all, many, require, time_each
from benchmarks.learning import teach
from benchmarks.table import Row
from cbir.imaging.types import Pixels
from cbir.learn.settings import Settings
from cbir.library.predict.examples import points_of
from cbir.library.query.answers import matches_of
from cbir.library.query.describe import describe
from cbir.library.query.request import Request
from cbir.library.query.search import search
from cbir.library.results import Match

_PEER = "faiss `IndexFlatL2`"
_GREY_KNOWN, _GREY_ASKED, _GREY_SIDE = 60_000, 10_000, 28


def run(corpus: Corpus) -> Iterator[Row]:
    yield cost_of("Build `appearance`, CLI", corpus.db, "index", "--space=appearance")
    yield from compare(corpus.db, "appearance", load_all(corpus.queries))


def compare(db: Path, space: str, images: Pixels) -> Iterator[Row]:
    """Describing a query takes both sides the same time, and is left out."""
    with cbir.Library(db) as library:
        library.warm(space)
        # The peer needs the space's own points and transform, which are not public.
        shards = library._shards
        points = points_of(shards, shards.searchable_rows(), Settings(space))
        index, geometry = faiss.IndexFlatL2(points.shape[1]), shards.geometry(space)
        index.add(points)
        faiss.omp_set_num_threads(CORES)

        def ours(features: np.ndarray) -> list[list[Match]]:
            found = search(shards, list(features), Request(10, space=space))
            return [matches_of([each], (), False)[:10] for each in found]

        def theirs(features: np.ndarray) -> np.ndarray:
            asked = geometry.points(features.view(geometry.layouts[0]).ravel())
            return np.asarray(index.search(asked, 10)[0])

        works = {f"k=10 in `{space}`, described": (images, len(images))}
        if space == "appearance":
            works["1,000 queries at once in `appearance`, described"] = many(images), 1
        for work, (pixels, calls) in works.items():
            batches = np.split(np.array(describe(shards, space, list(pixels), None)), calls)
            batches *= 3 if calls == 1 else 1
            ours(batches[0]), theirs(batches[0])
            seconds, found = time_each(ours, batches)
            peer, squares = time_each(theirs, batches)
            for matches, other in zip(chain(*found), np.concatenate(squares), strict=True):
                # Identical files repeat a distance for us, and are one point for the peer.
                distinct = np.unique([match.distance**2 for match in matches])
                require(np.allclose(distinct, other[: len(distinct)], atol=2e-3), "answers differ")
            yield Row(work, "s", seconds, _PEER, peer)
        seconds, _ = time_each(partial(library.query, space=space), images)
        yield Row(f"k=10 in `{space}`, API", "s", seconds)


def run_grey(corpus: Corpus) -> Iterator[Row]:
    """The images are patches of the photos. Those that are asked come from other photos."""
    shutil.rmtree(folder := corpus.work / "grey", ignore_errors=True)
    folder.mkdir(parents=True)
    rng, patches, paths = np.random.default_rng(0), [], []
    each = -(-(_GREY_KNOWN + _GREY_ASKED) // len(corpus.photos))
    for photo in corpus.photos:
        grey = np.asarray(Image.open(photo).convert("L").resize((2 * _GREY_SIDE,) * 2))
        corners = rng.integers(_GREY_SIDE, size=(each, 2))
        patches += [grey[top : top + _GREY_SIDE, left : left + _GREY_SIDE] for top, left in corners]
    for number, patch in enumerate(patches := patches[: _GREY_KNOWN + _GREY_ASKED]):
        paths.append(folder / f"{number:06}.png")
        Image.fromarray(patch).save(paths[-1], compress_level=1)
    flat = np.array(patches, "f4").reshape(len(patches), -1)
    labels = (flat[:_GREY_KNOWN].mean(axis=1) // 26).astype(int)

    def theirs() -> np.ndarray:
        index = faiss.IndexFlatL2(flat.shape[1])
        index.add(flat[:_GREY_KNOWN])
        return np.asarray(labels[index.search(flat[_GREY_KNOWN:], 1)[1][:, 0]])

    with cbir.Library(folder / "library.db", pyramid="28x28,14x14,7x7") as library:
        library.index(folder)
        teach(library, "label", {p: f"n{n}" for p, n in zip(paths, labels, strict=False)})
        library.warm()
        seconds, found = time_each(lambda _: library.label(space="pixels", k=1), range(3))
    faiss.omp_set_num_threads(CORES)
    peer, expected = time_each(lambda _: theirs(), range(3))
    wanted = dict(zip(paths[_GREY_KNOWN:], expected[0], strict=True))
    agreed = [each.label == f"n{wanted[each.path]}" for each in found[0] if each.path]
    require(np.mean(agreed) > 0.99, "the labels differ")
    shutil.rmtree(folder)
    yield Row("Label 10,000 grey images of 28x28 from 60,000, API", "s", seconds, _PEER, peer)
