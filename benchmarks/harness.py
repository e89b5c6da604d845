"""What every suite shares: the corpus, timing, and rows of results."""

import hashlib
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil
from playwright.sync_api import Browser, sync_playwright

import cbir
from cbir.imaging import Pixels
from cbir.imaging.formats import IMAGE_SUFFIXES

T = TypeVar("T")
CBIR = str(Path(sys.executable).with_name("cbir"))
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
CORES = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else os.cpu_count() or 1


@dataclass(frozen=True)
class Row:
    """One comparison. Smaller is better, and the samples are kept for the raw results."""

    work: str
    unit: str
    ours: Sequence[float]
    peer: str = ""
    theirs: Sequence[float] = ()

    def __str__(self) -> str:
        ours = np.mean(self.ours)
        cells = [self.work, _amount(ours, self.unit), self.peer, "", ""]
        if len(self.theirs):
            theirs = np.mean(self.theirs)
            cells[3:] = _amount(theirs, self.unit), f"{_figure(theirs / ours)}x"
        return f"| {' | '.join(cells)} |"


def _amount(value: Any, unit: str) -> str:
    if unit == "s" and value < 1:
        return f"{_figure(1000 * value)} ms"
    return f"{_figure(value)} {unit}".strip()


def _figure(value: Any) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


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
    def split(cls, folder: Path, work: Path, seed: int, most: int | None = None) -> "Corpus":
        paths = image_files(folder.resolve())
        if len(paths) < 40:
            raise SystemExit(f"{folder} has {len(paths)} images; the benchmark needs at least 40")
        random.Random(seed).shuffle(paths)
        asked = min(100, len(paths) // 4)
        photos = sorted(paths[asked + 10 :][:most])
        name = hashlib.sha256(b"\0".join(map(os.fsencode, photos))).hexdigest()[:12]
        return cls(photos, paths[:asked], paths[asked : asked + 10], work / name)

    @cached_property
    def folder(self) -> Path:
        """A folder of links to the photos, named so that they sort in order."""
        folder = self.work / "photos"
        folder.mkdir(parents=True, exist_ok=True)
        for number, photo in enumerate(self.photos):
            if not (link := folder / f"{number:07}{photo.suffix}").is_symlink():
                link.symlink_to(photo)
        return folder

    @cached_property
    def db(self) -> Path:
        with cbir.Library(self.work / "library.db") as library:
            library.index(self.folder)
            if failures := library.failures():
                raise SystemExit(f"{failures[0].path.resolve()}: {failures[0].reason}")
            return library.path

    @cached_property
    def pixels(self) -> Pixels:
        return load_all(self.photos)


def load_all(paths: Sequence[Path]) -> Pixels:
    pixels = np.empty((len(paths), 180, 240, 3), np.uint8)
    for row, path in enumerate(paths):
        pixels[row] = cbir.load_image(path)
    return pixels


def timed(job: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def time_each(ask: Callable[..., T], *arguments: Iterable[Any]) -> tuple[list[float], list[T]]:
    """Ask each question once."""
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


@contextmanager
def serving(db: Path) -> Iterator[str]:
    """Run `cbir serve`, and yield its address."""
    command = [CBIR, "serve", "--no-browser", "--db", str(db)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)


@contextmanager
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        offline = [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-quic",
        ]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=offline)


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise SystemExit(f"Benchmark failed: {complaint}")
