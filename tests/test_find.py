"""`find` blends words and examples into one exact search."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import skimage.data
from PIL import Image

import cbir
from cbir.spaces.blend import blend
from cbir.spaces.registry import feature_space
from tests.helpers import answer, photo, write_photos

SUBJECTS = ("chelsea", "coffee", "rocket", "astronaut")


@pytest.fixture
def subjects(tmp_path):
    (folder := tmp_path / "subjects").mkdir()
    for name in SUBJECTS:
        picture = Image.fromarray(getattr(skimage.data, name)()).resize((240, 180))
        picture.save(folder / f"{name}.png")
        picture.convert("L").save(folder / f"{name}-grey.png")
    return folder


def names(result):
    return [match.path.stem for match in result.matches]


def test_words_and_examples_find_their_subjects(library, subjects, models):
    library.index(subjects)
    cat = subjects / "chelsea.png"
    assert set(names(library.find("A cat!", 2))) == {"chelsea", "chelsea-grey"}
    assert list(library.info().spaces) == ["text"]
    assert names(library.find("a cat", 1, not_words="black and white photo")) == ["chelsea"]
    rocket = subjects / "rocket.png"
    assert names(library.find("black and white photo", 1, like=rocket)) == ["rocket-grey"]
    assert names(library.find(k=1, like=cat)) == ["chelsea-grey"]
    others = names(library.find(like=[cat, rocket], unlike=subjects / "coffee.png"))
    assert (set(others[:2]), len(others)) == ({"chelsea-grey", "rocket-grey"}, 5)


def test_the_answer_is_a_scan_for_the_blended_vector(either, tmp_path, models):
    paths = write_photos(tmp_path / "all", 14)
    either.index(tmp_path / "all")
    model = feature_space("text").load(None, None, None)
    vectors = model.describe(np.array([cbir.load_image(p, either.pyramid.top) for p in paths]))
    words = model.describe_words(["red", "a blur"])
    query = blend(words[:1], words[1:], vectors[:2], vectors[2:3]).astype(float)
    distances = np.linalg.norm(vectors - query, axis=1)
    scan = sorted(zip(distances[3:], paths[3:], strict=True))
    terms = {"like": paths[:2], "unlike": paths[2], "not_words": "a blur"}
    radius = (scan[2][0] + scan[3][0]) / 2
    for limits, count in (({"k": 5}, 5), ({"k": 99}, 11), ({"epsilon": radius}, 3)):
        expected = [(path, pytest.approx(distance, abs=1e-6)) for distance, path in scan[:count]]
        assert answer(either.find("red", **terms, **limits)) == expected


def test_the_command_has_the_formats_and_filter_of_query(run, subjects, photos, tmp_path, models):
    run("index", photos)
    found = run.json("find", "a", "cup", "of", "coffee", "--in", subjects, "-k", 20)
    assert len(found["matches"]) == 8
    assert set(found["matches"][0]) == {"path", "distance"}
    assert "coffee" in found["matches"][0]["path"]
    piped = (subjects / "rocket.png").read_bytes()
    page = tmp_path / "page.html"
    listed = run("find", "<b>", "--like=-", "-k1", "--format=paths", "--html", page, input=piped)
    assert listed.stdout == f"{subjects / 'rocket.png'}\n"
    assert "&lt;b&gt;" in page.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "say what to find"),
        (["--unlike", "0.png"], "say what to find"),
        (["--not", "people"], "say what to find"),
        ([""], "no words"),
        ([" ?! ", "--like", "0.png"], "no words"),
        (["dog", "--not", ""], "no words"),
        (["dog " * 1000], "too long"),
        (["caf\udce9"], "encoding"),
        (["--like", "0.png", "1.png"], "Put --like before each"),
        (["dog", "--not", "1.png"], "Put --unlike before each"),
        (["a", "beach", "--not", "red", "buses"], "put quotes"),
        (["--like", "0.png", "--not", "red", "buses"], "put quotes"),
        (["--like", "absent.png"], "No such file"),
        (["dog", "-k0"], "at least 1"),
    ],
)
def test_a_bad_search_is_refused_before_any_work(
    run, db, photos, arguments, message, no_models, monkeypatch
):
    monkeypatch.chdir(photos)
    assert message in run("find", *arguments, "--in", photos, status=None).stderr
    assert not db.exists()


def test_words_past_the_models_length_build_nothing(library, photos, models):
    library.index(photos)
    with pytest.raises(cbir.ArgumentError, match="65 tokens and the model reads 64"):
        library.find("dog " * 64)
    with pytest.raises(cbir.ArgumentError, match="both like and unlike"):
        library.find(like=photos / "0.png", unlike=photo(0))
    with pytest.raises(cbir.ArgumentError, match='needs the space "text"'):
        library.find("dog", space="semantic")
    assert library.info().spaces == {}


def test_query_by_a_word_points_to_find(run):
    assert "cbir find 'a dog'" in run("query", "a", "dog", status=1).stderr
    assert "cbir find" not in run("query", "dog.jpg", status=1).stderr


def test_an_empty_library_needs_no_model(library, no_models):
    assert library.find("dog").matches == library.find(like=photo(0)).matches == []


def test_only_a_command_that_names_a_space_downloads_its_model(
    run, photos, models, request, monkeypatch
):
    run("index", photos, "--space=semantic")
    run("annotate", "set", "a", photos / "0.png")
    request.getfixturevalue("no_models")
    asked = []
    monkeypatch.setattr(
        "cbir.spaces.models.checkpoint.Checkpoint._download",
        lambda self, *_: asked.append(self.name) or sys.exit(9),
    )
    assert len(run.json("find", "--like", photos / "0.png")["matches"]) == 5
    (new,) = write_photos(photos, 1, first=30)
    assert "`cbir index --space semantic` downloads it" in run("index").stderr
    assert "appearance" in run("label").stderr
    assert asked == []
    for arguments in (["index", "--space=semantic"], ["find", "--like", new], ["find", "dog"]):
        run(*arguments, status=9)
    assert [name.split("/")[0] for name in asked] == ["facebook", "facebook", "google"]


def test_with_no_network_and_no_model_one_line_says_what_to_do(run, photos, no_models):
    run("index", photos)
    *_, error = run("find", "dog", status=1).stderr.splitlines()
    assert error.startswith("Error: cannot download")
    assert "Try again when online" in error
    assert run.json("info")["spaces"] == {}


def test_the_built_in_models_need_neither_torch_nor_the_hubs_client(db, photos, models):
    program = f"""
