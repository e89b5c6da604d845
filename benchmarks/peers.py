"""The exact peers, each at its best, and the brute force that judges everyone."""

from collections.abc import Callable
from itertools import product
from typing import Any

import faiss
import numpy as np
import scipy.fft
from numpy.typing import NDArray

from benchmarks.harness import CORES, timed
from cbir.imaging.types import Pixels

Vectors = NDArray[np.float32]
_DIMENSIONS = 180 * 240 * 3
# Levels, and the size of a batch. Each workload gets whichever is fastest for it.
PANORAMA_SETTINGS = [(64, 128), *product((128, 270, 540, 1080), (16, 128)), (270, 8), (128, 32)]
_BY_FREQUENCY = np.argsort(np.hypot(*np.mgrid[:1:180j, :1:240j]), axis=None, kind="stable")


def flat(images: Pixels) -> Vectors:
    return images.reshape(len(images), -1).astype(np.float32)


def dct(images: Pixels) -> Vectors:
    """Orthonormal DCT coefficients, lowest frequencies first: an isometry that suits Panorama."""
    spectrum = scipy.fft.dctn(images.astype(np.float32), axes=(1, 2), norm="ortho")
    ordered: Vectors = spectrum.reshape(len(images), -1, 3).take(_BY_FREQUENCY, axis=1)
    return ordered.reshape(len(images), -1)


class Faiss:
    def __init__(
        self, name: str, index: Any, transform: Callable[[Pixels], Vectors], settings: str = ""
    ) -> None:
        self.name, self.index, self.transform, self.settings = name, index, transform, settings
        self.threads = CORES

    def choose_threads(self, trial: Callable[[], object]) -> float:
        """Keep the number of threads that runs `trial` faster, and return its time."""
        trial()
        seconds = {}
        for self.threads in sorted({1, CORES}):
            seconds[self.threads] = timed(trial)[0]
        self.threads = min(seconds, key=seconds.__getitem__)
        return seconds[self.threads]

    def nearest(self, image: Pixels, k: int) -> Any:
        faiss.omp_set_num_threads(self.threads)
        return self.index.search(self.transform(image[None]), k)[1][0]

    def nearest_many(self, images: Pixels, k: int) -> Any:
        faiss.omp_set_num_threads(CORES)
        return self.index.search(self.transform(images), k)[1]

    def within(self, image: Pixels, epsilon: float) -> Any:
        faiss.omp_set_num_threads(self.threads)
        return self.index.range_search(self.transform(image[None]), epsilon**2)[2]


def spectra(pixels: Pixels) -> Vectors:
    vectors = np.empty((len(pixels), _DIMENSIONS), np.float32)
    for start in range(0, len(pixels), 256):
        vectors[start : start + 256] = dct(pixels[start : start + 256])
    return vectors


def panorama(vectors: Vectors, levels: int, batch: int) -> Faiss:
    index = faiss.IndexFlatL2Panorama(_DIMENSIONS, levels, batch)
    index.add(vectors)
    return Faiss("faiss Panorama", index, dct, f"({levels} levels, batches of {batch})")


def scan(pixels: Pixels, metric: str) -> Faiss:
    if metric == "l2":
        peer = Faiss("faiss `IndexFlatL2`", faiss.IndexFlatL2(_DIMENSIONS), flat)
    else:
        index = faiss.IndexFlat(_DIMENSIONS, faiss.METRIC_L1)
        peer = Faiss("faiss `IndexFlat`, `METRIC_L1`", index, flat)
    peer.index.add(flat(pixels))
    return peer


def true_distances(pixels: Pixels, queries: Pixels, metric: str) -> NDArray[np.float64]:
    """Return every query's distance to every image. All sums are of integers, and exact."""
    asked = queries.reshape(len(queries), -1)
    wide = asked.astype(np.float64) if metric == "l2" else None
    columns = []
    for start in range(0, len(pixels), step := 256 if metric == "l2" else 4):
        block = pixels[start : start + step].reshape(-1, asked.shape[1])
        if wide is None:
            gaps = (np.maximum(block, query) - np.minimum(block, query) for query in asked)
            columns.append(np.array([gap.sum(axis=1, dtype=np.uint32) for gap in gaps], float))
        else:
            rows = block.astype(np.float64)
            lengths = np.einsum("ij,ij->i", wide, wide)[:, None] + np.einsum("ij,ij->i", rows, rows)
            columns.append(np.sqrt(lengths - 2 * wide @ rows.T))
    return np.hstack(columns)
