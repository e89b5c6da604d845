"""JPEGs of the originals, for people to look at. The latest are kept in memory."""

import os
import threading

from cachetools import LRUCache, cached

from cbir.errors import ImageError
from cbir.imaging.load import load_image
from cbir.imaging.preview import as_jpeg
from cbir.imaging.types import Size
from cbir.library.index.stamps import is_unchanged, look
from cbir.store.files import File
from cbir.util.paths import as_path

_KEPT_BYTES = 64_000_000  # about 2,000 sharp thumbnails, or 150 larger views


def of_original(file: File, side: int) -> bytes:
    if not is_unchanged(file):
        fault = "has changed since it was indexed" if look(file.path) else "is missing"
        raise ImageError(os.fsdecode(file.path), f"the original {fault}")
    return _rendered(file, min(side, max(file.width, file.height)))


@cached(LRUCache(_KEPT_BYTES, getsizeof=len), lock=threading.Lock())
def _rendered(file: File, side: int) -> bytes:
    size = Size(file.width, file.height)
    return as_jpeg(load_image(as_path(file.path), size.within(side)), size, side)
