"""Dates, keywords and filters choose the same photos for every verb; and what goes out."""

import numpy as np
import pillow_heif
import pytest
from PIL import ImageOps

import cbir
from tests.helpers import photo, sql
from tests.pictures import SCENES, camera, fill

DATES = ["2018:12:31 23:59:59", "2019:01:01 00:00:00", "2019:06:30 12:00:00", "2020:12:31 23:59:59"]


@pytest.fixture
def dated(either, tmp_path):
    """0 to 3 have these dates, and 4 has none. Each is rated as it is named, but for 4."""
    (folder := tmp_path / "p").mkdir()
    for seed, taken in enumerate([*DATES, "0000:00:00 00:00:00"]):
        photo(seed).save(folder / f"{seed}.jpg", exif=camera(taken, f"M{seed % 2}"))
    either.index(folder)
    for seed in range(4):
        either.annotations.set(seed, folder / f"{seed}.jpg", field="rating")
    either.annotations.set("dog", folder / "1.jpg", folder / "2.jpg")
    either.annotations.add("Places|Beach", folder / "0.jpg", folder / "1.jpg")
    either.annotations.add("sun", folder / "1.jpg")
    return either


def stems(found):
    return "".join(sorted(each.path.stem for each in found))


def test_every_verb_takes_the_same_photos(dated):
    for taken, where, expected in [
        (2019, (), "12"),
        ("2019-6..2020", (), "23"),
        ("..2019-01-01", (), "01"),
        ("2019..", "label=dog", "12"),
        (None, "label=", "034"),
        (None, ["rating>1", "label!=dog"], "3"),
        (None, "Rating = 1..2", "12"),
        (None, "keywords=Beach", "01"),
        (None, "keywords=sun", "1"),
        (None, "keywords=su", ""),
        (None, "camera=m1", "13"),
    ]:
        chosen = {"taken": taken, "where": where}
        assert stems(dated.photos(**chosen)) == expected
        assert stems(dated.images.page(**chosen).images) == expected
        assert "".join(path.stem for path in dated.vectors("pixels", **chosen).paths) == expected
        everything = dated.query(photo(9)).matches
        nearest = [match for match in everything if match.path.stem in expected][:1]
        assert dated.query(photo(9), 1, **chosen).matches == nearest
    assert stems(dated.label(space="pixels", taken="..2019")) == "0"


@pytest.mark.parametrize(
    "chosen",
    [{"taken": t} for t in ("19", "2019-13", "2020..2019", "..", "June 2019")]
    + [{"where": w} for w in ("nothing=1", "label>3", "rating>=x", "rating=nan", "rating>")],
)
def test_a_malformed_filter_shows_the_right_form(library, photos, decodes, chosen):
    library.index(photos)
    library.annotations.set("a", photos)
    library.annotations.set(1, photos, field="rating")
    with pytest.raises(cbir.ArgumentError, match="Write "):
        library.photos(**chosen)


def test_older_records_get_their_dates_from_every_format_without_decoding(
    run, db, tmp_path, decodes
):
    pillow_heif.register_heif_opener()
    for suffix in ("jpg", "png", "webp", "heic", "avif"):
        photo(0).save(tmp_path / f"a.{suffix}", exif=camera().tobytes())
    expected = [("2020-05-01T12:00:00", "Example One")] * 5
    assert [(r["taken"], r["camera"]) for r in run.json("list", "--in", tmp_path)] == expected
    sql(db, "UPDATE files SET taken = NULL, camera = NULL")
    decodes.clear()
    assert (len(run.json("list", "--taken", "2020")), decodes) == (5, [])


def test_keywords_add_up_come_off_and_are_suggested_each_by_itself(run, library, tmp_path):
    crops = {
        f"{name}{n}": ImageOps.crop(SCENES[name], 9 * n)
        for name in ("chelsea", "coffee")
        for n in range(3)
    }
    library.index(folder := fill(tmp_path / "p", **crops))
    for keyword, names in {
        "cat": ["chelsea0", "chelsea1"],
        "fur, grey": ["chelsea0"],
        "cup": ["coffee0"],
        "x": ["coffee0"],
    }.items():
        run("annotate", "add", keyword, *(folder / f"{name}.jpg" for name in names))
    run("annotate", "remove", "--keyword", "x", folder)
    (table := tmp_path / "t.csv").write_text(run("annotate", "export", "--format=csv").stdout)
    before = library.annotations.export()
    assert [each.value for each in before] == ["cat", "fur, grey", "cat", "cup"]
    library.annotations.drop("keywords")
    run("annotate", "import", table)
    assert library.annotations.export() == before
    found = run.json(
        "label", "--field=keywords", "--save", folder / "chelsea2.jpg", folder / "coffee1.jpg"
    )
    assert [row["label"] for row in found] == ["cat", "fur, grey", "cup"]
    assert library.annotations.accept(min_confidence=0.9) == 2


@pytest.mark.parametrize("space", ["pixels", "appearance"])
def test_vectors_have_the_distances_of_a_query(run, library, photos, tmp_path, space):
    run("vectors", "--in", photos, "--space", space, "--out", tmp_path / "v.npz")
    with np.load(tmp_path / "v.npz") as saved:
        paths, vectors = saved["paths"], saved["vectors"]
    found = {str(m.path): m.distance for m in library.query(paths[0], space=space).matches}
    distances = np.linalg.norm((vectors - vectors[0]).astype(float), axis=1)
    assert distances == pytest.approx([found[path] for path in paths], abs=1e-4)
    run("vectors", "--out", photos / "0.png", status=1)