import os, sys, cbir
sys.modules.update(torch=None, transformers=None, huggingface_hub=None)
with cbir.Library({str(db)!r}) as library:
    library.index({str(photos)!r})
    assert len(library.find("a dog").matches) == 6
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_build_that_is_interrupted_goes_on_where_it_stopped(
    library, tmp_path, models, monkeypatch
):
    def interrupt(job, done, total):
        if job.startswith("Computing") and done >= 4:
            raise KeyboardInterrupt

    monkeypatch.setattr("cbir.library.index.features.BATCH", 4)
    monkeypatch.setattr("cbir.library.index.features._COMMIT_SECONDS", 0)
    write_photos(tmp_path / "all", 10)
    library.index(tmp_path / "all")
    with pytest.raises(KeyboardInterrupt):
        library.find(like=photo(0), progress=interrupt)
    totals = set()
    found = library.find(like=photo(0), progress=lambda job, done, total: totals.add(total))
    assert (totals - {None}, len(found.matches)) == ({6}, 10)


@pytest.mark.parametrize(("reply", "space"), [("y\n", "semantic"), ("\n", "appearance")])
def test_in_a_terminal_label_offers_the_semantic_space(
    run, photos, reply, space, models, monkeypatch
):
    run("index", photos)
    run("annotate", "set", "a", shutil.copy(photos / "0.png", photos / "copy.png"))
    assert "Build it?" not in run("label", input="y\n").stderr
    monkeypatch.setattr("cbir.cli.predict.is_interactive", lambda: True)
    offer, settings = run("label", input=reply).stderr.split("Build it?")
    assert "7 images" in offer
    assert space in settings


def test_what_a_search_in_a_folder_built_is_not_built_again(run, photos, decodes):
    (inner,) = write_photos(photos / "inner", 1, first=40)
    run("query", inner, "--in", photos, "--space=appearance", db=None)
    decodes.clear()
    assert len(run.json("query", inner, "--in", inner.parent, db=None)[0]["matches"]) == 1
    run("index", photos, db=None)
    assert (list(run.json("info", db=None)["spaces"]), decodes) == (["appearance"], [])
