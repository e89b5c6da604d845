"""Do two aligned pictures differ in colour as one product in red and in blue does?

A cast over everything, a change of saturation and a conversion to grey are only edits.
"""

import numpy as np

from cbir.matching.align import Floats

_LUMA = np.array([0.299, 0.587, 0.114], "f4")
# From red, green and blue to a plane in which the angle is the hue, and the length the chroma.
_CHROMA = np.array([1, -0.5 + 0.866j, -0.5 - 0.866j], "c8")
# Chromas, in levels of 255.
_COLOURLESS, _NEUTRAL, _COLOURED = 3, 10, 25
_STRONGEST_CAST = 1.4  # a channel's gain; more would explain away a product that fills the frame
# Degrees of hue. Less tells orange from red more surely, but takes more filters for other colours.
_SAME_HUE, _SAME_HUE_IF_CLIPPED = 20, 45
# Shares of the picture. A watermark takes the colour out of a few samples, but adds no other hue.
_MOST_OF_OTHER_HUE, _MOST_DRAINED = 0.015, 0.05
_LEAST_GROUND = 0.1
_SAME_BRIGHTNESS, _OTHER_SHADE = 6, 45  # levels


def is_grey(colours: Floats) -> bool:
    """`colours` has a row of red, green and blue for each sample."""
    return bool(np.abs(colours @ _CHROMA).mean() < _COLOURLESS / 2)


def is_recoloured(first: Floats, second: Floats) -> bool:
    if np.abs(first - second).max() < _NEUTRAL:
        return False
    if _is_another_shade(first @ _LUMA, second @ _LUMA):
        return True
    middle = len(first) // 2
    gains = np.partition((second + _NEUTRAL) / (first + _NEUTRAL), middle, axis=0)[middle]
    gains = (gains / gains.prod() ** (1 / 3)).clip(1 / _STRONGEST_CAST, _STRONGEST_CAST)
    is_light_and_same = (np.abs(first - second).max(axis=1) < _SAME_BRIGHTNESS) & (
        first.min(axis=1) > 128
    )
    if has_same_ground := is_light_and_same.mean() > _LEAST_GROUND:
        gains = np.ones(3, "f4")  # a cast would have tinted that too
    a, b = (first * gains) @ _CHROMA, second @ _CHROMA
    for colours, other in ((first, second), (second, first)):
        if is_grey(other):
            return _is_product_in_grey(colours, other)
    weaker, stronger = np.minimum(abs(a), abs(b)), np.maximum(abs(a), abs(b))
    clipped = (np.maximum(first, second) > 250).any(axis=1)
    turn = np.abs(np.angle(a * b.conj(), deg=True))
    other_hue = (weaker > _COLOURED) & (turn > np.where(clipped, _SAME_HUE_IF_CLIPPED, _SAME_HUE))
    drained = (stronger > _COLOURED) & (weaker < stronger / 4) & ~clipped
    # Where all colour is gone, as in sepia, none was singled out.
    singled_out = has_same_ground or (weaker > _NEUTRAL).any()
    return bool(
        other_hue.mean() > _MOST_OF_OTHER_HUE or (singled_out and drained.mean() > _MOST_DRAINED)
    )


def _is_another_shade(first: Floats, second: Floats) -> bool:
    """Whether a thing has gone from black to grey, say, on a ground that is as it was."""
    change = np.abs(first - second)
    ground = change < _SAME_BRIGHTNESS
    return bool(0.2 < ground.mean() < 0.9 and np.median(change[~ground]) > _OTHER_SHADE)


def _is_product_in_grey(colours: Floats, grey: Floats) -> bool:
    """Whether one thing of one hue has become darker or lighter, while its ground has not."""
    chroma = colours @ _CHROMA
    thing, ground = abs(chroma) > _COLOURED, abs(chroma) < _NEUTRAL
    if thing.mean() < _MOST_DRAINED or ground.mean() < _LEAST_GROUND:
        return False
    one_hue = abs(chroma[thing].sum()) > 0.98 * abs(chroma[thing]).sum()
    change = np.abs((colours - grey) @ _LUMA)
    return bool(one_hue and np.median(change[ground]) < _SAME_BRIGHTNESS < change[thing].mean())
