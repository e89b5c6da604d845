"""Name the differences between two files whose pictures are a copy pair."""

from cbir.matching.copy_pair import CopyPair
from cbir.store.files import File

# A narrower range notices a slighter resizing, but also takes the error of alignment for one.
_SAME_RESOLUTION = (0.93, 1.07)


def describe(pair: CopyPair, original: File, copy: File, same_pixels: bool = False) -> str:
    """Say what was done to `original`, the first of `pair`, to make `copy`."""
    if not pair.copy:
        return pair.describe()
    changes = pair.changes()
    if is_resized(pair, original, copy):
        changes.append("resized")
    if original.format != copy.format:
        changes.append("converted")
    if changes:
        return ", ".join(changes)
    return "other metadata" if same_pixels else "recompressed"


def resolution(pair: CopyPair, first: File, second: File) -> float:
    """Return how many times more pixels the second spends on the same part of the scene."""
    return second.width * second.height / (first.width * first.height * pair.geometry.area)


def is_resized(pair: CopyPair, first: File, second: File) -> bool:
    low, high = _SAME_RESOLUTION
    return not low < resolution(pair, first, second) < high
