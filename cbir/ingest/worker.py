"""The process that reads files, so that a decoder's crash or hang costs only one of them."""

import io
import os
import pickle
import queue
import sys
import threading
from typing import IO, NamedTuple

from blake3 import blake3

from cbir.errors import ImageError
from cbir.imaging import Size, decode
from cbir.spaces.pyramid import Pyramid, pixel_digest

READY = b"ready"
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


def read(task: Task, pyramid: Pyramid) -> Outcome:
    try:
        with open(task.path, "rb") as file:
            small = os.fstat(file.fileno()).st_size <= _READ_WHOLE_BYTES
            stream = io.BytesIO(file.read()) if small else file
            hasher = blake3()
            while block := stream.read(_READ_WHOLE_BYTES):
                hasher.update(block)
            digest = hasher.digest()
            if digest in task.known:
                return Read(digest, None)
            stream.seek(0)
            image = decode(stream, os.fsdecode(task.path), pyramid.top)
    except ImageError as error:
        return Failed(error.reason, lasting=True)
    except OSError as error:
        return Failed(error.strerror or str(error), lasting=False)
    levels = pyramid.encode(image.pixels)
    records = [level.tobytes() for level in levels]
    return Read(
        digest, Picture(pixel_digest(levels), records, image.size, image.format, image.quality)
    )


def serve(pyramid_text: str) -> None:
    """Answer pickled tasks from standard input until it closes."""
    pyramid = Pyramid.parse(pyramid_text)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a decoder that prints must not be heard
    tasks: queue.SimpleQueue[Task] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, tasks), daemon=True).start()
    answers.write(READY)
    while True:
        answers.flush()
        answers.write(pickle.dumps(read(tasks.get(), pyramid)))


def _listen(requests: IO[bytes], tasks: "queue.SimpleQueue[Task]") -> None:
    try:
        while True:
            tasks.put(pickle.load(requests))
    finally:
        os._exit(0)  # the parent is done or dead: leave at once, even in mid-decode
