"""Write the sample photos that recipe.csv describes: python data/make_sample.py FOLDER."""

import csv
import sys
from functools import cache
from pathlib import Path

import skimage.data
from PIL import Image, ImageEnhance, ImageOps

GAMMA = 2.2


@cache
def source(name: str) -> Image.Image:
    return Image.fromarray(getattr(skimage.data, name)()).convert("RGB")


def render(recipe: dict[str, str]) -> Image.Image:
    photo = source(recipe["source"])
    left, top, right, bottom = (float(recipe[side]) for side in ("left", "top", "right", "bottom"))
    width, height = photo.size
    photo = photo.crop((left * width, top * height, right * width, bottom * height))
    photo = ImageEnhance.Brightness(photo).enhance(2 ** (float(recipe["stops"]) / GAMMA))
    return ImageOps.mirror(photo) if recipe["mirrored"] == "yes" else photo


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with Path(__file__).with_name("recipe.csv").open(newline="") as table:
        for recipe in csv.DictReader(table):
            if not (target := folder / recipe["path"]).exists():
                render(recipe).save(target, quality=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
