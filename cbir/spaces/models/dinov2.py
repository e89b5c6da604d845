"""DINOv2-small (Oquab et al., 2023; Apache 2.0). An image's vector is its class token."""

import math

import numpy as np

from cbir.spaces.models.built_in import BuiltIn
from cbir.spaces.models.checkpoint import WEIGHTS, Checkpoint, Published
from cbir.spaces.models.graph import Block, Graph, Layer, Value

_BLOCKS = 12


class Dinov2(BuiltIn):
    checkpoint = Checkpoint(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        {
            WEIGHTS: Published(
                88_249_960, "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
            )
        },
    )
    fingerprint = "41734710945dc5bf16e18e1330e19101e54878a127bc88bb55316662fed58ccd"
    width, heads, gelu, patch = 384, 6, "none", 14
    grid = 16  # 15 is a tenth faster, but labels one photo in 200 fewer right
    mean, deviation = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

    def image_tower(self, graph: Graph, patches: Value) -> Value:
        positions = graph.tensor("embeddings.position_embeddings")[0]
        x = graph.float_linear(patches, graph.layer("embeddings.patch_embeddings.projection"))
        side = math.isqrt(len(positions) - 1)
        trained = np.ascontiguousarray(positions[1:].T).reshape(1, self.width, side, side)
        wanted = np.array([1, self.width, self.grid, self.grid])
        resized = graph.op("Resize", trained, "", "", wanted, mode="cubic")
        by_patch = graph.op("Transpose", graph.op("Reshape", resized, np.array([self.width, -1])))
        class_token = graph.tensor("embeddings.cls_token")[0] + positions[:1]
        x = graph.op("Concat", class_token, graph.op("Add", x, by_patch), axis=0)
        blocks = [_block(graph, f"encoder.layer.{number}") for number in range(_BLOCKS)]
        return graph.norm(graph.encoder(x, blocks, only=0), graph.layer("layernorm"))


def _block(graph: Graph, name: str) -> Block:
    def scaled(layer: str, by: str) -> Layer:
        """Each branch is multiplied before it is added, which its last layer can do for free."""
        weight, bias = graph.layer(f"{name}.{layer}")
        scale = graph.tensor(f"{name}.{by}.lambda1")
        return Layer(weight * scale[:, None], bias * scale)

    return Block(
        attention_norm=graph.layer(f"{name}.norm1"),
        query=graph.layer(f"{name}.attention.attention.query"),
        key=graph.layer(f"{name}.attention.attention.key"),
        value=graph.layer(f"{name}.attention.attention.value"),
        merge=scaled("attention.output.dense", "layer_scale1"),
        perceptron_norm=graph.layer(f"{name}.norm2"),
        widen=graph.layer(f"{name}.mlp.fc1"),
        narrow=scaled("mlp.fc2", "layer_scale2"),
    )
