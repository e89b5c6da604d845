"""Find the photo in a screenshot, by cutting along the plain lines between its parts."""

import numpy as np

from cbir.imaging.types import Pixels

Box = tuple[int, int, int, int]
_PLAIN = 12  # grey levels that compression may add to a plain line
_MOST_STRAYS = 0.01  # of a line, for ringing and for the edges of other parts
_SMALLEST = 0.03  # a part's share of the area
_LEAST_AROUND = 0.4
_DEEPEST = 6


def largest_part(grey: Pixels) -> Box:
    """Return the left, top, right and bottom of the largest part that no plain line crosses."""
    whole = 0, 0, grey.shape[1], grey.shape[0]
    parts, found = [whole], []
    for _ in range(_DEEPEST):
        cuts = {part: _cut(grey, part) for part in parts}
        found += [part for part, pieces in cuts.items() if pieces == [part]]
        pieces = (piece for part, own in cuts.items() if own != [part] for piece in own)
        parts = [piece for piece in pieces if area(piece) >= _SMALLEST * grey.size]
    return max(found + parts, key=area, default=whole)


def is_framed(grey: Pixels, box: Box) -> bool:
    """Whether most of the image lies around `box`, and is as flat as only a screen's parts are."""
    around = np.ones(grey.shape, bool)
    around[box[1] : box[3], box[0] : box[2]] = False
    flat = (grey[:, 1:] == grey[:, :-1])[around[:, 1:]]
    return bool(around.mean() > _LEAST_AROUND and flat.mean() > 0.7)


def area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def _cut(grey: Pixels, box: Box) -> list[Box]:
    left, top, right, bottom = box
    part = grey[top:bottom, left:right]
    rows = _busy_runs(part)
    if rows != [(0, len(part))]:
        return [(left, top + start, right, top + stop) for start, stop in rows]
    return [(left + start, top, left + stop, bottom) for start, stop in _busy_runs(part.T)]


def _busy_runs(lines: Pixels) -> list[tuple[int, int]]:
    shades = np.sort(lines[:, :: max(1, lines.shape[1] // 15)], axis=1)
    usual = shades[:, shades.shape[1] // 2, None].astype(np.int16)
    busy = np.mean(np.abs(lines - usual) > _PLAIN, axis=1) > _MOST_STRAYS
    ends = np.flatnonzero(np.diff(busy, prepend=False, append=False)).tolist()
    return list(zip(ends[::2], ends[1::2], strict=True))
