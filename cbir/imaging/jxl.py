"""Open JPEG XL files, for which Pillow has no decoder."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from cbir.imaging import cicp, jxl_header
from cbir.imaging.chunks import Chunk, boxes, read_at, whole_file
from cbir.imaging.limits import check_size
from cbir.imaging.samples import strips, to_bytes, unpremultiply
from cbir.imaging.types import SampleObserver

_BARE_SIGNATURE = b"\xff\x0a"
_HEADER_BYTES = 1 << 16  # how much of the codestream is read for its header, which is far shorter


def open_jxl(stream: IO[bytes], observe: SampleObserver | None) -> Image.Image:
    import imagecodecs

    header = _header(stream)
    check_size(*header.size)
    if jxl_header.BLACK in header.extra_channels:
        raise ValueError("the JXL has a colour model that cannot be read")
    data = read_at(stream, 0)
    try:
        samples = _visible(imagecodecs.jpegxl_decode(data, 0, keeporientation=True), header)
    except imagecodecs.JpegxlError as error:
        raise ValueError("the JXL file is damaged or cut short") from error
    if observe:
        observe(samples)
    colour = header.colour or imagecodecs.jpegxl_info(data)["iccprofile"]
    if isinstance(colour, cicp.ColourSpace) and colour.transfer == 1.0:
        pixels, colour = _from_linear(samples, header), colour._replace(transfer="sRGB")
    else:
        pixels = to_bytes(samples, header.bits, white=1.0 if samples.dtype.kind == "f" else None)
        if header.premultiplied:
            unpremultiply(pixels)
    image = Image.fromarray(pixels)
    image.info["colour"] = colour
    image.getexif()[ExifTags.Base.Orientation] = header.orientation
    return image


def _visible(samples: NDArray[Any], header: jxl_header.Header) -> NDArray[Any]:
    """Keep the colours and the first alpha: a depth map or a mask would pass for transparency."""
    extra = header.extra_channels
    if extra in ([], [jxl_header.ALPHA]):
        return samples
    colours = samples.shape[2] - len(extra)
    alpha = [colours + extra.index(jxl_header.ALPHA)] if jxl_header.ALPHA in extra else []
    kept = samples.take([*range(colours), *alpha], axis=2)
    return kept[..., 0] if kept.shape[2] == 1 else kept


def _from_linear(samples: NDArray[Any], header: jxl_header.Header) -> NDArray[np.uint8]:
    """Apply the sRGB curve before rounding, since linear bytes are too coarse for shadows."""
    samples = np.atleast_3d(samples)
    white = 1 if samples.dtype.kind == "f" else 2**header.bits - 1
    colours = 3 if samples.shape[2] >= 3 else 1
    pixels = np.empty(samples.shape, np.uint8)
    for rows in strips(samples):
        light = np.nan_to_num(samples[rows] / np.float32(white)).clip(0, 1)
        if header.premultiplied:
            light[..., :colours] /= light[..., colours:].clip(1e-6)
        light[..., :colours] = cicp.srgb_curve(light[..., :colours])
        pixels[rows] = (255 * light).round()
    return pixels[..., 0] if samples.shape[2] == 1 else pixels


def _codestream(stream: IO[bytes]) -> Iterator[Chunk]:
    if read_at(stream, 0, 2) == _BARE_SIGNATURE:
        yield whole_file(stream)
        return
    for box in boxes(stream, whole_file(stream)):
        if box.name == b"jxlc":
            yield box
        elif box.name == b"jxlp":  # a part, which starts with its number
            yield box._replace(start=box.start + 4)


def _header(stream: IO[bytes]) -> jxl_header.Header:
    start = b""
    for part in _codestream(stream):
        start += read_at(stream, part.start, max(0, min(_HEADER_BYTES, part.end - part.start)))
        if len(start) >= _HEADER_BYTES:
            break
    return jxl_header.parse(start)


def beyond_first_picture(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the codestream if it has more frames or channels than `open_jxl` shows."""
    header = _header(stream)
    if header.animated or header.extra_channels not in ([], [jxl_header.ALPHA]):
        for part in _codestream(stream):
            yield from part.blocks(stream)
