"""What every suite shares: the corpus, timing, and rows of results."""

import gc
import hashlib
import json
import os
import random
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import cbir
from benchmarks.table import Row
from cbir.imaging.kinds import IMAGE_SUFFIXES
from cbir.imaging.types import Pixels
from cbir.util.batching import batched
from cbir.util.threads import core_count
from support import CBIR

CORES = core_count()
_MOST_FOR_PEERS = 12_000


def image_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)


@dataclass
class Corpus:
    """Photos for a library, and others held out of it as queries."""

    photos: list[Path]
    queries: list[Path]
    spare: list[Path]
    """Held out too: for warming up, and for choosing the peers' settings."""
    work: Path

    @classmethod
    def split(cls, folder: Path, work: Path, seed: int, most: int | None = None) -> Corpus:
        paths = image_files(folder.resolve())
        if len(paths) < 40:
            raise SystemExit(f"{folder} has {len(paths)} images; the benchmark needs at least 40")
        random.Random(seed).shuffle(paths)
        asked = min(100, len(paths) // 4)
        photos = sorted(paths[asked + 10 :][:most])
        name = hashlib.sha256(b"\0".join(map(os.fsencode, photos))).hexdigest()[:12]
        return cls(photos, paths[:asked], paths[asked : asked + 10], work / name)

    @property
    def large(self) -> bool:
        """Whether the peers, which take four bytes a sample, could not hold it."""
        return len(self.photos) > _MOST_FOR_PEERS

    @property
    def folder(self) -> Path:
        return self.links[0].parents[1]

    @cached_property
    def links(self) -> list[Path]:
        """A link to each photo, in ten folders, and named so that they sort in order."""
        links = []
        for number, photo in enumerate(self.photos):
            tenth = 10 * number // len(self.photos)
            link = self.work / "links" / str(tenth) / f"{number:07}{photo.suffix}"
            if not link.is_symlink():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(photo)
            links.append(link)
        return links

    @property
    def db_path(self) -> Path:
        return self.work / "library.db"

    @cached_property
    def db(self) -> Path:
        """The library. It is made at first use, unless the indexing suite has left one."""
        with cbir.Library(self.db_path) as library:
            library.index(self.folder)
            if failures := library.failures():
                raise SystemExit(f"{failures[0].path.resolve()}: {failures[0].reason}")
            return library.path

    @cached_property
    def pixels(self) -> Pixels:
        return load_all(self.photos)

    def stacks(self) -> Iterator[Pixels]:
        """Yield all the photos, decoded apart from the library, in stacks that fit in memory."""
        return map(load_all, batched(self.photos, 2000)) if self.large else iter([self.pixels])


def load_all(paths: Sequence[Path]) -> Pixels:
    pixels = np.empty((len(paths), 180, 240, 3), np.uint8)
    for row, path in enumerate(paths):
        pixels[row] = cbir.load_image(path)
    return pixels


def many(images: Pixels) -> Pixels:
    """Make ten different queries of each held-out one, by mirroring and shifting it."""
    shifted = (np.roll(images, shift, axis=2) for shift in range(0, 40, 8))
    return np.concatenate([side for each in shifted for side in (each, each[:, :, ::-1])])


def timed[T](job: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def time_each[T](ask: Callable[..., T], *arguments: Iterable[Any]) -> tuple[list[float], list[T]]:
    """Ask each question once."""
    gc.collect()  # the harness's own garbage is neither side's to pay for
    seconds, answers = [], []
    for question in zip(*arguments, strict=True):
        start = time.perf_counter()
        answers.append(ask(*question))
        seconds.append(time.perf_counter() - start)
    return seconds, answers


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    require(done.returncode == 0, f"{command} failed: {done.stderr}")
    return done.stdout


def printed(db: Path, *arguments: object) -> Any:
    """Run a cbir command, and return its JSON."""
    return json.loads(run(CBIR, *arguments, "--db", db, "--format=json"))


def cost_of(work: str, db: Path, *arguments: object) -> Row:
    """Time a cbir command, and watch its memory."""
    seconds, peak = timed(partial(peak_megabytes, CBIR, *arguments, "--db", db))
    return Row(work, "s", [seconds], peak=peak)


def peak_megabytes(*command: object) -> float:
    """Run a command, and return the most resident memory that all its processes held together."""
    peak = 0
    quiet = subprocess.DEVNULL
    with psutil.Popen(list(map(str, command)), stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.Error:
                continue
            time.sleep(0.01)  # more often would take a share of the cores from the command
    require(process.returncode == 0, f"{command} failed")
    return peak / 1e6


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise SystemExit(f"Benchmark failed: {complaint}")
