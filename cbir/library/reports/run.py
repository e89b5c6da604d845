"""Run experiments, and write them to a folder."""

import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from cbir.errors import ArgumentError
from cbir.library.annotations.fields import find_field
from cbir.library.reports.pages import render, require_own_page
from cbir.library.reports.report import NotEnoughDataError, Report, Table, Written
from cbir.library.reports.study import Study
from cbir.util.paths import to_bytes
from cbir.util.text import as_csv
from cbir.util.threads import core_count

NAMES = ("cost", "bounds", "scaling", "hierarchy", "dimensionality", "labels", "scores")


def write_reports(study: Study, name: str, folder: Path) -> Written:
    if name not in (*NAMES, "all"):
        raise ArgumentError(f'there is no report "{name}"; choose from {", ".join(NAMES)} or all')
    if folder.exists() and not folder.is_dir():
        raise ArgumentError(f"{folder}: not a folder")
    require_own_page(folder / "index.html")
    # `scores` checks the field itself, and gives advice that suits scores.
    if study.field is not None and name != "scores":
        with study.shards.reading() as connections:
            find_field(connections.fields(), study.field)
    reports: list[Report] = []
    left_out = {}
    for each in NAMES if name == "all" else [name]:
        if each == "labels":
            study.release()
        try:
            reports.append(import_module(f"cbir.library.reports.{each}").make(study))
        except NotEnoughDataError as error:
            left_out[each] = str(error)
    if not reports:
        each, reason = next(iter(left_out.items()))
        raise ArgumentError(f"cannot make the {each} report: {reason}")
    _save(reports, left_out, _facts(study), folder)
    return Written(folder / "index.html", {r.name: r.conclusions for r in reports}, left_out)


def _facts(study: Study) -> dict[str, object]:
    with study.shards[0].snapshot() as snapshot:
        facts: dict[str, object] = {"images in the library": snapshot.scope().file_count}
    if "queries" in vars(study):
        source = study.query_folder or "the library, each left out of its own results"
        facts |= {
            "different images studied": len(study.rows),
            "queries": len(study.queries),
            "queries from": source,
        }
    return facts | {
        "seed": study.seed,
        "pyramid": study.pyramid,
        "processor": f"{_processor()}, {core_count()} cores",
        "system": f"{platform.system()}, Python {platform.python_version()}",
        "versions": ", ".join(f"{name} {version(name)}" for name in ("cbir", "numpy", "numkong")),
    }


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def _save(
    reports: list[Report], left_out: dict[str, str], facts: dict[str, object], folder: Path
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for report in reports:
        settings = [
            {"setting": key, "value": str(value)}
            for key, value in (facts | report.settings).items()
        ]
        for name, table in (report.tables | {"settings": settings}).items():
            _write_table(folder / f"{report.name}-{name}.csv", table)
        for picture in report.figures:
            (folder / f"{report.name}-{picture.name}.png").write_bytes(picture.png)
            (folder / f"{report.name}-{picture.name}.svg").write_bytes(picture.svg)
    page = render("report.html", reports=reports, left_out=left_out, facts=facts)
    (folder / "index.html").write_bytes(page)


def _write_table(path: Path, table: Table) -> None:
    path.write_bytes(to_bytes(as_csv([table[0], *(row.values() for row in table)])))
