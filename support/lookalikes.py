"""Make sets of pictures that look alike in a thumbnail, and are not copies of each other."""

import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

Maker = Callable[[Image.Image, Image.Image, random.Random], Iterator[Image.Image]]
_WORDS = ["when", "you", "find", "the", "one", "photo", "that", "was", "never", "backed", "up"]
_COLOURS = (200, 30, 30), (230, 130, 20), (30, 140, 60), (30, 60, 200), (130, 40, 160), (25, 25, 25)


def forms(scene: Image.Image, other: Image.Image, rng: random.Random) -> Iterator[Image.Image]:
    """They differ in one figure, or a few."""
    size = rng.choice((22, 30, 44))
    lines = [" ".join(rng.sample(_WORDS, 3)) for _ in range(rng.randint(5, 14))]
    for amount in rng.sample(["130.00", "180.00", "136.00", "1130.00", "730.50"], 3):
        page = Image.new("RGB", (1100, 1500), "white")
        page.paste(scene.resize((240, 160)), (800, 40))
        pen = ImageDraw.Draw(page)
        for row, line in enumerate([*lines, f"Total {amount}"]):
            pen.text((70, 260 + 80 * row), line, "black", font_size=size)
            pen.line((70, 320 + 80 * row, 1030, 320 + 80 * row), "grey", 2)
        yield page


def captions(scene: Image.Image, other: Image.Image, rng: random.Random) -> Iterator[Image.Image]:
    size = rng.randint(24, 50)
    for _ in range(3):
        pen = ImageDraw.Draw(template := scene.resize((900, 600)))
        words = " ".join(rng.sample(_WORDS, rng.randint(2, 4)))
        pen.text(
            (450, 550), words, "white", anchor="mm", font_size=size, stroke_width=2, stroke_fill=0
        )
        yield template


def tripod(scene: Image.Image, other: Image.Image, rng: random.Random) -> Iterator[Image.Image]:
    """The first has no subject. No two share their grain."""
    size = rng.randint(40, 140), rng.randint(60, 160)
    ImageDraw.Draw(shape := Image.new("L", size)).ellipse((0, 0, *size), 255)
    for number in range(3):
        frame = scene.resize((1200, 800))
        if number:
            frame.paste(other.resize(size), (rng.randint(50, 1000), rng.randint(50, 600)), shape)
        yield _with_grain(frame, rng)


def burst(scene: Image.Image, other: Image.Image, rng: random.Random) -> Iterator[Image.Image]:
    for number in range(3):
        frame = scene.resize((1200, 800))
        frame.paste(other.resize((110, 130)).rotate(10 * number), (500 + 6 * number, 300))
        frame = frame.rotate(rng.uniform(-0.5, 0.5), Image.Resampling.BICUBIC)
        left, top = rng.randint(10, 30), rng.randint(10, 30)
        yield _with_grain(frame.crop((left, top, left + 1160, top + 760)), rng)


def bracket(scene: Image.Image, other: Image.Image, rng: random.Random) -> Iterator[Image.Image]:
    light = np.asarray(scene.resize((1200, 800))) / 255
    for stops in np.array([-1, 0, 1]) * rng.choice((1, 2)):
        exposed = (light**2.2 * 2.0**stops).clip(0, 1) ** (1 / 2.2)
        yield _with_grain(Image.fromarray((255 * exposed).astype(np.uint8)), rng)


def product(scene: Image.Image, other: Image.Image, rng: random.Random) -> Iterator[Image.Image]:
    cloth = np.asarray(ImageOps.autocontrast(scene.convert("L")).resize((700, 700))) / 850 + 0.7
    corners = [(350 + r * np.cos(a), 350 + r * np.sin(a)) for a, r in _star(rng)]
    ImageDraw.Draw(shape := Image.new("L", (700, 700))).polygon(corners, 255)
    for colour in rng.sample(_COLOURS, 3):
        shot = Image.new("RGB", shape.size, "white")
        shot.paste(Image.fromarray((cloth[..., None] * colour).astype(np.uint8)), mask=shape)
        yield shot


KINDS: dict[str, Maker] = {
    each.__name__: each for each in (forms, captions, tripod, burst, bracket, product)
}


def make_set(sources: Sequence[Path], folder: Path, seed: int) -> set[frozenset[str]]:
    """Write three lookalikes for each source, and a smaller copy of one. Return those pairs."""
    rng, pairs = random.Random(seed), set()
    folder.mkdir(parents=True, exist_ok=True)
    for number, source in enumerate(sources):
        kind = list(KINDS)[number % len(KINDS)]
        with Image.open(source) as scene, Image.open(sources[number - 1]) as other:
            pictures = list(KINDS[kind](scene.convert("RGB"), other.convert("RGB"), rng))
        names = [f"{kind}-{number}-{place}.jpg" for place in range(len(pictures))]
        for name, picture in zip(names, pictures, strict=True):
            picture.save(folder / name, quality=90)
        with Image.open(folder / (name := rng.choice(names))) as picture:
            copy = f"{kind}-{number}-sent.jpg"
            ImageOps.scale(picture, rng.uniform(0.6, 0.9)).save(folder / copy, quality=75)
        pairs.add(frozenset((name, copy)))
    return pairs


def _star(rng: random.Random) -> list[tuple[float, float]]:
    return [(angle, rng.uniform(170, 320)) for angle in np.arange(14) * np.pi / 7]


def _with_grain(picture: Image.Image, rng: random.Random) -> Image.Image:
    noise = np.random.default_rng(rng.getrandbits(32))
    grain = noise.normal(0, rng.uniform(2, 3), (picture.height, picture.width, 3))
    return Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8))
