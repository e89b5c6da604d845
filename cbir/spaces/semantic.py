"""The `semantic` features: a pretrained vision model's embedding, scaled to length one."""

import importlib.util
import os
from typing import Any

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.imaging import Pixels

DEFAULT_MODEL = "facebook/dinov2-small"


def installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("torch", "transformers"))


class Model:
    """A model from the Hugging Face hub or a local folder. Its own code is never run."""

    def __init__(self, name: str, precision: str | None = None) -> None:
        if not installed():
            raise ArgumentError(
                "the semantic space needs its extra: pip install '.[semantic]' in the cbir checkout"
            )
        import torch

        folder = os.path.expanduser(name)
        self.name = os.path.realpath(folder) if os.path.isdir(folder) else name
        self._processor, model = _load(self.name)
        fingerprint = blake3()
        for _, tensor in sorted(model.state_dict().items()):
            fingerprint.update(tensor.contiguous().view(-1).view(torch.uint8).numpy().tobytes())
        self.fingerprint = fingerprint.hexdigest()[:32]
        self._device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self.precision = precision or ("bfloat16" if _fast_in_bfloat16() else "float32")
        self._model = model.to(self._device, getattr(torch, self.precision)).eval()

    @property
    def record(self) -> dict[str, str]:
        return {"name": self.name, "fingerprint": self.fingerprint, "precision": self.precision}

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


def _load(name: str) -> tuple[Any, Any]:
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


def _fast_in_bfloat16() -> bool:
    import torch

    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
