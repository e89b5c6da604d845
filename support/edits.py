"""Make folders of photos with edited copies, harder than perceptual hashes can follow."""

import random
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageEnhance, ImageOps

Edit = Callable[[Image.Image, random.Random], Image.Image]


def crop(photo: Image.Image, rng: random.Random) -> Image.Image:
    left, top, right, bottom = (round(side * rng.uniform(0, 0.2)) for side in photo.size * 2)
    return photo.crop((left, top, photo.width - right, photo.height - bottom))


def border(photo: Image.Image, rng: random.Random) -> Image.Image:
    thickness = round(min(photo.size) * rng.uniform(0.02, 0.15))
    sides = rng.choice([(thickness,) * 2, (thickness,) * 2, (0, thickness), (thickness, 0)])
    colour = rng.choice(["white", "black", (*rng.randbytes(3),)])
    return ImageOps.expand(photo, (*sides, *sides), colour)  # type: ignore[arg-type]


def tilt(photo: Image.Image, rng: random.Random) -> Image.Image:
    degrees = rng.choice((-1, 1)) * rng.uniform(0.5, 3)
    corners = rng.choice(["black", "white", "cut"])
    fill = "black" if corners == "cut" else corners
    turned = photo.rotate(degrees, Image.Resampling.BICUBIC, fillcolor=fill)
    return ImageOps.crop(turned, round(0.03 * max(photo.size))) if corners == "cut" else turned


def shrink(photo: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.scale(photo, rng.uniform(0.3, 0.7))


def tone(photo: Image.Image, rng: random.Random) -> Image.Image:
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast):
        photo = enhancer(photo).enhance(rng.uniform(0.75, 1.25))
    return photo


def watermark(photo: Image.Image, rng: random.Random) -> Image.Image:
    marked = photo.copy()
    place = rng.uniform(0.2, 0.8) * photo.width, rng.choice((0.08, 0.5, 0.92)) * photo.height
    size = max(8, min(photo.size) * rng.uniform(0.04, 0.08))
    words = f"(c) {rng.randrange(1990, 2027)} proof"
    ImageDraw.Draw(marked).text(
        place, words, "white", anchor="mm", font_size=size, stroke_width=1, stroke_fill="black"
    )
    return marked


EDITS: dict[str, Edit] = {
    "crop": crop,
    "tilt": tilt,
    "watermark": watermark,
    "tone": tone,
    "grey": lambda photo, _: photo.convert("L").convert("RGB"),
    "mirror": lambda photo, _: ImageOps.mirror(photo),
    "turn": lambda photo, rng: photo.rotate(rng.choice((90, 180, 270)), expand=True),
    "border": border,
    "shrink": shrink,
    "recompress": lambda photo, _: photo,
}


def make_set(
    sources: Sequence[Path], folder: Path, copies: int, seed: int
) -> dict[tuple[str, str], str]:
    """Copy `sources` to `folder`, and edit some. Return each pair of names, and its edits.

    A quarter of the copies have one of the three hard edits alone, and the rest any two edits.
    """
    rng, truth = random.Random(seed), {}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, source in enumerate(sources):
        original = Path(shutil.copyfile(source, folder / f"{number:06}{source.suffix}"))
        if number < copies:
            chosen = (
                rng.sample(list(EDITS), 2)
                if number % 4
                else [rng.choice(["crop", "tilt", "border"])]
            )
            with Image.open(source) as opened:
                photo = ImageOps.exif_transpose(opened).convert("RGB")
            for name in (names := [name for name in EDITS if name in chosen]):
                photo = EDITS[name](photo, rng)
            copy = folder / f"{len(sources) + number:06}.jpg"
            photo.save(copy, quality=rng.randint(30, 60) if "recompress" in names else 88)
            truth[original.name, copy.name] = "+".join(names)
    return truth
