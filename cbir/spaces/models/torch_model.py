"""Run any model with transformers, on a GPU if there is one. This needs the `semantic` extra."""

import importlib.util
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from blake3 import blake3

from cbir.errors import ArgumentError
from cbir.imaging.types import Pixels
from cbir.spaces.models.precision import DRIFT
from cbir.spaces.models.words import require_length
from cbir.spaces.recipes import FeatureRecipe, ModelRecord
from cbir.spaces.space import Download, Extractor, Features
from cbir.util.progress import Notice

# Where a checkpoint keeps its weights, in the order in which transformers looks.
_WEIGHT_FILES = ("model.safetensors", "model-*.safetensors", "pytorch_model*.bin", "*.safetensors")


def installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("torch", "transformers"))


def has_gpu() -> bool:
    from importlib.metadata import version

    if not installed() or version("torch").endswith("+cpu"):  # importing it takes seconds
        return False
    import torch

    return bool(torch.accelerator.is_available())


class TorchModel(Extractor):
    """A model from the Hugging Face hub or a local folder. Its own code is never run."""

    def __init__(self, name: str, precision: str | None, download: Download) -> None:
        if not installed():
            raise ArgumentError(
                f"the model {name} needs an extra: pip install '.[semantic]' in the cbir checkout"
            )
        import torch

        folder = os.path.expanduser(name)
        self.name = os.path.realpath(folder) if os.path.isdir(folder) else name
        self._processor, self._tokeniser, model = _load(self.name, download)
        self.fingerprint = _fingerprint(self.name)
        self._device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self.precision = precision or ("bfloat16" if _fast_in_bfloat16() else "float32")
        self._model = model.to(self._device, getattr(torch, self.precision)).eval()
        self.drift = DRIFT[self.precision]

    @cached_property
    def recipe(self) -> FeatureRecipe:
        width = self.describe(np.zeros((1, 8, 8, 3), np.uint8)).shape[1]
        record = ModelRecord(self.name, self.fingerprint, self.precision)
        return FeatureRecipe({"embedding": width}, record)

    def describe(self, images: Pixels) -> Features:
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
            tower = getattr(self._model, "get_image_features", self._model)
            return self._unit_vectors(tower(pixel_values=inputs))

    @property
    def takes_words(self) -> bool:
        return self._tokeniser is not None

    def describe_words(self, texts: Sequence[str]) -> Features:
        import torch

        most = self._model.config.text_config.max_position_embeddings
        # SigLIP was trained on lower case and full padding, and other models ignore both.
        lowered = [text.lower() for text in texts]
        for text, ids in zip(texts, self._tokeniser(lowered)["input_ids"], strict=True):
            require_length(text, len(ids), most)
        inputs = self._tokeniser(
            lowered, padding="max_length", max_length=most, return_tensors="pt"
        )
        if self._model.config.model_type.startswith("siglip"):
            inputs.pop("attention_mask", None)  # it pools at the last token, which is padding
        with torch.inference_mode():
            return self._unit_vectors(self._model.get_text_features(**inputs.to(self._device)))

    def _unit_vectors(self, output: Any) -> Features:
        import torch

        pooled = getattr(output, "pooler_output", output)
        vectors = output.last_hidden_state[:, 0] if pooled is None else pooled
        unit = torch.nn.functional.normalize(vectors.flatten(1).float())
        features: Features = unit.cpu().numpy()
        if not np.isfinite(features).all():
            raise ArgumentError(
                f"the model {self.name} gives no finite numbers in {self.precision}"
            )
        return features


def local_folder(name: str) -> Path | None:
    """Find the model's files on this machine, if it has any."""
    from huggingface_hub import try_to_load_from_cache

    if os.path.isdir(name):
        return Path(name)
    with suppress(ValueError):  # no model on the hub can have this name
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return Path(config).parent
    return None


def _load(name: str, download: Download) -> tuple[Any, Any, Any]:
    """Load a cached model as a folder: by name, even `local_files_only` contacts the hub.

    Return its image processor, its tokeniser if it has one, and its network.
    """
    if folder := local_folder(name):
        try:
            return _from_pretrained(os.fspath(folder))
        except ArgumentError:
            if os.path.isdir(name) or not download:  # else its download may have been cut short
                raise
    if download:
        download(Notice(f"Downloading {name}"), 0, None)
    return _from_pretrained(name, show_progress=sys.stderr.isatty())


def _from_pretrained(name: str, show_progress: bool = False) -> tuple[Any, Any, Any]:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    if show_progress:
        transformers.logging.enable_progress_bar()
    else:
        transformers.logging.disable_progress_bar()
    safely: dict[str, Any] = {"trust_remote_code": False}
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, **safely)
        model, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **safely
        )
        tokeniser = None
        if hasattr(model, "get_text_features"):
            with suppress(OSError, ValueError, TypeError):  # the semantic space can do without
                tokeniser = transformers.AutoTokenizer.from_pretrained(name, **safely)
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ArgumentError(f"cannot load the model {name}: {cause}") from error
    # A classifier's checkpoint may have no pooler, and transformers then makes up a random one.
    if any(key.startswith("pooler.") for key in report["missing_keys"]):
        model.pooler = None
    return processor, tokeniser, model


def _fingerprint(name: str) -> str:
    """Hash the checkpoint's tensors, whatever their names and order.

    Those of the loaded model will not do: versions of transformers rename, split and join them.
    """
    import torch
    from transformers.modeling_utils import load_state_dict

    folder = local_folder(name)
    candidates = [list(folder.glob(pattern)) for pattern in _WEIGHT_FILES] if folder else []
    if not (files := next(filter(None, candidates), None)):
        raise ArgumentError(f"cannot find the weights of the model {name}")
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
