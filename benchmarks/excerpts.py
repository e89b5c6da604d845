"""Finding the originals of crops and screenshots, which are made here from the library's photos."""

import io
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

import cbir
from benchmarks.harness import Corpus
from benchmarks.table import Row

_EACH = 50  # queries of each kind


def crop(share: float, photo: Image.Image, rng: random.Random) -> Image.Image:
    width, height = (round(side * share * rng.uniform(0.9, 1.1)) for side in photo.size)
    left, top = rng.randint(0, photo.width - width), rng.randint(0, photo.height - height)
    return ImageOps.scale(photo.crop((left, top, left + width, top + height)), rng.uniform(0.8, 2))


def screenshot(photo: Image.Image, rng: random.Random) -> Image.Image:
    """A page with a title bar, a column of links, the photo, and comments."""
    width, height = rng.choice([(800, 1700), (1600, 1000)])
    paper, ink = rng.choice([("white", "black"), ("#15171c", "white")])
    pen = ImageDraw.Draw(page := Image.new("RGB", (width, height), paper))
    pen.rectangle((0, 0, width, 90), (*rng.randbytes(3),))
    for row in range(12):
        pen.text((12, 30 + 70 * row), f"Album {row}", ink, font_size=24)
    shown = ImageOps.contain(photo, (round((width - 160) * rng.uniform(0.7, 1)), height - 330))
    page.paste(shown, (150, 110))
    for row in range(4):
        pen.text((150, 125 + shown.height + 45 * row), "Where was this taken?", ink, font_size=28)
    return page


KINDS: dict[str, Callable[[Image.Image, random.Random], Image.Image]] = {
    "Crops of 70% a side": partial(crop, 0.7),
    "Crops of 50% a side": partial(crop, 0.5),
    "Crops of 33% a side": partial(crop, 0.33),
    "Screenshots": screenshot,
}


def excerpt(path: Path, kind: str, rng: random.Random) -> bytes:
    with Image.open(path) as photo:
        made = KINDS[kind](photo.convert("RGB"), rng)
    made.save(data := io.BytesIO(), "JPEG", quality=rng.randint(60, 90))
    return data.getvalue()


def run(corpus: Corpus) -> Iterator[Row]:
    if corpus.large:
        return  # its photos are crops of each other
    rng = random.Random(0)
    with cbir.Library(corpus.db) as library:
        for kind in KINDS:
            first = []
            for path in rng.sample(corpus.photos, min(_EACH, len(corpus.photos))):
                found = library.copies_of(excerpt(path, kind, rng))
                first.append(bool(found) and found[0].path.resolve() == path)
            yield Row(f"{kind}, original first", "", first)
        # The data sets repeat some photos, so a few of those that are held out are there after all.
        absent = [path for path in corpus.queries if not library.copies_of(path)]
        matched = [
            bool(library.copies_of(excerpt(path, rng.choice([*KINDS]), rng))) for path in absent
        ]
    yield Row("Excerpts of other photos, with any match", "", matched)
