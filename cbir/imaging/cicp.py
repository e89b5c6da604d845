"""Colour spaces that a file names by number (ITU-T H.273) instead of embedding a profile."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbir.imaging.types import Pixels

Chromaticity = tuple[float, float]
_Light = NDArray[np.float32]


class Gamut(NamedTuple):
    red: Chromaticity
    green: Chromaticity
    blue: Chromaticity
    white: Chromaticity = (0.3127, 0.3290)


class ColourSpace(NamedTuple):
    gamut: Gamut
    transfer: str | float
    """A plain gamma, or the name of a curve: sRGB, PQ or HLG."""

    @property
    def is_hdr(self) -> bool:
        return self.transfer in ("PQ", "HLG")


SRGB = ColourSpace(Gamut((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)), "sRGB")
ADOBE_RGB = ColourSpace(SRGB.gamut._replace(green=(0.21, 0.71)), 563 / 256)
DCI_WHITE = (0.314, 0.351)
_P3 = Gamut((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
_BT2020 = Gamut((0.708, 0.292), (0.170, 0.797), (0.131, 0.046))
# Other codes count as sRGB. They are unspecified, or the BT.601 and BT.709 of video, which
# encoders write by default over sRGB samples.
_GAMUTS = {9: _BT2020, 11: _P3._replace(white=DCI_WHITE), 12: _P3}
_TRANSFERS: dict[int, str | float] = {4: 2.2, 5: 2.8, 8: 1.0, 16: "PQ", 17: 2.6, 18: "HLG"}

_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_PAPER_WHITE_NITS, _HLG_PEAK_NITS, _PQ_PEAK_NITS = 203, 1000, 10_000  # from ITU-R BT.2408
_KNEE = 0.7  # higher keeps more tones exact, and leaves less room for the highlights


def from_codes(primaries: int, transfer: int) -> ColourSpace:
    return ColourSpace(_GAMUTS.get(primaries, SRGB.gamut), _TRANSFERS.get(transfer, "sRGB"))


def convert(pixels: Pixels, space: ColourSpace) -> Pixels:
    """Return `pixels` as sRGB. Colours outside its gamut are clipped."""
    light = _linear(np.linspace(0, 1, 256), space.transfer).astype(np.float32)[pixels]
    if space.transfer == "HLG":  # it codes the scene's light, which a display shows at gamma 1.2
        light *= (light @ _BT2020_LUMINANCE)[..., None] ** 0.2 * _HLG_PEAK_NITS / _PAPER_WHITE_NITS
    matrix = np.linalg.solve(_to_cones(SRGB.gamut), _to_cones(space.gamut))
    light = light @ matrix.T.astype(np.float32)
    if space.is_hdr:
        light = _compress_highlights(light)
    return (255 * srgb_curve(light)).round().astype(np.uint8)


def srgb_curve(light: _Light) -> _Light:
    light = light.clip(0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _linear(signal: NDArray[np.float64], transfer: str | float) -> NDArray[np.float64]:
    if not isinstance(transfer, str):
        return signal**transfer
    if transfer == "PQ":
        root = signal ** (32 / 2523)
        ratio = (root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)
        return np.asarray(ratio ** (8192 / 1305) * _PQ_PEAK_NITS / _PAPER_WHITE_NITS)
    if transfer == "HLG":
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _to_cones(gamut: Gamut) -> NDArray[np.float64]:
    """Return the matrix from linear RGB to the response of an eye adapted to the gamut's white."""
    cones = _BRADFORD @ np.array([(x, y, 1 - x - y) for x, y in gamut]).T
    primaries, white = cones[:, :3], cones[:, 3]
    return np.asarray(primaries * np.linalg.solve(primaries, white) / white[:, None])


def _compress_highlights(light: _Light) -> _Light:
    """Fit all that is above the knee into what is left below white, by Reinhard's curve."""
    level = light.max(axis=-1, keepdims=True).clip(_KNEE)
    excess = (level - _KNEE) / (1 - _KNEE)
    peak = max(1.0, float(excess.max()))
    fitted = _KNEE + (1 - _KNEE) * excess * (1 + excess / peak**2) / (1 + excess)
    return np.asarray(light * (fitted / level), np.float32)
