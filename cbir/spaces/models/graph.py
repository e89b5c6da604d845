"""Describe a transformer in ONNX's operators, from the tensors of a safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Value = str
"""The name of a node's output."""
Tensor = NDArray[Any]
INPUT: Value = "input"

CONTRIB = "com.microsoft"
# AVX2 adds pairs of byte products in 16 bits, which weights beyond this would saturate. Newer
# processors could take 127, but every machine must make the same vectors.
_LARGEST_WEIGHT = 63
_GELU_DIP = np.array([0.2], np.float32)  # more than GELU ever falls below zero
_EPSILON = 1e-6  # of both models' layer norms


class Node(NamedTuple):
    kind: str
    inputs: list[Value]
    output: Value
    attributes: dict[str, Any]


class Layer(NamedTuple):
    """A linear layer, with a row of weights for each output, or a layer norm."""

    weight: Tensor
    bias: Tensor


@dataclass(frozen=True)
class Block:
    """Attention and then a perceptron, each behind a layer norm, and added to its input."""

    attention_norm: Layer
    query: Layer
    key: Layer
    value: Layer
    merge: Layer
    perceptron_norm: Layer
    widen: Layer
    narrow: Layer


class Graph:
    """Every value is a matrix with a row for each token: a run takes one image, or one text."""

    def __init__(self, weights: Path, *, heads: int, gelu: str, quantised: bool) -> None:
        self.weights = weights
        self.nodes: list[Node] = []
        self.constants: dict[Value, Tensor] = {}
        self._file = np.memmap(weights, np.uint8, "r")
        self._data_start = 8 + int.from_bytes(self._file[:8].tobytes(), "little")
        self._header = json.loads(self._file[8 : self._data_start].tobytes())
        self._heads, self._gelu, self._quantised = heads, gelu, quantised

    def tensor(self, name: str) -> Tensor:
        entry = self._header[name]
        start, end = (self._data_start + offset for offset in entry["data_offsets"])
        return np.asarray(self._file[start:end]).view("<f4").reshape(entry["shape"])

    def layer(self, name: str) -> Layer:
        weight = self.tensor(f"{name}.weight")
        if weight.ndim > 2:  # a convolution whose patches do not overlap is a linear layer
            weight = weight.reshape(len(weight), -1)
        return Layer(weight, self.tensor(f"{name}.bias"))

    def offset_in_file(self, tensor: Tensor) -> int | None:
        """Return where a tensor starts, if it is a stretch of the publisher's file."""
        if tensor.flags.c_contiguous and np.may_share_memory(tensor, self._file):
            return tensor.ctypes.data - self._file.ctypes.data
        return None

    def op(self, kind: str, *inputs: Value | Tensor, **attributes: Any) -> Value:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}{len(self.nodes)}"
        self.nodes.append(Node(kind, names, output, attributes))
        return output

    def norm(self, x: Value, layer: Layer) -> Value:
        return self.op("LayerNormalization", x, *layer, epsilon=_EPSILON)

    def float_linear(self, x: Value | Tensor, layer: Layer) -> Value:
        return self.op("Gemm", x, *layer, transB=1)

    def linear(self, x: Value, layer: Layer) -> Value:
        if not self._quantised:
            return self.float_linear(x, layer)
        steps = np.abs(layer.weight).max(axis=1).clip(1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(layer.weight.T / steps).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, rounded, steps, "", layer.bias, domain=CONTRIB)

    def row(self, x: Value, token: int) -> Value:
        return self.op("Gather", x, np.array([token]))

    def attend(self, queries: Value, x: Value, key: Layer, value: Layer) -> Value:
        """Spelt out, since that is a little faster than the runtime's own operator."""
        size = len(key.bias) // self._heads

        def by_head(tokens: Value) -> Value:
            split = self.op("Reshape", tokens, np.array([0, self._heads, size]))
            return self.op("Transpose", split, perm=[1, 0, 2])

        asking, keys, values = map(by_head, (queries, self.linear(x, key), self.linear(x, value)))
        scores = self.op("FusedMatMul", asking, keys, transB=1, alpha=size**-0.5, domain=CONTRIB)
        mixed = self.op("MatMul", self.op("Softmax", scores), values)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[1, 0, 2]), np.array([0, -1]))

    def perceptron(self, x: Value, norm: Layer, widen: Layer, narrow: Layer) -> Value:
        normed, (widen,) = self._norm_before(x, norm, widen)
        wide = self.op("Gelu", self.linear(normed, widen), approximate=self._gelu)
        if not self._quantised:
            return self.linear(wide, narrow)
        # One step serves all the tokens, and a few have huge values, so bring each to one size.
        sizes = self.op("Add", self.op("ReduceMax", wide, np.array([1])), _GELU_DIP)
        unbiased = narrow._replace(bias=np.zeros_like(narrow.bias))
        product = self.linear(self.op("Mul", wide, self.op("Reciprocal", sizes)), unbiased)
        return self.op("Add", self.op("Mul", product, sizes), narrow.bias)

    def encoder(self, x: Value, blocks: list[Block], only: int | None = None) -> Value:
        """If `only` one token is wanted, the last block does not work the others out."""
        for block in blocks:
            projections = block.query, block.key, block.value
            normed, (query, key, value) = self._norm_before(x, block.attention_norm, *projections)
            asking = normed
            if only is not None and block is blocks[-1]:
                x, asking = self.row(x, only), self.row(normed, only)
            mixed = self.attend(self.linear(asking, query), normed, key, value)
            x = self.op("Add", x, self.linear(mixed, block.merge))
            branch = self.perceptron(x, block.perceptron_norm, block.widen, block.narrow)
            x = self.op("Add", x, branch)
        return x

    def _norm_before(self, x: Value, norm: Layer, *layers: Layer) -> tuple[Value, list[Layer]]:
        """Return the normed tokens, and the layers as they must be to take them.

        A norm's gains are very uneven, which wastes the range of a byte. Moving the square root
        of each into the weights shares that loss between the two (as in Xiao et al., 2023).
        """
        if not self._quantised:
            return self.norm(x, norm), list(layers)
        kept = np.sqrt(np.abs(norm.weight)).clip(1e-3)
        moved = norm.weight / kept
        adjusted = [Layer(w * moved, b + (w * norm.bias).sum(axis=1)) for w, b in layers]
        return self.norm(x, Layer(kept, np.zeros_like(kept))), adjusted

    def _constant(self, tensor: Tensor) -> Value:
        name = f"constant{len(self.constants)}"
        self.constants[name] = tensor
        return name
