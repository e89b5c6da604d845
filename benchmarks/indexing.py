"""Indexing, against loops that only decode."""

import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pillow_heif
from PIL import Image

import cbir
from benchmarks import harness
from benchmarks.harness import CORES, Corpus, cost_of, peak_megabytes, printed, require, timed
from benchmarks.table import Row
from benchmarks.warm import evict
from support import CBIR

_PEERS = {"phash": "ImageHash pHash", "bare": "a bare `draft` and `resize` loop"}
_LARGE = [("png", "RGBA"), ("tif", "RGB"), ("heic", "RGB"), ("avif", "RGB"), ("webp", "RGB")]
_QUICK_HEIC = {"preset": "ultrafast"}


def camera_roll(sources: Path, work: Path, count: int = 400) -> Path:
    """Make `count` different JPEGs from a few, by shifting each crop a little."""
    folder = work / f"camera-{count}"
    folder.mkdir(parents=True, exist_ok=True)
    originals = harness.image_files(sources)
    for number in range(count):
        if not (target := folder / f"{number:04}.jpg").exists():
            shift, source = divmod(number, len(originals))
            with Image.open(originals[source]) as photo:
                top, left = divmod(shift, 16)
                photo.crop((left, top, photo.width, photo.height)).save(target, quality=92)
    return folder


def compare(work: str, folder: Path, db: Path, rounds: int = 3) -> Iterator[Row]:
    """Leave the library at `db`."""
    count = len(harness.image_files(folder))
    seconds: dict[str, list[float]] = {name: [] for name in ("cbir", *_PEERS)}
    for _ in range(rounds):
        db.unlink(missing_ok=True)
        os.sync()  # or our commits would wait for whatever else is being written
        elapsed, report = timed(partial(printed, db, "index", folder))
        require(report["added"] == count, "some photos were not indexed")
        seconds["cbir"].append(elapsed)
        for name in _PEERS:
            peer = sys.executable, "-m", "benchmarks.decoders", name, CORES, folder
            seconds[name].append(timed(partial(harness.run, *peer))[0])
    db.unlink()
    peak = peak_megabytes(CBIR, "index", folder, "--db", db)
    yield Row(f"{work}, CLI", "s", seconds["cbir"], _PEERS["bare"], seconds["bare"], peak)
    yield Row(f"{work}, CLI", "s", seconds["cbir"], _PEERS["phash"], seconds["phash"])


def run(corpus: Corpus) -> Iterator[Row]:
    db = corpus.db_path
    with cbir.Library(db) as library:
        first, _ = timed(partial(library.index, corpus.folder))
        again, _ = timed(library.index)
    yield Row("Index, API", "s", [first])
    yield from compare("Index", corpus.folder, db, 1 if corpus.large else 3)
    yield Row("Index again, API", "s", [again])
    yield cost_of("Index again, CLI", db, "index")
    yield Row("Library size for each image", "KB", [db.stat().st_size / len(corpus.photos) / 1000])
    if sys.platform == "linux":  # only a small library would stay in the system's cache
        evict(db)
        seconds, _ = timed(partial(harness.run, CBIR, "check", "--db", db))
        yield Row("`check`, of a file that is not cached, CLI", "s", [seconds])


def large_photos(source: Path, work: Path) -> Iterator[Row]:
    """Measure memory with every core decoding 24 megapixels at once, in each format."""
    pillow_heif.register_heif_opener()
    db = work / "scratch.db"
    for suffix, mode in _LARGE:
        folder = work / f"large-{suffix}"
        if not (first := folder / f"0.{suffix}").exists():
            folder.mkdir(exist_ok=True)
            with Image.open(source) as photo:
                large = photo.resize((6000, 4000)).convert(mode)
            large.save(first, compress_level=1, speed=10, method=0, enc_params=_QUICK_HEIC)
        for number in range(1, 3 * CORES):
            shutil.copy(first, first.with_stem(str(number)))
        peak = peak_megabytes(CBIR, "index", folder, "--db", db)
        db.unlink()
        yield Row(f"Peak memory, indexing 24 megapixels of {mode} in .{suffix}", "MB", [peak])


def run_camera(sources: Path, work: Path) -> Iterator[Row]:
    yield from compare("Index 400 camera JPEGs", camera_roll(sources, work), work / "camera.db")
    yield from large_photos(harness.image_files(sources)[0], work)
