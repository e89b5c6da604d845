"""Parse the image header of a JPEG XL codestream (ISO/IEC 18181-1).

imagecodecs needs the whole file to describe it, and says nothing of premultiplied alpha or custom
primaries.
"""

from dataclasses import dataclass, field
from fractions import Fraction

from cbir.imaging import cicp
from cbir.imaging.types import Size

ALPHA, BLACK = 0, 4  # kinds of extra channel
_SPOT_COLOUR, _FILTER_ARRAY = 2, 5
_GREY, _XYB = 1, 2
_CUSTOM, _P3, _DISPLAY_P3 = 2, 11, 12
_WHITES = {10: (1 / 3, 1 / 3), 11: cicp.DCI_WHITE}
_RATIOS = [Fraction(ratio) for ratio in ("1", "6/5", "4/3", "3/2", "16/9", "5/4", "2")]

# A number is coded in one of four ways, each an (offset, count of bits to add to it).
_Codings = tuple[tuple[int, int], ...]
_SIDE = ((1, 9), (1, 13), (1, 18), (1, 30))
_PREVIEW_SIDE = ((1, 6), (65, 8), (321, 10), (1345, 12))
_PREVIEW_EIGHTHS = ((16, 0), (32, 0), (1, 5), (33, 9))
_TICKS = ((100, 0), (1000, 0), (1, 10), (1, 30))
_TICK_SECONDS = ((1, 0), (1001, 0), (1, 8), (1, 10))
_LOOPS = ((0, 0), (0, 3), (0, 16), (0, 32))
_INTEGER_BITS = ((8, 0), (10, 0), (12, 0), (1, 6))
_FLOAT_BITS = ((32, 0), (16, 0), (24, 0), (1, 6))
_CHANNEL_COUNT = ((0, 0), (1, 0), (2, 4), (1, 12))
_CHANNEL_SHIFT = ((0, 0), (3, 0), (4, 0), (1, 3))
_NAME_LENGTH = ((0, 0), (0, 4), (16, 5), (48, 10))
_FILTER_CHANNEL = ((1, 0), (0, 2), (3, 4), (19, 8))
_ENUM = ((0, 0), (1, 0), (2, 4), (18, 6))
_COORDINATE = ((0, 19), (1 << 19, 19), (1 << 20, 20), (1 << 21, 21))


@dataclass
class Header:
    size: Size
    orientation: int = 1
    animated: bool = False
    bits: int = 8
    extra_channels: list[int] = field(default_factory=list)
    premultiplied: bool = False
    colour: cicp.ColourSpace | None = cicp.SRGB
    """None if the file has an ICC profile instead."""


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, 0

    def take(self, count: int = 1) -> int:
        start, shift = divmod(self._position, 8)
        self._position += count
        if self._position > 8 * len(self._data):
            raise ValueError("the JXL header is damaged or cut short")
        window = self._data[start : start + count // 8 + 2]
        return (int.from_bytes(window, "little") >> shift) % (1 << count)

    def number(self, codings: _Codings) -> int:
        offset, count = codings[self.take(2)]
        return offset + self.take(count)


def parse(codestream: bytes) -> Header:
    bits = _Bits(codestream[2:])
    header = Header(_size(bits))
    if bits.take():  # everything else has its default
        return header
    if bits.take():  # there are extra fields
        _read_presentation(bits, header)
    header.bits = _depth(bits)
    bits.take()  # whether 16-bit buffers suffice
    for _ in range(bits.number(_CHANNEL_COUNT)):
        _read_extra_channel(bits, header)
    bits.take()  # whether it is coded in XYB
    header.colour = _colour(bits)
    return header


def _size(bits: _Bits) -> Size:
    in_eighths = bits.take()

    def side() -> int:
        return 8 * (bits.take(5) + 1) if in_eighths else bits.number(_SIDE)

    height = side()
    ratio = bits.take(3)  # 0 if the width is given itself
    width = int(height * _RATIOS[ratio - 1]) if ratio else side()
    return Size(width, height)


def _read_presentation(bits: _Bits, header: Header) -> None:
    header.orientation = bits.take(3) + 1
    if bits.take():  # a suggested size for display
        _size(bits)
    if bits.take():  # the size of a preview
        codings = _PREVIEW_EIGHTHS if bits.take() else _PREVIEW_SIDE
        bits.number(codings)
        if not bits.take(3):
            bits.number(codings)
    header.animated = bool(bits.take())
    if header.animated:
        for codings in (_TICKS, _TICK_SECONDS, _LOOPS):
            bits.number(codings)
        bits.take()  # whether frames have time codes


def _depth(bits: _Bits) -> int:
    is_float = bits.take()
    if not is_float:
        return bits.number(_INTEGER_BITS)
    depth, _exponent_bits = bits.number(_FLOAT_BITS), bits.take(4)
    return depth


def _read_extra_channel(bits: _Bits, header: Header) -> None:
    if bits.take():  # plain 8-bit alpha
        header.extra_channels.append(ALPHA)
        return
    kind = bits.number(_ENUM)
    _depth(bits)
    bits.number(_CHANNEL_SHIFT)
    bits.take(8 * bits.number(_NAME_LENGTH))
    if kind == ALPHA:
        premultiplied = bool(bits.take())
        if ALPHA not in header.extra_channels:
            header.premultiplied = premultiplied
    elif kind == _SPOT_COLOUR:
        bits.take(4 * 16)
    elif kind == _FILTER_ARRAY:
        bits.number(_FILTER_CHANNEL)
    header.extra_channels.append(kind)


def _colour(bits: _Bits) -> cicp.ColourSpace | None:
    if bits.take():  # the default
        return cicp.SRGB
    has_profile, model = bits.take(), bits.number(_ENUM)
    if has_profile or model == _XYB:
        return None
    code = bits.number(_ENUM)
    white = _chromaticity(bits) if code == _CUSTOM else _WHITES.get(code, cicp.SRGB.gamut.white)
    gamut = cicp.SRGB.gamut if model == _GREY else _primaries(bits)._replace(white=white)
    if bits.take():  # a plain gamma
        return cicp.ColourSpace(gamut, 1e7 / bits.take(24))
    return cicp.from_codes(1, bits.number(_ENUM))._replace(gamut=gamut)


def _primaries(bits: _Bits) -> cicp.Gamut:
    code = bits.number(_ENUM)
    if code == _CUSTOM:
        return cicp.Gamut(_chromaticity(bits), _chromaticity(bits), _chromaticity(bits))
    return cicp.from_codes(_DISPLAY_P3 if code == _P3 else code, 1).gamut


def _chromaticity(bits: _Bits) -> cicp.Chromaticity:
    def coordinate() -> float:
        half, negative = divmod(bits.number(_COORDINATE), 2)
        return (-half - 1 if negative else half) / 1e6

    return coordinate(), coordinate()
