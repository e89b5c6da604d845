import csv
import re
import shutil

import numpy as np
import pytest
from PIL import Image

import cbir
from cbir.library.reports.run import NAMES
from cbir.library.reports.scaling import Fits
from tests.helpers import write_photos

LABELS = ["$\\frac$", "<script>alert(1)</script>", "=cmd()", "_\u732b"]


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studied")
    paths = write_photos(folder / "photos", 100, suffix="bmp")
    with cbir.Library(folder / "library.db", pyramid="120x90,24x18,12x9,4x3") as library:
        library.index(folder / "photos")
        for number, label in enumerate(LABELS):
            library.annotations.set(label, *paths[number:40:4])
            library.annotations.set(number, *paths[number:40:4], field="$tars $")
        yield library


def test_every_report_writes_its_figures_tables_and_page(studied, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    written = studied.report("all", tmp_path, samples=4)
    assert (tuple(written.conclusions), written.left_out) == (NAMES, {})
    assert (tmp_path / "notes.txt").read_text() == "mine"
    page = written.index.read_text()
    figures = list(tmp_path.glob("*.png"))
    assert page.count('src="data:image/png') == page.count("src=") == len(figures) > 20
    assert all(figure.with_suffix(".svg").exists() for figure in figures)
    assert "<script" not in page
    assert not re.search(r"\bnan\b", " ".join(map(str, written.conclusions.values())))
    assert "'=cmd()" in {row["given"] for row in rows(tmp_path / "labels-confusion.csv")}
    settings = {row["setting"]: row["value"] for row in rows(tmp_path / "cost-settings.csv")}
    assert (settings["seed"], settings["images in the library"]) == ("0", "100")
    assert " 0 exceed" in written.conclusions["bounds"][0]


def test_counts_follow_the_seed_and_agree_with_the_formula(studied, tmp_path):
    def counts(seed):
        studied.report("cost", tmp_path, samples=3, seed=seed)
        return [row | {"milliseconds": 0} for row in rows(tmp_path / "cost-queries.csv")]

    first = counts(1)
    assert first == counts(1) != counts(2)
    for row in first:
        assert int(row["whole rows"]) >= int(row["formula"])
        assert row["method"] == "cbir" or row["coordinates"] == row["whole rows"]
        assert row["k"] or row["whole rows"] == row["formula"]
        assert row["method"] != "full scan" or int(row["coordinates"]) == 99 * 120 * 90 * 3


def test_queries_may_come_from_a_folder(studied, tmp_path):
    write_photos(tmp_path / "asked", 2, first=500)
    studied.report("bounds", tmp_path / "out", queries=tmp_path / "asked")
    assert {row["query"] for row in rows(tmp_path / "out" / "bounds-tightness.csv")} == {"0", "1"}
    assert rows(tmp_path / "out" / "bounds-sorted.csv")[-1]["rank"] == "100"


def test_on_noise_the_report_says_that_the_method_loses(run, tmp_path):
    (tmp_path / "noise").mkdir()
    for number, image in enumerate(
        np.random.default_rng(0).integers(0, 256, (30, 36, 48, 3), "u1")
    ):
        Image.fromarray(image).save(tmp_path / "noise" / f"{number}.png")
    run("index", tmp_path / "noise", "--pyramid", "48x36,12x9,4x3")
    result = run("report", "all", "--out", tmp_path / "out", "--samples", 2)
    assert "loses to a full scan at k = 1, 3, 10" in result.stdout
    assert "--pyramid 48x36, a plain scan" in result.stdout
    assert re.findall("Left out (\\w+)", result.stderr) == ["scaling", "labels", "scores"]


def test_the_verdict_follows_the_fits():
    x = np.geomspace(100, 10_000, 8)
    assert Fits.through(x, 5 + 3 * np.log(x)).logarithmic
    power = Fits.through(x, 2 * x**0.4)
    assert (power.logarithmic, power.exponent) == (False, pytest.approx(0.4))


def test_a_small_library_or_a_foreign_page_is_refused(run, studied, photos, tmp_path):
    run("index", photos)
    assert "needs 20" in run("report", "all", "--out", tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()
    shutil.copy(photos / "0.png", tmp_path / "index.html")
    with pytest.raises(cbir.ArgumentError, match="did not write it"):
        studied.report("bounds", tmp_path)
