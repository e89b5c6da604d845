"""What a user of transformers would write in place of cbir. It imports nothing of cbir's.

As a program: `transformers_peer.py MODEL PRECISION VECTORS.npy WORDS` prints the ten best rows.
"""

import json
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def unit(output: Any) -> Vectors:
    vectors: Vectors = torch.nn.functional.normalize(output.pooler_output.float()).numpy()
    return vectors


class ImageTower:
    def __init__(self, name: str, precision: str) -> None:
        self._processor = transformers.AutoImageProcessor.from_pretrained(name)
        self._model = transformers.AutoModel.from_pretrained(name, dtype=precision).eval()

    def describe(self, images: NDArray[np.uint8], batch: int) -> Vectors:
        """Stretch each image to 224x224, as cbir does, so that both see all of it."""
        tower = getattr(self._model, "get_image_features", self._model)
        size, parts = {"height": 224, "width": 224}, []
        for start in range(0, len(images), batch):
            some = list(images[start : start + batch])
            inputs = self._processor(some, size=size, do_center_crop=False, return_tensors="pt")
            with torch.inference_mode():
                parts.append(unit(tower(pixel_values=inputs["pixel_values"].to(self._model.dtype))))
        return np.concatenate(parts)


def describe_words(name: str, precision: str, texts: Sequence[str], offline: bool) -> Vectors:
    tokeniser = transformers.AutoTokenizer.from_pretrained(name, local_files_only=offline)
    tower = transformers.SiglipTextModel.from_pretrained(
        name, dtype=precision, local_files_only=offline
    )
    with torch.inference_mode():
        return unit(tower(**tokeniser(list(texts), padding="max_length", return_tensors="pt")))


if __name__ == "__main__":
    model, dtype, stored, words = sys.argv[1:]
    scores = np.load(stored, mmap_mode="r") @ describe_words(model, dtype, [words], True)[0]
    best = np.argpartition(-scores, 10)[:10]
    print(json.dumps(best[np.argsort(-scores[best])].tolist()))
