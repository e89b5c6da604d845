"""The `semantic` features: a vision model's embedding, which is the best to search by example."""

from cbir.spaces.models.model_space import ModelSpace


class SemanticSpace(ModelSpace):
    name = "semantic"
    default_model = "facebook/dinov2-small"


SPACE = SemanticSpace()
