"""Run a built-in model on ONNX Runtime. Each tower is prepared once, and loaded at first use."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from cbir.errors import ArgumentError
from cbir.imaging.types import Pixels
from cbir.spaces.models.built_in import BuiltIn, BuiltInWithText
from cbir.spaces.models.checkpoint import WEIGHTS
from cbir.spaces.models.graph import INPUT, Graph, Tensor
from cbir.spaces.models.precision import DRIFT, QUICK
from cbir.spaces.models.words import require_length
from cbir.spaces.recipes import FeatureRecipe, ModelRecord
from cbir.spaces.space import Extractor, Features
from cbir.util.threads import core_count, on_all_cores

_GRAPH_VERSION = 4  # raise it with any change to a graph, so that cached ones are not used
_MOST_REMEMBERED = 5000  # texts, since each relabelling asks for the same names again
_MOST_THREADS = 16  # each holds its own activations, and more would only wait for memory


class OnnxModel(Extractor):
    """In 8 bits, or else in float32, which can add to a space that transformers began."""

    def __init__(self, model: BuiltIn, precision: str) -> None:
        self.drift = DRIFT[precision]
        self._model, self._precision = model, precision
        self._quick = precision == QUICK
        self._sessions: dict[str, Any] = {}
        self._read: dict[str, Features] = {}
        self._loading = threading.Lock()

    @property
    def recipe(self) -> FeatureRecipe:
        record = ModelRecord(self._model.checkpoint.name, self._model.fingerprint, self._precision)
        return FeatureRecipe({"embedding": self._model.width}, record)

    @property
    def takes_words(self) -> bool:
        return isinstance(self._model, BuiltInWithText)

    def describe(self, images: Pixels, jobs: int | None = None) -> Features:
        """One image to a run and a thread, so that a vector does not depend on its batch."""
        session = self._session(
            f"image-{'int8' if self._quick else 'float32'}",
            lambda graph: self._model.image_tower(graph, INPUT),
            self._patches(images[0]),
            quantised=self._quick,
        )
        vectors = on_all_cores(
            lambda image: _run(session, self._patches(image)),
            list(images),
            most=jobs or _MOST_THREADS,
        )
        return np.array(vectors)

    def describe_all(self, batches: Iterable[Pixels], jobs: int | None) -> Generator[Features]:
        yield from (self.describe(images, jobs) for images in batches)

    def describe_words(self, texts: Sequence[str]) -> Features:
        """Always in float32: a search has few texts, and these weights need no time to load."""
        model = self._model
        assert isinstance(model, BuiltInWithText)
        tokens = [np.array(model.tokens(text), np.int64) for text in texts]
        for text, ids in zip(texts, tokens, strict=True):
            require_length(text, len(ids), model.most_tokens)
        session = self._session(
            "text-float32", lambda graph: model.text_tower(graph, INPUT), tokens[0], one_off=True
        )
        if len(self._read) > _MOST_REMEMBERED:
            self._read = {}
        read = self._read
        for text, ids in zip(texts, tokens, strict=True):
            if text not in read:
                read[text] = _run(session, ids)
        return np.array([read[text] for text in texts])

    def _patches(self, image: Pixels) -> Tensor:
        """Stretch the image to the grid: the publisher's own recipe would crop the edges away."""
        model, grid = self._model, self._model.grid
        size = (grid * model.patch, grid * model.patch)
        resized = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))
        cut = resized.reshape(grid, model.patch, grid, model.patch, 3).transpose(0, 2, 4, 1, 3)
        patches = np.ascontiguousarray(cut, np.float32).reshape(grid * grid, 3, -1)
        patches -= 255 * np.array(model.mean, np.float32)[:, None]
        patches /= 255 * np.array(model.deviation, np.float32)[:, None]
        return patches.reshape(grid * grid, -1)

    def _session(
        self,
        tower: str,
        describe: Callable[[Graph], object],
        example: Tensor,
        *,
        quantised: bool = False,
        one_off: bool = False,
    ) -> Any:
        model, checkpoint = self._model, self._model.checkpoint
        path = checkpoint.folder / f"{tower}-{_GRAPH_VERSION}.onnx"
        with self._loading:
            if tower in self._sessions:
                return self._sessions[tower]
            if not path.exists():
                from cbir.spaces.models.onnx_file import save

                weights = checkpoint.folder / WEIGHTS
                graph = Graph(weights, heads=model.heads, gelu=model.gelu, quantised=quantised)
                describe(graph)
                with checkpoint.lock():
                    save(graph, example, path)
                del graph  # before loading, which needs as much memory again
            self._sessions[tower] = _open(os.fspath(path), one_off)
            return self._sessions[tower]


def _open(path: str, one_off: bool) -> Any:
    """A `one_off` session is quick to open, and shares each run between the cores."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the official builds report to their maker
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that had imported it already
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised, so they need not be printed too
    options.intra_op_num_threads = core_count() if one_off else 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if one_off:
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no other base
        os.unlink(path)
        raise ArgumentError(f"cannot load {path}, so it will be made anew. Try again.") from error


def _run(session: Any, tokens: Tensor) -> Features:
    vector: Features = session.run(None, {INPUT: tokens})[0][0]
    vector /= np.linalg.norm(vector)
    return vector
