"""This checkout against the last release, in turns, each with a library of its own."""

import io
import json
import os
import random
import subprocess
import sys
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path

import openpyxl
import pillow_heif
from PIL import Image

from benchmarks.excerpts import KINDS, excerpt
from benchmarks.harness import Corpus, image_files, require, timed
from benchmarks.indexing import camera_roll
from benchmarks.learning import Lesson
from benchmarks.table import Row
from benchmarks.warm import evict
from support.raw import dng

ROOT = Path(__file__).parents[1]
RELEASE = "0e5cf93"
_ROUNDS = 6
_REPEATS = 8  # of each short command in a round: one run of it varies by a tenth

_TIME_COPIES_OF = """
import sys, timeit, cbir
with cbir.Library(sys.argv[1]) as library:
    for query in sys.argv[2:]:
        print(timeit.timeit(lambda: library.copies_of(query), number=1))
"""

Times = dict[str, list[float]]


@dataclass
class Version:
    source: Path
    db: Path

    def python(self, *arguments: object) -> tuple[float, str]:
        # -P keeps the working folder, which may be this checkout, off the path.
        command = [sys.executable, "-P", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(self.source), "CBIR_DB": str(self.db)}
        elapsed, done = timed(
            lambda: subprocess.run(command, env=environment, capture_output=True, text=True)
        )
        require(done.returncode == 0, f"{command} failed: {done.stderr}")
        return elapsed, done.stdout

    def cbir(self, *arguments: object) -> float:
        return self.python("-m", "cbir", *arguments)[0]

    def index_anew(self, folder: Path) -> float:
        self.db.unlink(missing_ok=True)
        return self.cbir("index", folder)


def versions(work: Path) -> list[Version]:
    """Return this checkout and the release, which is taken from its history."""
    source = work / f"release-{RELEASE}"
    if not source.exists():
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(source, filter="data")
    both = [Version(ROOT, work / "ours.db"), Version(source, work / "release.db")]
    for version in both:
        version.python("-m", "compileall", "-q", version.source / "cbir")
    return both


def rows(ours: Times, theirs: Times) -> Iterator[Row]:
    for work, own in ours.items():
        unit = "" if work.startswith("MB") else "s"
        yield Row(work, unit, own, f"cbir at {RELEASE}", theirs[work])


def _in_turn(both: list[Version], times: list[Times], turn: int) -> list[tuple[Version, Times]]:
    """Each goes first in every other turn, since the first finds the system's caches colder."""
    pairs = list(zip(both, times, strict=True))
    return pairs[::-1] if turn % 2 else pairs


def run(corpus: Corpus) -> Iterator[Row]:
    both = versions(corpus.work.parent)
    times: list[Times] = [defaultdict(list) for _ in both]
    size = "large" if corpus.large and sys.platform == "linux" else "small"
    for turn in range(1 if corpus.large else _ROUNDS):
        answers = []
        for version, own in _in_turn(both, times, turn):
            own["Index, CLI"].append(version.index_anew(corpus.folder))
        for repeat, query in enumerate(corpus.queries[turn::_ROUNDS][:_REPEATS]):
            for version, own in _in_turn(both, times, repeat):
                own["Index again, CLI"].append(version.cbir("index"))
                if size == "large":
                    evict(version.db)
                    cold = version.cbir("query", query)
                    own["k=10 from a file that is not cached, CLI"].append(cold)
                own["k=10, CLI"].append(version.cbir("query", query))
        for version, own in _in_turn(both, times, turn):
            script = Path(__file__).with_name("warm.py")
            warm = json.loads(version.python(script, version.db, size, *corpus.queries)[1])
            answers.append(warm["answers"])
            for work, samples in warm["times"].items():
                own[work] += samples
        require(answers[0] == answers[1], "the release gives other answers")
    for version in both:
        version.db.unlink()
    yield from rows(*times)


