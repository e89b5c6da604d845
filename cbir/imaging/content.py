"""Hash everything that a file shows, and nothing that merely describes it.

A lossless picture is hashed by its decoded samples, so that compressing it again changes
nothing. Lossy pictures, and all frames after the first, are hashed as they are coded: that
needs no decoding, and does not depend on the decoder's version.

Libraries store these hashes, so after any change to what goes into one, files would no longer
match their records.
"""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from cbir.imaging import heif, jpeg, jxl, raw
from cbir.imaging.chunks import Chunk, gif_chunks, png_chunks, read_at, webp_chunks, whole_file
from cbir.imaging.formats import open_image
from cbir.imaging.orientation import as_stored
from cbir.imaging.samples import BAND_PIXELS, bands

_ASSOCIATED_ALPHA = 1  # a value of TIFF's ExtraSamples
_PNG_GREY = 0  # a colour type
_CACHED_PIXELS = 1 << 17  # few enough to stay in the cache, and enough to hide the calls
_PLAIN_MODES = {"1": "L", "LA": "L", "P": "RGB", "PA": "RGB", "RGBA": "RGB"}
_PNG_ANIMATION = (b"PLTE", b"tRNS", b"acTL", b"fcTL", b"fdAT")
_WEBP_CODED = (b"VP8 ", b"ALPH", b"ANIM", b"ANMF")
# Pillow keeps the high byte of 16-bit colour. Read as these layouts, it keeps the low byte.
_LOW_BYTES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L", "LA;16B": "RGBA"}


