"""A large synthetic corpus, made from real photos by crops, flips and colour changes."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.harness import CORES, Corpus, image_files, require


def enlarged(folder: Path, work: Path, seed: int, count: int) -> Corpus:
    """Return a corpus of `count` photos, made from all of the subfolders but the last.

    That one has the queries, so none has a relative in the library to make its radius small.
    """
    *collections, foreign = sorted(path for path in folder.resolve().iterdir() if path.is_dir())
    asked = Corpus.split(foreign, work, seed)
    sources = [photo for collection in collections for photo in image_files(collection)]
    require(sources, f"a large library needs two collections of photos, as subfolders of {folder}")
    work = asked.work.with_name(f"{asked.work.name}-{count}")

    def variant(number: int) -> Path:
        source, rng = sources[number % len(sources)], random.Random(number)
        target = work / "made" / source.parent.name / f"{number:07}.jpg"
        if not target.exists():
            with Image.open(source) as opened:
                photo = opened.convert("RGB")
            width, height = (round(side * rng.uniform(0.5, 1)) for side in photo.size)
            left, top = rng.randint(0, photo.width - width), rng.randint(0, photo.height - height)
            photo = photo.crop((left, top, left + width, top + height))
            gains = [rng.uniform(0.75, 1.25) for _ in "RGB"]
            photo = photo.convert("RGB", (gains[0], 0, 0, 0, 0, gains[1], 0, 0, 0, 0, gains[2], 0))
            target.parent.mkdir(parents=True, exist_ok=True)
            (ImageOps.mirror(photo) if rng.random() < 0.5 else photo).save(target, quality=88)
        return target

    with ThreadPoolExecutor(CORES) as pool:
        return replace(asked, photos=list(pool.map(variant, range(count))), work=work)
