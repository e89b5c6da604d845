"""Hash, decode and encode files."""

import io
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import tee
from typing import IO, NamedTuple

from blake3 import blake3

from cbir.errors import ImageError
from cbir.imaging import FROM_PREVIEWS, LOADER_VERSION
from cbir.imaging.kinds import PREVIEWED
from cbir.imaging.types import Size
from cbir.spaces.pyramid import Pyramid, pixel_digest
from cbir.util.processes import Lost, run_all

_BUNDLES_AHEAD = 14  # keeps the workers busy while the caller commits
_BUNDLE_BYTES, _BUNDLE_RESULT_BYTES = 512 << 10, 3 << 19
# Fresh memory for a larger file costs more than reading it again from the system's cache.
_READ_WHOLE_BYTES = 12 << 20
_HASHED_AT_ONCE = 1 << 20


class Task(NamedTuple):
    path: bytes
    size: int
    known: frozenset[bytes]
    """Digests of files that the library has decoded already."""
    header_first: bool = False
    """Whether to stop at a header which shows that the first loader gave the same pixels."""
    previews: bool = True


class Picture(NamedTuple):
    digest: bytes
    levels: list[bytes]
    size: Size
    format: str
    quality: int | None
    taken: str | None
    camera: str
    loader: int


class Read(NamedTuple):
    digest: bytes
    picture: Picture | None
    """None for a known file, which is not decoded."""


class Confirmed(NamedTuple):
    """The stored pixels are still right."""

    size: Size


class Failed(NamedTuple):
    reason: str
    lasting: bool
    """Whether the fault is the file's, so that trying again is pointless until it changes."""


Outcome = Read | Confirmed | Failed


def file_digest(stream: IO[bytes]) -> bytes:
    hasher = blake3()
    while block := stream.read(_HASHED_AT_ONCE):
        hasher.update(block)
    return hasher.digest()


def read(task: Task, pyramid: Pyramid) -> Outcome:
    # Only the workers need the decoders.
    from cbir.imaging.capture import read_capture
    from cbir.imaging.load import decode
    from cbir.imaging.revisions import size_if_unchanged

    name = os.fsdecode(task.path)
    try:
        with open(name, "rb") as file:
            if task.header_first and (size := size_if_unchanged(file, name)):
                return Confirmed(size)
            file.seek(0)
            small = os.fstat(file.fileno()).st_size <= _READ_WHOLE_BYTES
            stream = io.BytesIO(file.read()) if small else file
            digest = file_digest(stream)
            if digest in task.known:
                return Read(digest, None)
            stream.seek(0)
            image = decode(stream, name, pyramid.top, task.previews)
            taken, camera, *_ = read_capture(stream, name, image.format)
    except ImageError as error:
        return Failed(error.reason, lasting=True)
    except OSError as error:
        return Failed(error.strerror or str(error), lasting=False)
    records = [level.tobytes() for level in pyramid.encode(image.pixels)]
    identity = pixel_digest(image.pixels) + image.content
    loader = FROM_PREVIEWS if task.previews and image.format in PREVIEWED else LOADER_VERSION
    picture = Picture(
        identity, records, image.size, image.format, image.quality, taken, camera, loader
    )
    return Read(digest, picture)


def read_all(
    tasks: Iterable[Task], pyramid: Pyramid, jobs: int | None = None, timeout: float = 60
) -> Generator[Outcome]:
    """Read files in worker processes, so that a decoder's crash or hang costs only one."""

    def patience(bundle: list[Task]) -> float:
        return timeout if len(bundle) == 1 else timeout / 4  # each will have its own chance

    most = min(16, max(1, _BUNDLE_RESULT_BYTES // pyramid.dimensions))
    bundles, again = tee(_bundles(tasks, most))
    reader = partial(_read_each, pyramid=pyramid)
    with closing(run_all(reader, bundles, jobs, patience, _BUNDLES_AHEAD)) as results:
        for bundle, outcomes in zip(again, results, strict=True):
            if not isinstance(outcomes, Lost):
                yield from outcomes
            elif len(bundle) == 1:
                yield Failed(f"the decoder {outcomes.how}", lasting=True)
            else:  # one at a time, to find the file that is to blame
                alone = (task._replace(size=_BUNDLE_BYTES) for task in bundle)
                yield from read_all(alone, pyramid, 1, timeout)


def _read_each(tasks: list[Task], pyramid: Pyramid) -> list[Outcome]:
    return [read(task, pyramid) for task in tasks]


def _bundles(tasks: Iterable[Task], most: int) -> Iterator[list[Task]]:
    """Group small files, since handing one to a worker takes a third as long as decoding it."""
    bundle: list[Task] = []
    for task in tasks:
        full = len(bundle) == most or sum(each.size for each in bundle) >= _BUNDLE_BYTES
        if full or (bundle and task.size >= _BUNDLE_BYTES):
            yield bundle
            bundle = []
        bundle.append(task)
    if bundle:
        yield bundle
