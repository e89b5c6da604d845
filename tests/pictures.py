"""Pictures, and files of pictures, that several test files use."""

import io

import numpy as np
import skimage.data
import tifffile
from PIL import ExifTags, Image

from tests.helpers import photo

SMALL_CHAINS = ["24x18,12x9,4x3", "24x18,8x6,4x3,1x1", "24x18,24x1", "24x18", "16x16,8x4,2x2"]
SCENE = photo(5, (480, 320))
SCENES = {
    name: Image.fromarray(getattr(skimage.data, name)()).resize((480, 360))
    for name in ("astronaut", "chelsea", "coffee", "rocket", "immunohistochemistry")
}
CAT = SCENES["chelsea"]


def fill(folder, **images):
    folder.mkdir(exist_ok=True)
    for name, image in images.items():
        image.save(folder / f"{name}.jpg", quality=90)
    return folder


def awkward_images(rng, count, size):
    """Smooth, flat, extreme, noisy, repeated and barely changed images: full of ties."""
    shape = (size.height, size.width, 3)
    images = [np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8)]
    while len(images) < count:
        earlier = images[rng.integers(len(images))]
        images.append(
            [
                np.asarray(photo(rng.integers(1 << 30), size)),
                np.full(shape, rng.integers(0, 18) * 15, np.uint8),
                np.broadcast_to(rng.integers(0, 256, 3, np.uint8), shape),
                rng.integers(0, 256, shape, np.uint8),
                255 * rng.integers(0, 2, (*shape[:2], 1), np.uint8).repeat(3, axis=2),
                earlier,
                earlier ^ (rng.random(shape) < 0.01),
            ][rng.integers(7)]
        )
    return np.stack(images)


def tiff(samples, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, samples, **options)
    return buffer.getvalue()


def camera(taken="2020:05:01 12:00:00", model="One", tags=None):
    exif = Image.Exif()
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = "Example", model
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base.DateTimeOriginal: taken, **(tags or {})})
    return exif
