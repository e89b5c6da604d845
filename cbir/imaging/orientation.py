"""EXIF orientations, numbered from 1 to 8."""

from PIL import ExifTags, Image

from cbir.imaging.types import Size

UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_INVERSES = {6: 8, 8: 6}  # each of the others undoes itself


def orientation_of(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken metadata must not cost a readable picture
        return 1


def turned(size: Size, orientation: int) -> Size:
    return Size(size.height, size.width) if orientation in _SIDEWAYS else size


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(UPRIGHT[orientation]) if orientation in UPRIGHT else image


def as_stored(image: Image.Image, orientation: int) -> Image.Image:
    """Undo `upright`."""
    return upright(image, _INVERSES.get(orientation, orientation))
