"""Load queries as the library loaded its files, so that an indexed one is at distance 0."""

import os
from functools import cached_property
from typing import IO

from cbir.imaging.kinds import PREVIEWED
from cbir.imaging.load import ImageLike, load_image, load_turned, opened, render
from cbir.imaging.types import Pixels
from cbir.library.core.shard_set import ShardSet
from cbir.store import files


class QueryLoader:
    def __init__(self, shards: ShardSet) -> None:
        self._shards, self._size = shards, shards.pyramid.top

    def __call__(self, image: ImageLike) -> Pixels:
        if not isinstance(image, str | bytes | os.PathLike):
            return load_image(image, self._size)
        with opened(image) as (stream, name):
            return self._from_file(stream, name)

    def turned(self, image: ImageLike) -> list[Pixels]:
        return load_turned(image, self._size, self._from_file)

    def _from_file(self, stream: IO[bytes], name: str) -> Pixels:
        rendered = render(stream, name, self._size)
        if rendered.format in PREVIEWED and self._decoded_whole:
            from cbir.library.index.read import file_digest

            stream.seek(0)
            if file_digest(stream) in self._decoded_whole:
                return render(stream, name, self._size, previews=False).pixels
        return rendered.pixels

    @cached_property
    def _decoded_whole(self) -> set[bytes]:
        with self._shards.reading() as connections:
            return {file.digest for file in connections.files(files.decoded_whole)}
