"""The peers of indexing, each a whole process: python -m benchmarks.decoders NAME CORES FOLDER."""

import sys
from multiprocessing import Pool
from pathlib import Path

from PIL import Image


def phash(path: Path) -> None:
    import imagehash

    with Image.open(path) as image:
        imagehash.phash(image)


def bare(path: Path) -> None:
    with Image.open(path) as image:
        image.draft("RGB", (240, 180))
        image.convert("RGB").resize((240, 180), Image.Resampling.BILINEAR)


if __name__ == "__main__":
    with Pool(int(sys.argv[2])) as pool:
        pool.map(
            {"phash": phash, "bare": bare}[sys.argv[1]], sorted(Path(sys.argv[3]).rglob("*.*"))
        )
