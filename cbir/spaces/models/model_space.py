"""A space whose vectors come from a pretrained model, and the choice of what runs that."""

from functools import cache
from typing import TYPE_CHECKING, ClassVar

from cbir.errors import ArgumentError
from cbir.spaces.models import torch_model
from cbir.spaces.models.precision import QUICK
from cbir.spaces.recipes import ModelRecord
from cbir.spaces.space import Download, Extractor, FeatureSpace
from cbir.util.progress import silent

if TYPE_CHECKING:
    from cbir.spaces.models.built_in import BuiltIn


class ModelSpace(FeatureSpace):
    default_model: ClassVar[str]
    standardised = False  # a model has weighed its own features

    def bytes_to_download(self, recorded: ModelRecord | None) -> int | None:
        name = recorded.name if recorded else self.default_model
        if name in _built_in():
            return _built_in()[name].checkpoint.bytes_to_download()
        return 0 if torch_model.installed() and torch_model.local_folder(name) else None

    def load(self, model: str | None, precision: str | None, download: Download) -> Extractor:
        name = model or self.default_model
        extractor: Extractor
        built_in = _built_in().get(name)
        if built_in and (precision == QUICK or not torch_model.has_gpu()):
            from cbir.spaces.models.onnx_model import OnnxModel

            if not download and built_in.checkpoint.bytes_to_download():
                raise self._not_here(name)
            built_in.checkpoint.fetch(download or silent)
            extractor = OnnxModel(built_in, precision or QUICK)
        elif not download and torch_model.installed() and not torch_model.local_folder(name):
            raise self._not_here(name)
        else:
            extractor = torch_model.TorchModel(name, precision, download)
        if self.takes_words and not extractor.takes_words:
            raise ArgumentError(f"the model {name} takes no words, as the {self.name} space must")
        return extractor

    def _not_here(self, name: str) -> ArgumentError:
        return ArgumentError(
            f"the model {name} is not on this machine. "
            f"`cbir index --space {self.name}` downloads it."
        )


@cache
def _built_in() -> dict[str, BuiltIn]:
    from cbir.spaces.models.dinov2 import Dinov2
    from cbir.spaces.models.siglip import Siglip

    return {model.checkpoint.name: model for model in (Dinov2(), Siglip())}
