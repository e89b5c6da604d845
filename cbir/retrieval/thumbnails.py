"""The stored image doubles as the thumbnail."""

import numpy as np

from cbir.catalogue import indexed
from cbir.imaging import Size
from cbir.imaging.preview import as_jpeg
from cbir.paths import PathLike
from cbir.retrieval.searcher import Searcher
from cbir.store.levels import StoredLevel


def thumbnail(searcher: Searcher, path: PathLike, side: int) -> bytes:
    pyramid = searcher.pyramid
    with searcher.database.reading() as connection:
        file = indexed(connection, [path], missing=True)[0]
        level = StoredLevel("pixels", 0, pyramid.layouts[0])
        (pixels,) = pyramid.images(level.gather(connection, np.array([file.picture_id])))
    return as_jpeg(pixels, Size(file.width, file.height), side)