class ContentHash:
    """Hashes a file's first picture while it is being decoded, and the rest in `finish`."""

    def __init__(self) -> None:
        self._hasher = blake3()
        self._has_first_picture = False

    def add_samples(self, samples: NDArray[Any]) -> None:
        """Take the first picture from a decoder that has more of it than Pillow can hold."""
        self._add_bands([samples])
        self._has_first_picture = True

    def add_image(self, image: Image.Image, kind: str, stream: IO[bytes], turn: int) -> None:
        """Take the first picture from Pillow, if its format is hashed as decoded.

        `turn` is the EXIF orientation that Pillow applied while loading it.
        """
        if not self._has_first_picture and _is_hashed_as_decoded(image, kind, stream):
            self._add_pixels(as_stored(image, turn))
            self._has_first_picture = True

    def finish(self, kind: str, stream: IO[bytes]) -> bytes:
        """Hash whatever of the file has not been taken yet, and return the digest."""
        try:
            self._add_rest(kind, stream)
        except Exception:  # damage past the first picture: the file can only equal itself
            self._add_parts(whole_file(stream).blocks(stream))
        return self._hasher.digest()

    def _add_rest(self, kind: str, stream: IO[bytes]) -> None:
        match kind:
            case "JPEG":
                self._add_parts(jpeg.coded_parts(read_at(stream, 0)))
            case "AVIF" | "HEIF":
                self._add_parts(heif.coded_parts(stream))
            case "WEBP":
                self._add_chunks(stream, _coded_webp(stream))
            case "GIF":
                chunks = [chunk for chunk in gif_chunks(stream) if chunk.name != b"other"]
                if sum(chunk.name == b"frame" for chunk in chunks) > 1:
                    self._add_chunks(stream, chunks)
            case "PNG":
                self._add_rest_of_png(stream)
            case "TIFF":
                self._add_rest_of_tiff(stream)
            case "JXL":
                for block in jxl.beyond_first_picture(stream):
                    self._hasher.update(block)  # a container may cut the codestream anywhere
            case "RAW" if not self._has_first_picture:
                self._add_parts(raw.coded_parts(stream))

    def _add_rest_of_png(self, stream: IO[bytes]) -> None:
        chunks = [chunk for chunk in png_chunks(stream) if chunk.name in _PNG_ANIMATION]
        if any(chunk.name == b"fdAT" for chunk in chunks):
            self._add_chunks(stream, chunks)
        depth, colour_type = read_at(stream, 24, 2)
        if depth < 16:
            return
        self._add_chunks(stream, [chunk for chunk in chunks if chunk.name == b"tRNS"])
        if colour_type != _PNG_GREY:  # of which Pillow keeps all 16 bits
            stream.seek(0)
            image, _ = open_image(stream, "")
            assert isinstance(image, ImageFile.ImageFile)
            image.tile = [tile._replace(args=_LOW_BYTES[str(tile.args)]) for tile in image.tile]
            self._add_pixels(image)

    def _add_rest_of_tiff(self, stream: IO[bytes]) -> None:
        from cbir.imaging import tiff

        with tiff.first_page(stream) as page:
            if not self._has_first_picture:
                self._add_parts([tiff.interpretation(page)])
                self._add_bands(tiff.sample_bands(stream, page))
            self._add_parts(tiff.later_pages(stream, page))

    def _add_pixels(self, image: Image.Image) -> None:
        """Hash what the pixels show, whether or not they use a palette or an idle alpha."""
        if image.mode.startswith(("I", "F")):
            self._add_bands(np.asarray(band) for band in bands(image, _CACHED_PIXELS))
            return
        mode = _PLAIN_MODES.get(image.mode, image.mode)
        colours, alpha, opaque = blake3(), blake3(), True
        for band in bands(image, _CACHED_PIXELS):
            if image.has_transparency_data:
                band = _converted(band, f"{mode}A")
                coverage = band.getchannel("A").tobytes()
                alpha.update(coverage)
                opaque = opaque and coverage == b"\xff" * len(coverage)
            colours.update(_converted(band, mode).tobytes())
        header = f"{mode} {image.width} {image.height}".encode()
        self._add_parts([header, colours.digest(), b"" if opaque else alpha.digest()])

    def _add_bands(self, arrays: Iterable[NDArray[Any]]) -> None:
        """Hash the rows of `arrays`, whatever their byte order and wherever they are cut."""
        samples, layout = blake3(), ""
        for array in arrays:
            dtype, rows = array.dtype.newbyteorder("<"), max(1, BAND_PIXELS // array.shape[1])
            layout = f"{dtype.str} {array.shape[1:]}"
            for top in range(0, len(array), rows):
                band = np.ascontiguousarray(array[top : top + rows], dtype)
                samples.update(band.data.cast("B"))
        self._add_parts([layout.encode(), samples.digest()])

    def _add_chunks(self, stream: IO[bytes], chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            self._add_parts([chunk.name])
            self._add_parts(chunk.blocks(stream))

    def _add_parts(self, parts: Iterable[bytes | memoryview]) -> None:
        for part in parts:
            self._hasher.update(len(part).to_bytes(8))
            self._hasher.update(part)


def _converted(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)


def _is_hashed_as_decoded(image: Image.Image, kind: str, stream: IO[bytes]) -> bool:
    if kind == "WEBP":
        return not any(chunk.name in _WEBP_CODED for chunk in webp_chunks(stream))
    if kind == "TIFF":
        return _holds_whole_page(image)
    return kind in ("PNG", "GIF", "BMP")


def _holds_whole_page(image: Image.Image) -> bool:
    """Say whether Pillow has kept every bit of every channel of a TIFF page."""
    tags = getattr(image, "tag_v2", None)
    if tags is None:
        return False
    extras = tags.get(ExifTags.Base.ExtraSamples, ())
    channels = tags.get(ExifTags.Base.SamplesPerPixel, 1)
    bits = max(tags.get(ExifTags.Base.BitsPerSample, (1,)))
    all_channels = channels <= len(image.getbands()) and _ASSOCIATED_ALPHA not in extras
    return all_channels and (bits <= 8 or channels == 1)


def _coded_webp(stream: IO[bytes]) -> Iterator[Chunk]:
    chunks = list(webp_chunks(stream))
    if any(chunk.name == b"ANIM" for chunk in chunks):
        yield Chunk(b"canvas", chunks[0].start + 4, chunks[0].end)  # its size, without the flags
    yield from (chunk for chunk in chunks if chunk.name in _WEBP_CODED)
