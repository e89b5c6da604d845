import csv
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from sklearn.calibration import calibration_curve
from sklearn.neighbors import KDTree

import cbir
from cbir.library.reports.dimensionality import points_measured
from cbir.library.reports.held_out import binned, calibration_error
from cbir.library.reports.plots import figure, lines
from cbir.library.reports.report import Report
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


@pytest.fixture(scope="module")
def everything(studied, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    (folder / "notes.txt").write_text("mine")
    return folder, studied.report("all", folder, samples=4)


def svg_texts(path):
    return [text.text for text in ElementTree.parse(path).findall(".//{*}text")]


def test_every_report_writes_its_figures_tables_and_page(everything):
    folder, written = everything
    assert (tuple(written.conclusions), written.left_out) == (NAMES, {})
    assert (folder / "notes.txt").read_text() == "mine"
    page = written.index.read_text()
    figures = list(folder.glob("*.png"))
    assert page.count('src="data:image/png') == page.count("src=") == len(figures) > 20
    assert all(figure.with_suffix(".svg").exists() for figure in figures)
    assert "<script" not in page
    assert not re.search(r"\bnan\b", " ".join(map(str, written.conclusions.values())))
    assert "'=cmd()" in {row["given"] for row in rows(folder / "labels-confusion.csv")}
    settings = {row["setting"]: row["value"] for row in rows(folder / "cost-settings.csv")}
    assert (settings["seed"], settings["images in the library"]) == ("0", "100")
    assert " 0 exceed" in written.conclusions["bounds"][0]


def test_text_in_an_svg_is_text_and_never_markup(everything):
    folder, _ = everything
    assert all(svg_texts(path) for path in folder.glob("*.svg"))
    assert "<script>alert(1)</scr\u2026" in svg_texts(folder / "labels-confusion.svg")


def test_an_axis_from_0_to_255_stays_within_that(everything):
    texts = svg_texts(everything[0] / "cost-epsilon.svg")
    ticks = texts[: texts.index("epsilon, as RMS difference (0-255)")]
    assert ticks
    assert all(0 <= float(tick) <= 255 for tick in ticks)


def test_cost_and_hierarchy_agree_on_the_classic_pyramid(everything):
    folder, _ = everything
    in_cost = [
        row["coordinates"]
        for row in rows(folder / "cost-queries.csv")
        if (row["method"], row["metric"], row["k"]) == ("classic pyramid", "Euclidean", "10")
    ]
    chains = rows(folder / "hierarchy-chains.csv")
    assert len(in_cost) == 4
    assert in_cost == [row["coordinates"] for row in chains if row["spread"].lower() == "false"]


def test_each_method_predicts_what_its_drawn_weights_give(everything):
    fits = rows(everything[0] / "scores-fits.csv")
    for method, degree in {"mean": 0, "weighted": 0, "linear": 1, "lwr": 1}.items():
        x, score, weight, query, predicted = (
            np.array([float(row[name]) for row in fits if row["method"] == method])
            for name in ("x", "score", "weight", "query", "predicted")
        )
        line = np.polyfit(x, score, degree, w=np.sqrt(weight))
        assert predicted == pytest.approx(np.polyval(line, query), abs=1e-5)
        assert (np.ptp(weight) == 0) == (method in ("mean", "linear"))
        assert weight[abs(x - query).argmin()] == weight.max()


def test_held_out_figures_use_the_labels_and_answers_that_they_state(everything):
    folder, _ = everything
    learning = rows(folder / "labels-learning.csv")
    assert {row["method"] for row in learning} == {"plain vote", "label spreading"}
    assert {row["labels"] for row in learning if row["per_class"] == "1"} == {str(len(LABELS))}
    bins = rows(folder / "labels-reliability.csv")
    for measure in ("share of the vote", "confidence"):
        assert sum(int(row["answers"]) for row in bins if row["measure"] == measure) == 20


def test_a_tree_opens_the_leaves_that_could_hold_a_nearer_point():
    line = np.arange(64.0)[:, None]
    tree = KDTree(line, leaf_size=4)  # whose leaves hold 0 to 7, 8 to 15, and so on
    counts = [points_measured(tree, np.array([[at]]), 3) for at in (3.0, 7.0, 63.0)]
    assert counts == [8, 16, 8]
    noise = np.random.default_rng(0).random((201, 500))
    assert points_measured(KDTree(noise[1:], leaf_size=4), noise[:1], 3) == 200


def test_reliability_bins_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    claimed = np.append(random.uniform(0.3, 1, 199), 1)
    right = random.random(200) < claimed**2
    bins = binned(claimed, right, 10)
    expected = np.transpose(calibration_curve(right, claimed, n_bins=10, strategy="uniform"))
    assert np.allclose([(row["right"], row["claimed"]) for row in bins], 100 * expected)
    unequal = binned(np.array([1, 1, 1, 0.5]), np.array([1, 1, 1, 0]), 10)
    assert calibration_error(unequal) == pytest.approx(0.5 / 4)


def test_a_name_keeps_its_colour_and_a_band_stays_within_the_data():
    table = [{"level": level, "x": 1, "y": y} for level in "ab" for y in (1, 1, 1, 1000)]
    with figure(Report("", ""), "", "", 2) as (both, second):
        lines(both, table, "x", "y", "level", band=True)
        lines(second, table[4:], "x", "y", "level", among=["a", "b"])
    (drawn,) = (line for line in second.lines if len(line.get_xdata()))
    assert drawn.get_color() == both.lines[1].get_color() != both.lines[0].get_color()
    assert 1 <= both.dataLim.y0 < both.dataLim.y1 <= 1000


def test_the_fewest_and_most_lopsided_examples_make_a_report(tmp_path):
    paths = write_photos(tmp_path / "photos", 12, suffix="bmp")
    with cbir.Library(tmp_path / "library.db", pyramid="24x18,4x3") as library:
        library.index(tmp_path / "photos")
        for field in (None, "stars"):
            with pytest.raises(cbir.ArgumentError, match="annotate import") as refusal:
                library.report("scores", tmp_path / "out", field=field)
            assert "annotate folders" not in str(refusal.value)
        for label, score, chosen in (("common", 1, paths[1:]), ("rare", 5, paths[:1])):
            library.annotations.set(label, *chosen)
            library.annotations.set(score, *chosen, field="stars")
        written = library.report("all", tmp_path / "out")
    assert list(written.conclusions) == ["labels", "scores"]
    assert not any(re.search(r"\bnan\b", path.read_text()) for path in tmp_path.glob("out/*.csv"))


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
