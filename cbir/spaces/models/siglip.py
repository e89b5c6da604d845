"""SigLIP (Zhai et al., 2023; Apache 2.0): two towers that put images and words in one space."""

import string
from functools import cached_property
from typing import Any

import numpy as np

from cbir.spaces.models.built_in import BuiltInWithText
from cbir.spaces.models.checkpoint import WEIGHTS, Checkpoint, Published
from cbir.spaces.models.graph import Block, Graph, Layer, Value

_BLOCKS = 12
_VOCABULARY = "spiece.model"
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Siglip(BuiltInWithText):
    checkpoint = Checkpoint(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        {
            WEIGHTS: Published(
                812_672_320, "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"
            ),
            _VOCABULARY: Published(
                798_330, "1e5036bed065526c3c212dfbe288752391797c4bb1a284aa18c9a0b23fcaf8ec"
            ),
        },
    )
    fingerprint = "1ec9c357f205ea5a5b2abd1e56f5c28d5e33cfa10ce03ecdbb53e80b9dd85cf0"
    width, heads, gelu, patch = 768, 12, "tanh", 16
    grid = 14  # with fewer patches its accuracy collapses
    mean = deviation = (0.5, 0.5, 0.5)
    most_tokens = 64

    def image_tower(self, graph: Graph, patches: Value) -> Value:
        x = graph.float_linear(patches, graph.layer("vision_model.embeddings.patch_embedding"))
        x = graph.op("Add", x, graph.tensor("vision_model.embeddings.position_embedding.weight"))
        x = graph.encoder(x, _blocks(graph, "vision_model"))
        return _pooled(graph, graph.norm(x, graph.layer("vision_model.post_layernorm")))

    def text_tower(self, graph: Graph, tokens: Value) -> Value:
        x = graph.op("Gather", graph.tensor("text_model.embeddings.token_embedding.weight"), tokens)
        x = graph.op("Add", x, graph.tensor("text_model.embeddings.position_embedding.weight"))
        last = graph.encoder(x, _blocks(graph, "text_model"), only=-1)
        last = graph.norm(last, graph.layer("text_model.final_layer_norm"))
        return graph.linear(last, graph.layer("text_model.head"))

    def tokens(self, words: str) -> list[int]:
        as_in_training = " ".join(words.lower().translate(_WITHOUT_PUNCTUATION).split())
        ids: list[int] = self._tokeniser.encode(as_in_training)
        return ids + [self._tokeniser.eos_id()] * max(1, self.most_tokens - len(ids))

    @cached_property
    def _tokeniser(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        vocabulary = (self.checkpoint.folder / _VOCABULARY).read_bytes()
        return SentencePieceProcessor(model_proto=vocabulary)


def _blocks(graph: Graph, tower: str) -> list[Block]:
    return [
        Block(
            attention_norm=graph.layer(f"{name}.layer_norm1"),
            query=graph.layer(f"{name}.self_attn.q_proj"),
            key=graph.layer(f"{name}.self_attn.k_proj"),
            value=graph.layer(f"{name}.self_attn.v_proj"),
            merge=graph.layer(f"{name}.self_attn.out_proj"),
            perceptron_norm=graph.layer(f"{name}.layer_norm2"),
            widen=graph.layer(f"{name}.mlp.fc1"),
            narrow=graph.layer(f"{name}.mlp.fc2"),
        )
        for name in (f"{tower}.encoder.layers.{number}" for number in range(_BLOCKS))
    ]


def _pooled(graph: Graph, patches: Value) -> Value:
    """Let one learnt query attend to all the patches."""
    head = "vision_model.head"
    weights = np.split(graph.tensor(f"{head}.attention.in_proj_weight"), 3)
    biases = np.split(graph.tensor(f"{head}.attention.in_proj_bias"), 3)
    query, key, value = map(Layer, weights, biases, strict=True)
    probe = graph.float_linear(graph.tensor(f"{head}.probe")[0], query)
    mixed = graph.attend(probe, patches, key, value)
    x = graph.linear(mixed, graph.layer(f"{head}.attention.out_proj"))
    layers = (graph.layer(f"{head}.{name}") for name in ("layernorm", "mlp.fc1", "mlp.fc2"))
    return graph.op("Add", x, graph.perceptron(x, *layers))
