"""The `text` features: the embedding of a model that puts words in the same space as images."""

from cbir.spaces.models.model_space import ModelSpace


class TextSpace(ModelSpace):
    name = "text"
    default_model = "google/siglip-base-patch16-224"
    takes_words = True


SPACE = TextSpace()
