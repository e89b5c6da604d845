"""How two pictures relate, and what to call the difference."""

import math
from typing import Any, NamedTuple

_WHOLE = [0.0, 0.0, 1.0, 1.0]

# When a difference gets a name. A tighter limit names slighter edits, but also mistakes the
# error of alignment and compression for an edit.
_LEAST_UNCROPPED_AREA = 0.955  # as a share of the other picture's
_MOST_UNTILTED_DEGREES = 0.4
_SAME_BRIGHTNESS = 3  # grey levels, either way
_SAME_CONTRAST = (0.92, 1.08)  # the ratio of the standard deviations


class Side(NamedTuple):
    """One picture of a copy pair."""

    placement: list[list[float]]
    """Where the shared part lies in this picture."""
    inside_border: list[float] | None
    """The box inside a border that the other picture lacks."""
    marked: bool
    """Whether it has a watermark that the other picture lacks."""
    grey: bool
    brightness: float
    contrast: float
    coarser: bool = False
    """Whether it holds less detail than the other, though it has as many pixels or more."""
    derived: bool = False
    """Whether it shows signs of having been made from the other."""


class CopyPair(NamedTuple):
    """Two pictures that were aligned, and found to show the same scene."""

    copy: bool
    """False for shots that are merely similar."""
    disagreement: float
    """From 0 if they have the same edges, to 1 if their edges are unrelated."""
    touched: bool
    """Whether some small part plainly differs."""
    first: Side
    second: Side
    confirmed: bool = False
    """Whether the originals were compared too, and not just the stored images."""

    @classmethod
    def from_json(cls, data: list[Any]) -> CopyPair:
        return cls(data[0], data[1], data[2], Side(*data[3]), Side(*data[4]), data[5])

    def reversed(self) -> CopyPair:
        return self._replace(first=self.second, second=self.first)

    @property
    def geometry(self) -> Geometry:
        """The second picture's frame, as it lies in the first."""
        return _geometry(self.first.placement, self.second.placement)

    def flaws(self) -> list[str]:
        """Name what the second picture has lost or gained, compared with the first."""
        first, second = self.first, self.second
        first_area = _area(first.inside_border or _WHOLE)
        second_area = self.geometry.area * _area(second.inside_border or _WHOLE)
        flaws = {
            "cropped": second_area < _LEAST_UNCROPPED_AREA * first_area,
            "watermarked": second.marked,
            "greyscale": second.grey and not first.grey,
            "bordered": second.inside_border is not None,
        }
        return [name for name, present in flaws.items() if present]

    def edits(self) -> list[str]:
        """Name the differences that could have been made in either direction."""
        geometry = self.geometry
        brighter = self.second.brightness - self.first.brightness
        contrast_ratio = self.second.contrast / max(self.first.contrast, 1e-6)
        same_contrast = _SAME_CONTRAST[0] < contrast_ratio < _SAME_CONTRAST[1]
        edits = {
            "mirrored": geometry.mirrored,
            "rotated": geometry.rotated,
            "tilted": geometry.tilt > _MOST_UNTILTED_DEGREES,
            "brightened": brighter > _SAME_BRIGHTNESS,
            "darkened": brighter < -_SAME_BRIGHTNESS,
            "contrast changed": abs(brighter) <= _SAME_BRIGHTNESS and not same_contrast,
            "retouched": self.touched and not (self.first.marked or self.second.marked),
        }
        return [name for name, present in edits.items() if present]

    def changes(self) -> list[str]:
        """Name every visible difference from the first picture to the second."""
        undone = [f"not {flaw}" for flaw in self.reversed().flaws()]
        return [*self.flaws(), *undone, *self.edits()]

    def describe(self) -> str:
        """Say what was done to the first picture to make the second."""
        if not self.copy:
            return "similar"
        return ", ".join(self.changes()) or "the same picture"


class Geometry(NamedTuple):
    area: float
    """The area of the second picture's frame, if the first's is 1."""
    mirrored: bool
    rotated: bool
    tilt: float
    """In degrees, either way."""


def _geometry(first: list[list[float]], second: list[list[float]]) -> Geometry:
    (p, q, _), (r, s, _) = second
    determinant = p * s - q * r
    (a, b), (c, d) = (
        ((x * s - y * r) / determinant, (y * p - x * q) / determinant) for x, y, _ in first
    )
    mirrored = a * d < b * c
    sideways = abs(b * c) > abs(a * d)
    upside_down = a < 0 and d < 0
    small, large = sorted((a * d, b * c), key=abs)
    # A tilt shears both axes in opposite senses, whatever the picture's proportions.
    tilt = math.degrees(math.atan(math.sqrt(max(0, -small / large))))
    return Geometry(abs(a * d - b * c), mirrored, sideways or upside_down, tilt)


def _area(box: list[float]) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
