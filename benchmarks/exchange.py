"""Filters, keywords, XMP and what goes out to other tools."""

import json
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cbir
from benchmarks import harness
from benchmarks.harness import Corpus, printed, require, time_each, timed
from benchmarks.learning import teach
from benchmarks.table import Row
from cbir.imaging.capture import read_capture
from cbir.imaging.load import FULL_SIZE, decode

_TAGGED = 2000, 9000  # photos, which are copied


def run(corpus: Corpus) -> Iterator[Row]:
    db, where = corpus.db, "stars>=9"
    with cbir.Library(db) as library:
        teach(library, "stars", {link: number % 10 for number, link in enumerate(corpus.links)})
        library.warm()
        images = harness.load_all(corpus.queries)
        plain, _ = time_each(library.query, images)
        filtered, _ = time_each(partial(library.query, where=where), images)
        yield Row("k=10 among a tenth, API", "s", filtered, "no filter", plain)
        few = corpus.spare[:5]
        queries, _ = time_each(partial(printed, db, "query"), few)
        filtered, _ = time_each(partial(printed, db, "query", "--where", where), few)
        yield Row("k=10 among a tenth, CLI", "s", filtered, "no filter", queries)
        lists, _ = time_each(partial(printed, db, "list", "--where"), [where] * len(few))
        yield Row("`list` a tenth, CLI", "s", lists, "a query", queries)
        library.annotations.drop("stars")


def run_tagged(photos: Path, camera: Path, work: Path) -> Iterator[Row]:
    for name, folder in (("camera JPEGs", camera), ("small photos", photos)):
        dates, decoding = [], []
        for path in harness.image_files(folder)[:300]:
            with path.open("rb") as stream:
                decoding.append(timed(partial(decode, stream, path.name, FULL_SIZE))[0])
                dates.append(timed(partial(read_capture, stream, path.name, "JPEG"))[0])
        yield Row(f"Read the date, for {name}", "s", dates, "decoding them", decoding)
    for count in _TAGGED if shutil.which("exiftool") else ():
        yield from _run_xmp(harness.image_files(photos)[:count], work)


def _run_xmp(photos: list[Path], work: Path) -> Iterator[Row]:
    shutil.rmtree(work := work / "tagged", ignore_errors=True)
    (folder := work / "photos").mkdir(parents=True)
    for number, path in enumerate(photos):
        shutil.copyfile(path, folder / f"{number}{path.suffix}")
    said = "-xmp:subject=sea", "-xmp:subject=sun", "-xmp:rating=4"
    harness.run("exiftool", "-q", "-m", "-overwrite_original", *said, folder)
    with cbir.Library(db := work / "library.db") as library:
        library.index(folder)
        asking = "exiftool", "-json", "-fast2", "-subject", "-keywords", "-rating", folder
        theirs, found = timed(partial(harness.run, *asking))
        ours, _ = timed(partial(printed, db, "annotate", "read-xmp"))
        rated = {Path(each["SourceFile"]) for each in json.loads(found) if "Rating" in each}
        require(rated == {each.path for each in library.photos(where="rating=4")}, "they differ")
        yield Row(f"Read the XMP of {len(rated):,} photos, CLI", "s", [ours], "ExifTool", [theirs])
        jobs: dict[str, Callable[[], object]] = {
            "Write their sidecars": library.annotations.write_xmp,
            "Suggest their keywords": partial(library.label, field="keywords"),
            "Get their vectors": library.vectors,
            "Export them as links, split": partial(
                library.export, work / "out", field="keywords", link=True, split="80/20"
            ),
        }
        for verb, job in jobs.items():
            yield Row(f"{verb}, {len(photos):,} photos, API", "s", [timed(job)[0]])
