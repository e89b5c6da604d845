"""Tell image files by their names and first bytes. Walking a folder needs this, and no decoder."""

import importlib.util
import re
from functools import cache

HEADER_BYTES = 64
PREVIEWED = ("HEIF", "RAW")
"""The formats that are so slow to decode that their previews are read instead."""
RAW_HINT = "install the raw extra: pip install '.[raw]' in the cbir checkout"

# Most RAW formats start like any TIFF, so a walk knows them by name.
RAW_SUFFIXES = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc",
    ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2",
    ".srf", ".srw", ".x3f",
})  # fmt: skip
IMAGE_SUFFIXES = frozenset({
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".jxl",
    ".mpo", ".png", ".tif", ".tiff", ".webp",
})  # fmt: skip
# Raster images that we have no decoder for. A walk counts them, so that none vanishes unnoticed.
UNREAD_SUFFIXES = frozenset({
    ".afphoto", ".bpg", ".cin", ".cur", ".dcm", ".dds", ".djvu", ".dpx", ".exr", ".fits",
    ".flif", ".fts", ".hdp", ".hdr", ".icns", ".ico", ".iff", ".j2c", ".j2k", ".jb2", ".jls",
    ".jng", ".jp2", ".jpc", ".jpf", ".jph", ".jpm", ".jpx", ".jxr", ".kra", ".ktx", ".ktx2",
    ".mng", ".ora", ".pam", ".pbm", ".pcd", ".pct", ".pcx", ".pdn", ".pfm", ".pgm", ".pict",
    ".pnm", ".ppm", ".psb", ".psd", ".pspimage", ".qoi", ".ras", ".sgi", ".tga", ".wbmp", ".wdp",
    ".xbm", ".xcf", ".xpm", ".xwd",
})  # fmt: skip

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WEBP": rb"RIFF.{4}WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "JXL": rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
    "RAW": rb"II\*\0.{4}CR\x02|.{4}ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|IIU\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb".{4}ftyp(?:avi[fs]|m[is]f1(?:.{4})*?avi[fs])",
    "HEIF": rb".{4}ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
}
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), pattern) for name, pattern in _SIGNATURES.items()),
    re.DOTALL,
)


def identify(header: bytes) -> str | None:
    """Return the format of a file that starts with `header`, if it is one that we read."""
    match = _SIGNATURE.match(header)
    return match.lastgroup if match else None


@cache
def raw_supported() -> bool:
    return importlib.util.find_spec("rawpy") is not None