def test_an_export_stays_inside_overwrites_nothing_and_repeats(library, photos, tmp_path):
    (photos / "sub").mkdir()
    (photos / "5.png").rename(photos / "sub/0.png")
    library.index(photos)
    for name, label in {"0": "cat", "sub/0": "cat", "1": "../x", "2": "a/b", "3": "Cat"}.items():
        library.annotations.set(label, photos / f"{name}.png")
    (out := tmp_path / "out").joinpath("cat").mkdir(parents=True)
    (out / "cat/0.png").write_text("mine")
    done = library.export(out)
    assert [path.parent.parent for path in done.added] == [out] * 5
    assert len({path.parent.name.lower() for path in done.added}) == 4
    again = library.export(out, link=True)
    assert (again.added, again.present, (out / "cat/0.png").read_text()) == ([], 5, "mine")


def test_a_split_keeps_copies_together_and_later_runs_keep_their_sides(library, tmp_path):
    library.index(folder := fill(tmp_path / "p", **SCENES))
    library.annotations.set("x", folder)
    first = library.export(tmp_path / "out", split="60/20/20", link=True).added
    assert sorted(path.parts[-3] for path in first) == ["test", "train", "train", "train", "val"]
    library.annotations.set("x", fill(folder, **{f"{n}-2": s.reduce(2) for n, s in SCENES.items()}))
    later = library.export(tmp_path / "out", split="60/20/20", link=True).added
    assert {p.stem[:-2]: p.parent for p in later} == {p.stem: p.parent for p in first}


def test_results_show_as_pictures_and_a_list_is_no_path(library, photos):
    (photos / "0.png").rename(photos / "<b>.png")
    library.index(photos)
    page = library.query(photo(0), 2)._repr_html_()
    assert (page.count("<img"), "&lt;b&gt;.png" in page) == (2, True)
    for call in (library.index, library.query, library.label, library.forget, library.export):
        with pytest.raises(cbir.CbirError):
            call([photos])


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("id,breed\n0,a\n1,b\n", ()),
        ("0.png a\n1.png b\n", ()),
        ("My dogs,\n\nid,breed\n0,a\n1,b\n", ()),
        ("sep=;\n0.png;a;\n1.png;b;\n", ()),
        ("a;0\nb;1\n", ()),
        ("url,label\nhttps://example.org/x/0.png?w=1,a\nhttps://example.org/x/1.png,b\n", ()),
        (
            "id,image,choice,lead_time\n5,/data/upload/1/0a1b2c3d-0.png,a,2\n"
            "4,/data/upload/1/0a1b2c3e-1.png,b,3\n",
            (),
        ),
        (
            "SourceFile,FileName,Subject\nC:/x/0.png,0.png,a\n"
            "C:/x/1.png,1.png,b\nC:/x/2.png,2.png,-\n",
            (),
        ),
        (
            "path,label,note\n0.png,a,x\n1.png,b,y\n9.png,c,z\n",
            ("--columns=label", "--skip-unknown"),
        ),
        (
            "path,label\n/k/photos/0.png,a\n/k/photos/1.png,b\n/k/test/2.png,c\n",
            ("--skip-unknown",),
        ),
    ],
)
def test_other_tools_tables_import(run, library, photos, decodes, tmp_path, table, options):
    library.index(photos)
    (tmp_path / "t.csv").write_text(table)
    if options:
        run("annotate", "import", tmp_path / "t.csv", status=1)
    run("annotate", "import", tmp_path / "t.csv", *options)
    assert [(each.path.stem, each.value) for each in library.annotations.export()] == [
        ("0", "a"),
        ("1", "b"),
    ]


@pytest.mark.parametrize("folder", ["2020", "2021-05 Rome", "phone"])
def test_a_namesake_in_another_folder_is_not_taken_for_a_photo(run, tmp_path, decodes, folder):
    for seed, name in enumerate(["2019", "2020", "phone"]):
        (tmp_path / "p" / name).mkdir(parents=True)
        photo(seed).save(tmp_path / "p" / name / f"IMG_{seed}.jpg")
    run("index", tmp_path / "p")
    (table := tmp_path / "t.csv").write_text(f"path,label\n/old/{folder}/IMG_0.jpg,x\n")
    assert "matches no indexed image" in run("annotate", "import", table, status=1).stderr


def test_links_do_not_pass_for_copies(library, photos, tmp_path):
    library.index(photos)
    library.annotations.set("cat", photos / "0.png")
    library.export(tmp_path / "out", link=True)
    with pytest.raises(cbir.CbirError, match="not copies"):
        library.export(tmp_path / "out")


def test_a_repeated_period_is_refused(run):
    assert "once" in run("list", "--taken=2019", "--taken=2020", status=2).stderr


@pytest.mark.parametrize("verb", ["list", "duplicates"])
def test_in_creates_the_library_that_is_named(run, photos, db, verb):
    run(verb, "--in", photos)
    with cbir.Library(db, create=False) as library:
        assert library.info().images == 6
