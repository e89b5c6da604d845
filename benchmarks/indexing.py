"""`cbir index` as a whole process, against loops that only decode."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pillow_heif
from PIL import Image

import cbir
from benchmarks import harness
from benchmarks.harness import CBIR, CORES, Corpus, Row, peak_megabytes, require, timed

_PEERS = {"phash": "ImageHash pHash", "bare": "a bare `draft` and `resize` loop"}
_ROUNDS = 3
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


def compare(what: str, folder: Path, work: Path) -> Iterator[Row]:
    db, count = work / "scratch.db", len(list(folder.iterdir()))
    command = CBIR, "index", folder, "--db", db, "--format", "json"
    seconds: dict[str, list[float]] = {name: [] for name in ("cbir", *_PEERS)}
    for _ in range(_ROUNDS):
        db.unlink(missing_ok=True)
        elapsed, report = timed(partial(harness.run, *command))
        require(json.loads(report)["added"] == count, "some photos were not indexed")
        seconds["cbir"].append(elapsed)
        for name in _PEERS:
            peer = sys.executable, "-m", "benchmarks.decoders", name, CORES, folder
            seconds[name].append(timed(partial(harness.run, *peer))[0])
    for name, title in _PEERS.items():
        yield Row(f"Index {count:,} {what}", "s", seconds["cbir"], title, seconds[name])
    with cbir.Library(db) as library:
        again = [timed(library.index)[0] for _ in range(_ROUNDS)]
    yield Row("Index them again, start-up aside", "s", again, "the first run", seconds["cbir"])
    yield Row("Library size for each image", "KB", [db.stat().st_size / count / 1000])
    db.unlink()
    yield Row("Peak memory of all indexing processes", "MB", [peak_megabytes(*command)])
    db.unlink()


def run(corpus: Corpus) -> Iterator[Row]:
    yield from compare("photos", corpus.folder, corpus.work)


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
        yield Row(f"Peak memory, 24 megapixels of {mode} in .{suffix}", "MB", [peak])


def run_camera(sources: Path, work: Path) -> Iterator[Row]:
    yield from compare("camera JPEGs", camera_roll(sources, work), work)
    yield from large_photos(harness.image_files(sources)[0], work)
