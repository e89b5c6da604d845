"""How two pictures relate, and what to call the difference."""

import math
from typing import Any, NamedTuple

import numpy as np

from cbir.store.files import File

_WHOLE = [0.0, 0.0, 1.0, 1.0]


class Side(NamedTuple):
    placement: list[list[float]]
    """Where the shared part lies in this picture."""
    inside_border: list[float] | None
    """The box inside a border that the other picture lacks."""
    marked: bool
    grey: bool
    brightness: float
    contrast: float


class CopyPair(NamedTuple):
    copy: bool
    """False for shots that are merely similar."""
    disagreement: float
    touched: bool
    """Whether some small part plainly differs."""
    first: Side
    second: Side

    @classmethod
    def from_json(cls, data: list[Any]) -> "CopyPair":
        return cls(data[0], data[1], data[2], Side(*data[3]), Side(*data[4]))

    def reversed(self) -> "CopyPair":
        return self._replace(first=self.second, second=self.first)

    @property
    def geometry(self) -> "Geometry":
        """The second picture's frame, as it lies in the first."""
        return _geometry(self.first.placement, self.second.placement)

    def flaws(self) -> list[str]:
        """Name what the second picture has lost or gained, compared with the first."""
        mine, theirs = self.second, self.first
        areas = (_area(side.inside_border or _WHOLE) for side in (mine, theirs))
        return [
            name
            for name, present in (
                ("cropped", self.geometry.area * next(areas) < 0.955 * next(areas)),
                ("watermarked", mine.marked),
                ("greyscale", mine.grey and not theirs.grey),
                ("bordered", mine.inside_border),
            )
            if present
        ]

    def edits(self) -> list[str]:
        """Name the differences that could have been made in either direction."""
        geometry, brighter = self.geometry, self.second.brightness - self.first.brightness
        starker = self.second.contrast / max(self.first.contrast, 1e-6)
        return [
            name
            for name, present in (
                ("mirrored", geometry.mirrored),
                ("rotated", geometry.rotated),
                ("tilted", geometry.tilt > 0.4),
                ("brightened", brighter > 3),
                ("darkened", brighter < -3),
                ("contrast changed", abs(brighter) <= 3 and not 0.92 < starker < 1.08),
                ("retouched", self.touched and not (self.first.marked or self.second.marked)),
            )
            if present
        ]


class Geometry(NamedTuple):
    area: float
    mirrored: bool
    rotated: bool
    tilt: float


def _geometry(first: list[list[float]], second: list[list[float]]) -> Geometry:
    (a, b), (c, d) = (np.array(first)[:, :2] @ np.linalg.inv(np.array(second)[:, :2])).tolist()
    mirrored, sideways = a * d < b * c, abs(b * c) > abs(a * d)
    small, large = sorted((a * d, b * c), key=abs)
    # A tilt shears both axes in opposite senses, whatever the picture's proportions.
    tilt = math.degrees(math.atan(math.sqrt(max(0, -small / large))))
    return Geometry(abs(a * d - b * c), mirrored, sideways or (a < 0 and d < 0), tilt)


def _area(box: list[float]) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def describe(
    link: CopyPair,
    original: File | None = None,
    copy: File | None = None,
    same_pixels: bool = False,
) -> str:
    """Name what was done to the first of `link` to make the second."""
    if not link.copy:
        return "similar"
    undone = [f"not {flaw}" for flaw in link.reversed().flaws()]
    changes = [*link.flaws(), *undone, *link.edits()]
    if not (original and copy):
        return ", ".join(changes) or "the same picture"
    if not 0.93 < resolution(link, original, copy) < 1.07:
        changes.append("resized")
    if original.format != copy.format:
        changes.append("converted")
    return ", ".join(changes) or ("other metadata" if same_pixels else "recompressed")


def resolution(link: CopyPair, first: File, second: File) -> float:
    """Return how many times more pixels the second spends on the same part of the scene."""
    return second.width * second.height / (first.width * first.height * link.geometry.area)
