"""What cbir must know of a model to run it without transformers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from cbir.spaces.models.checkpoint import Checkpoint
from cbir.spaces.models.graph import Graph, Value


class BuiltIn(ABC):
    checkpoint: ClassVar[Checkpoint]
    fingerprint: ClassVar[str]
    """As `torch_model` works it out for these weights."""
    width: ClassVar[int]
    """How long its vectors are."""
    heads: ClassVar[int]
    gelu: ClassVar[str]
    """The approximation it was trained with, by ONNX's name."""
    patch: ClassVar[int]
    """The side of a patch, in pixels."""
    grid: ClassVar[int]
    """How many patches an image has across, and down."""
    mean: ClassVar[Sequence[float]]
    deviation: ClassVar[Sequence[float]]

    @abstractmethod
    def image_tower(self, graph: Graph, patches: Value) -> Value: ...


class BuiltInWithText(BuiltIn):
    most_tokens: ClassVar[int]

    @abstractmethod
    def text_tower(self, graph: Graph, tokens: Value) -> Value: ...

    @abstractmethod
    def tokens(self, words: str) -> list[int]:
        """Return the ids of the tokens, padded to `most_tokens` if there are fewer."""
