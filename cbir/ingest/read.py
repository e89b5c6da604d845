"""Hash, decode and encode files."""

import io
import os
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from typing import IO, NamedTuple

from blake3 import blake3

from cbir.errors import ImageError
from cbir.imaging import Size, decode
from cbir.spaces.pyramid import Pyramid, pixel_digest
from cbir.workers.pool import Lost, run_all

_AHEAD_BYTES = 24 << 20  # keeps the workers busy while the caller commits
_READ_WHOLE_BYTES = 32 << 20


class Task(NamedTuple):
    path: bytes
    known: frozenset[bytes]
    """Digests of files that the library has decoded already."""


class Picture(NamedTuple):
    digest: bytes
    levels: list[bytes]
    size: Size
    format: str
    quality: int | None


class Read(NamedTuple):
    digest: bytes
    picture: Picture | None
    """None for a known file, which is not decoded."""


class Failed(NamedTuple):
    reason: str
    lasting: bool
    """Whether the fault is the file's, so that trying again is pointless until it changes."""


Outcome = Read | Failed


def file_digest(stream: IO[bytes]) -> bytes:
    hasher = blake3()
    while block := stream.read(_READ_WHOLE_BYTES):
        hasher.update(block)
    return hasher.digest()


def read(task: Task, pyramid: Pyramid) -> Outcome:
    try:
        with open(task.path, "rb") as file:
            small = os.fstat(file.fileno()).st_size <= _READ_WHOLE_BYTES
            stream = io.BytesIO(file.read()) if small else file
            digest = file_digest(stream)
            if digest in task.known:
                return Read(digest, None)
            stream.seek(0)
            image = decode(stream, os.fsdecode(task.path), pyramid.top)
    except ImageError as error:
        return Failed(error.reason, lasting=True)
    except OSError as error:
        return Failed(error.strerror or str(error), lasting=False)
    records = [level.tobytes() for level in pyramid.encode(image.pixels)]
    return Read(
        digest,
        Picture(pixel_digest(image.pixels), records, image.size, image.format, image.quality),
    )


def read_all(
    tasks: Iterable[Task], pyramid: Pyramid, jobs: int | None = None, timeout: float = 60
) -> Generator[Outcome, None, None]:
    """Read files in worker processes, so that a decoder's crash or hang costs only one."""
    ahead = min(256, _AHEAD_BYTES // pyramid.dimensions)
    with closing(run_all(partial(read, pyramid=pyramid), tasks, jobs, timeout, ahead)) as outcomes:
        for each in outcomes:
            yield Failed(f"the decoder {each.how}", True) if isinstance(each, Lost) else each
