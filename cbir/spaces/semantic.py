"""The `semantic` features: a pretrained vision model's embedding, scaled to length one."""

import importlib.util
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.imaging.types import Pixels
from cbir.spaces.recipes import FeatureRecipe, ModelRecord
from cbir.spaces.space import Extractor, FeatureSpace

DEFAULT_MODEL = "facebook/dinov2-small"
# Where a checkpoint keeps its weights, in the order in which transformers looks.
_WEIGHT_FILES = ("model.safetensors", "model-*.safetensors", "pytorch_model*.bin", "*.safetensors")
# How far a model's unit vectors may move on other hardware or software. More would admit retrained
# weights, and less would refuse the right ones. DINOv2's typically move by 0.013 if a tenth of the
# samples are off by one, by up to 0.03 in bfloat16, and by 0.046 with 1% of noise on its weights.
_DRIFT = {"float32": 0.03, "bfloat16": 0.06}


def installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("torch", "transformers"))


class SemanticSpace(FeatureSpace):
    name = "semantic"
    default_model = DEFAULT_MODEL
    standardised = False  # a model has weighed its own features

    def can_grow(self) -> bool:
        return installed()

    def load(self, model: str | None, precision: str | None, download: bool) -> Extractor:
        return Model(model or DEFAULT_MODEL, precision, download)


SPACE = SemanticSpace()


class Model(Extractor):
    """A model from the Hugging Face hub or a local folder. Its own code is never run."""

    def __init__(self, name: str, precision: str | None = None, download: bool = True) -> None:
        if not installed():
            raise ArgumentError(
                "the semantic space needs its extra: pip install '.[semantic]' in the cbir checkout"
            )
        import torch

        folder = os.path.expanduser(name)
        self.name = os.path.realpath(folder) if os.path.isdir(folder) else name
        self._processor, model = _load(self.name, download)
        self.fingerprint = _fingerprint(self.name)
        self._device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self.precision = precision or ("bfloat16" if _fast_in_bfloat16() else "float32")
        self._model = model.to(self._device, getattr(torch, self.precision)).eval()
        self.drift = _DRIFT[self.precision]

    @cached_property
    def recipe(self) -> FeatureRecipe:
        width = self.describe(np.zeros((1, 8, 8, 3), np.uint8)).shape[1]
        record = ModelRecord(self.name, self.fingerprint, self.precision)
        return FeatureRecipe({"embedding": width}, record)

    def describe(self, images: Pixels) -> NDArray[np.float32]:
        import torch

        # Stretch to the model's size: its own recipe would crop the edges away.
        size = self._processor.crop_size or self._processor.size
        side = size.get("shortest_edge")
        inputs = self._processor(
            list(images),
            size={"shortest_edge": side}
            if side
            else {key: size[key] for key in ("height", "width")},
            do_center_crop=False,
            input_data_format="channels_last",
            return_tensors="pt",
        )["pixel_values"].to(self._device, getattr(torch, self.precision))
        with torch.inference_mode():
            output = getattr(self._model, "get_image_features", self._model)(pixel_values=inputs)
            pooled = getattr(output, "pooler_output", output)
            vectors = output.last_hidden_state[:, 0] if pooled is None else pooled
            unit = torch.nn.functional.normalize(vectors.flatten(1).float())
        features: NDArray[np.float32] = unit.cpu().numpy()
        if not np.isfinite(features).all():
            raise ArgumentError(
                f"the model {self.name} gives no finite numbers in {self.precision}"
            )
        return features


def _local_folder(name: str) -> Path | None:
    """Find the model's files on this machine, if it has any."""
    from huggingface_hub import try_to_load_from_cache

    if os.path.isdir(name):
        return Path(name)
    with suppress(ValueError):  # no model on the hub can have this name
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return Path(config).parent
    return None


def _load(name: str, download: bool) -> tuple[Any, Any]:
    """Load a cached model as a folder: by name, even `local_files_only` contacts the hub."""
    if folder := _local_folder(name):
        try:
            return _from_pretrained(os.fspath(folder))
        except ArgumentError:
            if os.path.isdir(name):  # otherwise its download may have been cut short
                raise
    if not download:
        raise ArgumentError(
            f"the vision model {name} is not on this machine. "
            "`cbir query --space semantic` with a photo that is not indexed downloads it."
        )
    return _from_pretrained(name)


def _from_pretrained(name: str) -> tuple[Any, Any]:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely: dict[str, Any] = {"trust_remote_code": False}
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, **safely)
        model, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **safely
        )
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ArgumentError(f"cannot load the vision model {name}: {cause}") from error
    # A classifier's checkpoint may have no pooler, and transformers then makes up a random one.
    if any(key.startswith("pooler.") for key in report["missing_keys"]):
        model.pooler = None
    return processor, model


def _fingerprint(name: str) -> str:
    """Hash the checkpoint's tensors, whatever their names and order.

    Those of the loaded model will not do: versions of transformers rename, split and join them.
    """
    import torch
    from transformers.modeling_utils import load_state_dict

    folder = _local_folder(name)
    candidates = [list(folder.glob(pattern)) for pattern in _WEIGHT_FILES] if folder else []
    if not (files := next(filter(None, candidates), None)):
        raise ArgumentError(f"cannot find the weights of the vision model {name}")
    digests = [
        blake3(tensor.detach().reshape(-1).view(torch.uint8).numpy().tobytes()).digest()
        for file in files
        for tensor in load_state_dict(os.fspath(file)).values()
    ]
    return blake3(b"".join(sorted(digests))).hexdigest()


def _fast_in_bfloat16() -> bool:
    import torch

    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
