"""Save a graph as an ONNX file."""

import os
from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from cbir.spaces.models.graph import CONTRIB, INPUT, Graph, Tensor, Value

_OPSETS = {"": 20, CONTRIB: 1}
_IR_VERSION = 9  # the one that goes with those, so that a newer onnx writes what runtimes read


def save(graph: Graph, example: Tensor, path: Path) -> None:
    """Write the graph beside its weights, for inputs like `example`. It ends at its last node."""
    kind = helper.np_dtype_to_tensor_dtype(example.dtype)
    description = helper.make_graph(
        [helper.make_node(n.kind, n.inputs, [n.output], **n.attributes) for n in graph.nodes],
        path.stem,
        [helper.make_tensor_value_info(INPUT, kind, example.shape)],
        [helper.make_tensor_value_info(graph.nodes[-1].output, onnx.TensorProto.FLOAT, [1, None])],
    )
    opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
    model = helper.make_model(description, opset_imports=opsets, ir_version=_IR_VERSION)
    model.graph.initializer.extend(_constant(graph, name) for name in graph.constants)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as out:
        out.write(model.SerializeToString())
        out.flush()
        os.fsync(out.fileno())
    partial.replace(path)


def _constant(graph: Graph, name: Value) -> onnx.TensorProto:
    """What is in the publisher's file is referred to, and not copied."""
    tensor = graph.constants[name]
    if (offset := graph.offset_in_file(tensor)) is None:
        return numpy_helper.from_array(tensor, name)
    constant = onnx.TensorProto(name=name, dims=tensor.shape, data_type=onnx.TensorProto.FLOAT)
    constant.data_location = onnx.TensorProto.EXTERNAL
    place = {"location": graph.weights.name, "offset": offset, "length": tensor.nbytes}
    for key, value in place.items():
        constant.external_data.add(key=key, value=str(value))
    return constant