def run_duplicates(corpus: Corpus) -> Iterator[Row]:
    both, rng = versions(corpus.work.parent), random.Random(0)
    times: list[Times] = [defaultdict(list) for _ in both]
    queries = [corpus.work.parent / f"excerpt-{number}.jpg" for number in range(len(KINDS))]
    for query, kind in zip(queries, KINDS, strict=True):
        query.write_bytes(excerpt(rng.choice(corpus.photos), kind, rng))
    for turn in range(1 if corpus.large else 2):
        for version, own in _in_turn(both, times, turn):
            version.index_anew(corpus.folder)
            own["First `duplicates`, CLI"].append(version.cbir("duplicates"))
            own["Original of an excerpt, CLI"] += [
                version.cbir("query", "--copies", q) for q in queries
            ]
            warm = version.python("-c", _TIME_COPIES_OF, version.db, queries[0], *queries)[1]
            own["Original of an excerpt, API"] += list(map(float, warm.split()))[1:]
            version.db.unlink()
    yield from rows(*times)


def run_learning(corpus: Corpus) -> Iterator[Row]:
    both = versions(corpus.work.parent)
    times: list[Times] = [defaultdict(list) for _ in both]
    lesson, workbook = Lesson(corpus), openpyxl.Workbook(write_only=True)
    (sheet := workbook.create_sheet()).append(["path", "label", "score"])
    for row in zip(map(str, lesson.examples), lesson.labels, lesson.scores, strict=True):
        sheet.append(row)
    # For CSV, the release needs a package that this checkout does not.
    workbook.save(table := corpus.work / "lesson.xlsx")
    commands = {
        f"`score` {len(lesson.targets):,} photos by lwr": ("score", *lesson.targets),
        "Label all the rest": ("label",),
        "`audit` labels": ("audit", "--field=label"),
        "`tune` labels in both spaces": ("tune", "--field=label"),
        "`tune` scores in both spaces": ("tune", "--field=score"),
    }
    for version, own in zip(both, times, strict=True):
        version.index_anew(corpus.folder)
        version.cbir("index", "--space=appearance")
        version.cbir("annotate", "import", table)
        os.sync()
        for work, arguments in commands.items():
            own[f"{work}, CLI"].append(version.cbir(*arguments))
        version.db.unlink()
    yield from rows(*times)


def run_camera(sources: Path, work: Path) -> Iterator[Row]:
    folders = {"400 camera JPEGs": camera_roll(sources, work)}
    for suffix in ("png", "tif"):
        folders[f"60 lossless .{suffix} files"] = _converted(folders["400 camera JPEGs"], suffix)
    yield from _indexing(folders, work, 4)


def run_previews(sources: Path, work: Path) -> Iterator[Row]:
    """The files of a roll differ only in some padding, which is enough to have each one decoded."""
    pillow_heif.register_heif_opener()
    folders = {"200 HEICs with thumbnails": work / "heic", "100 DNGs with previews": work / "dng"}
    for (name, folder), path in product(folders.items(), image_files(sources)):
        if not (folder / f"{path.stem}-0.{folder.name}").exists():
            folder.mkdir(exist_ok=True)
            data = _with_preview(Image.open(path).resize((4032, 3024)), folder.name)
            for number in range(int(name.split()[0]) // len(image_files(sources))):
                padding = (8 + number).to_bytes(4) + b"free" + bytes(number)
                (folder / f"{path.stem}-{number}.{folder.name}").write_bytes(data + padding)
    for path in chain(*map(Path.iterdir, folders.values())):
        path.read_bytes()  # or whichever went first would wait for the disk
    yield from _indexing(folders, work, 1)


def _with_preview(photo: Image.Image, kind: str) -> bytes:
    if kind == "dng":
        return dng(photo, photo.resize((1616, 1212)), coded=True)
    photo.save(file := io.BytesIO(), "HEIF", thumbnails=[320], enc_params={"preset": "ultrafast"})
    return file.getvalue()


def _indexing(folders: dict[str, Path], work: Path, turns: int) -> Iterator[Row]:
    both = versions(work)
    times: list[Times] = [defaultdict(list) for _ in both]
    os.sync()  # or the first commit would wait until all the new photos were on the disk
    for (name, folder), turn in product(folders.items(), range(turns)):
        for version, own in _in_turn(both, times, turn):
            own[f"Index {name}, CLI"].append(version.index_anew(folder))
    yield from rows(*times)


def _converted(roll: Path, suffix: str) -> Path:
    """Save some of the photos at half their width, as an editor's exports."""
    (folder := roll.with_name(f"exports-{suffix}")).mkdir(exist_ok=True)
    for path in image_files(roll)[:60]:
        if not (target := folder / f"{path.stem}.{suffix}").exists():
            with Image.open(path) as photo:
                photo.reduce(2).save(target, compress_level=3, compression="tiff_lzw")
    return folder
