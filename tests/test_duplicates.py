import io
import os
import random
import shutil
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import cbir
from cbir.matching import finder
from cbir.matching.copy_pair import CopyPair, Side
from cbir.matching.finder import CopyFinder
from cbir.search.products import InvertedFile
from support import edits
from support.raw import dng
from tests.helpers import (
    answer,
    distance,
    encoded,
    needs_linux,
    obey_permissions,
    photo,
    run_process,
    sql,
    write_photos,
)
from tests.pictures import CAT, SCENES, fill

RNG = random.Random


def grouped(groups):
    return {g.keep.name: sorted(copy.path.name for copy in g.copies) for g in groups}


@pytest.mark.parametrize(("count", "least_found"), [(3000, 1), (9000, 0.97)])
def test_the_inverted_file_finds_a_near_vector_of_another_owner(count, least_found):
    rng = np.random.default_rng(0)
    spread = rng.normal(size=(count, 64)) / np.arange(1, 65) ** 0.5
    near = spread[:500] + 0.3 * rng.normal(size=(500, 64)) / np.arange(1, 65) ** 0.5
    vectors, queries = (
        np.rint(127 * x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.int8)
        for x in (spread, near)
    )
    index, best = (
        InvertedFile(vectors, np.arange(count) // 2),
        (queries.astype(int) @ vectors.T).argmax(1),
    )
    assert np.mean(index.nearest(queries, np.full(500, -1))[0] == best) >= least_found
    assert (index.nearest(queries, best // 2)[0] // 2 != best // 2).all()


def test_every_kind_of_copy_is_grouped_and_named(run, library, tmp_path):
    folder = fill(tmp_path / "photos", **SCENES)
    with Image.open(folder / "chelsea.jpg") as saved:
        cat = saved.convert("RGB")
    ImageDraw.Draw(marked := cat.copy()).text((20, 310), "Studio 54", "white", font_size=30)
    copies = {
        "resized": cat.resize((160, 120)),
        "mirrored": ImageOps.mirror(cat),
        "rotated": cat.rotate(90, expand=True),
        "brightened": ImageEnhance.Brightness(cat).enhance(1.2),
        "greyscale": cat.convert("L"),
        "watermarked": marked,
        "cropped": cat.crop((80, 10, 460, 300)),
        "bordered": ImageOps.expand(cat, 40, "white"),
        "tilted": cat.rotate(2.5, Image.Resampling.BICUBIC),
        "cropped, greyscale, mirrored": ImageOps.mirror(cat.crop((0, 50, 400, 330))).convert("L"),
    }
    fill(folder, **copies)
    cat.save(folder / "recompressed.jpg", quality=35)
    cat.save(folder / "converted.bmp")
    shutil.copy(folder / "chelsea.jpg", folder / "identical.jpg")
    run("index", folder)
    (group,) = run.json("duplicates", "--html", tmp_path / "page.html")
    assert group["keep"] == str(folder / "chelsea.jpg")
    assert all(
        reason in group["reason"] for reason in ("uncropped", "more pixels", "first generation")
    )
    found = {os.path.basename(copy["path"])[:-4]: copy["change"] for copy in group["copies"]}
    assert found == {name: name for name in [*copies, "recompressed", "converted", "identical"]}
    assert (tmp_path / "page.html").read_text().count("data:image/jpeg") == 14
    matches = run.json("query", folder / "cropped.jpg", "--copies", "--exclude-self")[0]["matches"]
    assert {"chelsea.jpg", "rotated.jpg"} < {os.path.basename(match["path"]) for match in matches}
    assert len(library.copies_of(CAT)) == 14
    assert library.check() == []


def test_two_edits_at_once_are_found(library, tmp_path):
    sources = sorted(fill(tmp_path / "sources", **SCENES).iterdir())
    found = 0
    for seed in range(6):
        truth = edits.make_set(sources, tmp_path / str(seed), 5, seed)
        library.index(tmp_path / str(seed))
        library.forget(tmp_path / str(seed - 1)) if seed else None
        pairs = {
            tuple(sorted([keep, *copies])) for keep, copies in grouped(library.duplicates()).items()
        }
        assert pairs <= truth.keys()
        found += len(pairs)
    assert found >= 27


def plain_pictures(seed):
    rng, words = np.random.default_rng(seed), RNG(seed)
    page = Image.new("L", (850, 1100), "white")
    pen = ImageDraw.Draw(page)
    pen.text((80, 50), "MINUTES", font_size=44)
    for y in range(140, 1000, 22):
        pen.text((80, y), "".join(words.choices("etaoin shrdlu ", k=95)), font_size=16)
    framed, on_white = SCENES["immunohistochemistry"].copy(), Image.new("RGB", (480, 360), "white")
    framed.paste(list(SCENES.values())[seed].resize((280, 180)), (100, 90))
    on_white.paste(list(SCENES.values())[seed].crop((200, 100, 290, 190)), (195, 135))
    sky = np.linspace(0, 40, 300)[:, None, None] + (90, 140, 210) + rng.normal(0, 2, (300, 400, 3))
    black = Image.new("RGB", (400 + seed, 300))
    kinds = {
        "page": page,
        "framed": framed,
        "white": on_white,
        "sky": Image.fromarray(sky.astype("u1")),
        "black": black,
    }
    return {f"{name}-{seed}": image for name, image in kinds.items()}


def test_pictures_are_not_grouped_for_being_plain(library, tmp_path):
    for seed in range(4):
        fill(tmp_path / "plain", **plain_pictures(seed))
    library.index(tmp_path / "plain")
    assert library.duplicates() == []
    shutil.copy(tmp_path / "plain" / "black-0.jpg", tmp_path / "plain" / "twin.jpg")
    library.index()
    assert grouped(library.duplicates()) == {"black-0.jpg": ["twin.jpg"]}


def test_a_burst_is_only_similar(library, tmp_path):
    frames = {}
    for number in range(3):
        frames[f"frame{number}"] = frame = SCENES["coffee"].copy()
        frame.paste(SCENES["astronaut"].crop((150, 40, 270, 170)), (120 + 14 * number, 130))
    library.index(fill(tmp_path / "burst", cat=CAT, **frames))
    assert library.duplicates() == []
    (group,) = library.duplicates("similar")
    assert [copy.change for copy in group.copies] == ["similar"] * 2


def test_groups_do_not_chain(library, tmp_path):
    scene = SCENES["astronaut"].resize((900, 900))
    zooms = {f"{n}": ImageOps.crop(scene, round(450 * (1 - 0.75**n))) for n in range(5)}
    library.index(fill(tmp_path / "zoom", **zooms))
    groups = library.duplicates()
    assert groups
    for group in groups:
        assert {copy.path for copy in group.copies} < {
            m.path for m in library.copies_of(group.keep)
        }
        assert len(group.copies) < 4


def test_only_new_pictures_are_compared_and_either_may_be_the_crop(library, tmp_path, monkeypatch):
    box = (70, 20, 470, 300)
    folder = fill(
        tmp_path / "photos", cat=CAT, cat2=ImageOps.mirror(CAT), cup2=SCENES["coffee"].crop(box)
    )
    library.index(folder)
    first, verified, real = library.duplicates(), [], finder.verify
    monkeypatch.setattr(finder, "verify", lambda *given: verified.extend(given[1]) or real(*given))
    assert (library.duplicates(), verified) == (first, [])
    library.index(fill(folder, cup=SCENES["coffee"]))
    assert grouped(library.duplicates()) == {"cat.jpg": ["cat2.jpg"], "cup.jpg": ["cup2.jpg"]}
    assert len(verified) == 1
    library.forget(folder / "cat2.jpg")
    assert (len(library.duplicates()), library.check()) == (1, [])


def test_many_identical_files_make_one_group_and_no_pairs(library, tmp_path):
    data = encoded(CAT.resize((48, 36)), "JPEG")
    for number in range(300):
        (tmp_path / f"{number}.jpg").write_bytes(data)
    library.index(tmp_path)
    (group,) = groups = library.duplicates()
    assert (len(group.copies), groups.size) == (299, 299 * len(data))
    assert sql(library.path, "SELECT * FROM links") == []


@pytest.fixture
def shoebox(run, tmp_path):
    """a, b and c are the same bytes, and small is an edited copy."""
    folder = fill(tmp_path / "shoebox", a=CAT, small=CAT.resize((240, 180)))
    for name in "bc":
        shutil.copy(folder / "a.jpg", folder / f"{name}.jpg")
    run("index", folder)
    return folder


def surplus(run, *options):
    return sorted(
        map(os.path.basename, run("duplicates", "--format=paths", *options).stdout.splitlines())
    )


def test_paths_lists_only_identical_files_unless_told(run, shoebox):
    assert surplus(run) == ["b.jpg", "c.jpg"]
    assert surplus(run, "--strictness=copies") == ["b.jpg", "c.jpg", "small.jpg"]
    assert len(list(shoebox.iterdir())) == 4


def test_paths_never_lists_a_changed_file_or_the_last_on_disk(run, shoebox):
    (shoebox / "a.jpg").unlink()
    assert surplus(run) == ["c.jpg"]
    photo(0).save(shoebox / "b.jpg")
    assert surplus(run) == []
    assert surplus(run, "--strictness=copies") == ["small.jpg"]
    (shoebox / "c.jpg").unlink()
    assert surplus(run, "--strictness=copies") == []


def test_paths_never_lists_a_link_its_target_or_half_a_name(run, shoebox):
    (shoebox / "hard.jpg").hardlink_to(shoebox / "a.jpg")
    (shoebox / "soft.jpg").symlink_to("b.jpg")
    shutil.copy(shoebox / "a.jpg", shoebox / "a.jpg\nmore.jpg")
    run("index")
    assert surplus(run) == ["c.jpg"]
    assert run("duplicates", "-0").stdout.count("\0") == 2


def test_paths_never_splits_a_raw_file_from_its_jpeg(run, tmp_path):
    scene = CAT.copy()
    scene.paste("white", (0, 0, 96, 64))
    folder = fill(tmp_path / "shoot", shot=scene, export=scene.resize((300, 225)))
    (folder / "shot.DNG").write_bytes(dng(scene))
    run("index", folder)
    assert len(run.json("duplicates")[0]["copies"]) == 2
    assert surplus(run, "--strictness=copies") == ["export.jpg"]


def test_one_folder_against_another(run, library, shoebox, tmp_path):
    card = fill(
        tmp_path / "card", large=CAT.resize((960, 720)), new=SCENES["rocket"], new2=SCENES["rocket"]
    )
    shutil.copy(shoebox / "a.jpg", card / "same.jpg")
    assert "not indexed" in run("duplicates", "--in", shoebox, "--against", card, status=1).stderr
    assert surplus(run, "--in", card, "--against", shoebox) == ["same.jpg"]
    run("index", tmp_path)
    assert grouped(library.duplicates(within=card, against=shoebox)) == {
        "a.jpg": ["large.jpg", "same.jpg"]
    }
    assert surplus(run, "--in", card, "--against", shoebox) == ["same.jpg"]
    assert surplus(run, "--in", tmp_path, "--against", shoebox) == ["same.jpg"]
    assert surplus(run, "--in", card, "--against", tmp_path) == []
    assert surplus(run, "--in", card) == ["new2.jpg"]


def test_not_duplicates_is_remembered_across_a_move(run, library, shoebox):
    run("distinct", shoebox / "b.jpg", shoebox / "small.jpg")
    (shoebox / "small.jpg").rename(shoebox / "moved.jpg")
    run("index")
    assert grouped(library.duplicates()) == {"a.jpg": ["b.jpg", "c.jpg"]}
    run("distinct", shoebox / "a.jpg", shoebox / "b.jpg")
    assert library.duplicates() == []
    run("distinct", shoebox, "--undo")
    assert len(library.duplicates()[0].copies) == 3


@needs_linux
def test_a_read_only_library_is_searched_all_the_same(db, shoebox):
    db.chmod(0o400)
    assert "resized" in run_process("duplicates", "--db", db, preexec_fn=obey_permissions).stdout


def test_a_page_never_replaces_a_photo(run, shoebox):
    before = (shoebox / "a.jpg").read_bytes()
    run("duplicates", "--html", shoebox / "a.jpg", status=1)
    run("query", shoebox / "b.jpg", "--html", shoebox / "a.jpg", status=1)
    assert (shoebox / "a.jpg").read_bytes() == before


def test_edited_copies_do_not_vouch_in_tuning(library, tmp_path):
    for number, scene in enumerate(SCENES.values()):
        folder = fill(
            tmp_path / f"label{number}", a=scene, b=ImageOps.crop(scene, 8), c=scene.reduce(2)
        )
        library.index(folder)
        library.annotations.from_folders(folder)
    assert library.tune(space="pixels").error == 1


def test_any_orientation_is_the_least_distance_over_turns_of_the_original(library, tmp_path):
    query = photo(0, (300, 200))
    images = {tmp_path / f"{seed}.png": photo(seed, (200, 300)) for seed in range(1, 25)}
    images[tmp_path / "turned.png"] = query.rotate(90, expand=True)
    for path, image in images.items():
        image.save(path, compress_level=0)
    library.index(tmp_path)
    turns = [cbir.load_image(each) for each in (query, *map(query.transpose, Image.Transpose))]
    truth = sorted(
        (min(distance(cbir.load_image(x), turn) for turn in turns), p) for p, x in images.items()
    )
    exif = Image.Exif()
    exif[0x0112] = 3
    for asked in (query, encoded(query.rotate(180), "PNG", exif=exif)):
        result = library.query(asked, 6, any_orientation=True)
        assert [pair[::-1] for pair in answer(result)] == truth[:6]
        assert result.matches[0].change == "rotated"
    assert Image.open(io.BytesIO(library.images.thumbnail(tmp_path / "1.png"))).size == (160, 240)


def test_groups_are_the_same_when_asked_for_again(library, photos, monkeypatch):
    """Where being a copy is not transitive, links found while grouping lead to other groups."""
    library.index(write_photos(photos, 14)[0].parent)
    library.duplicates()
    side = Side([[1, 0, 0.5], [0, 1, 0.5]], None, False, False, 100, 50)
    link = CopyPair(True, 0.01, False, side, side, confirmed=True)
    pairs = list(combinations(range(1, 15), 2))
    for seed in range(40):
        rng = np.random.default_rng(seed)
        copies = {pair for pair in pairs if rng.random() < 0.5}
        scanned = {pair: link for pair in sorted(copies) if rng.random() < 0.3}
        sql(library.path, "DELETE FROM links")

        def compare(self, wanted, _, copies=copies):
            for pair in {tuple(sorted(each)) for each in wanted} - self.verdicts.keys():
                self.note(pair, link if pair in copies else None)

        monkeypatch.setattr(
            CopyFinder, "scan", lambda self, *_, found=scanned: self.verdicts.update(found)
        )
        monkeypatch.setattr(CopyFinder, "compare", compare)
        assert list(library.duplicates()) == list(library.duplicates())


def test_dismissing_an_edited_copy_leaves_an_identical_pair(library, shoebox):
    library.not_duplicates(shoebox)
    assert grouped(library.duplicates()) == {"a.jpg": ["b.jpg", "c.jpg"]}


def test_one_file_can_be_taken_out_and_put_back(library, shoebox):
    a, b, c, small = sorted(shoebox.iterdir())
    library.decisions.take_out(c, a, b, small)
    assert grouped(library.duplicates()) == {"a.jpg": ["b.jpg", "small.jpg"]}
    library.decisions.take_out(small, a, b)
    assert grouped(library.duplicates()) == {"a.jpg": ["b.jpg"]}
    newest, oldest = library.decisions.dismissals()
    assert (newest.taken_out, oldest.taken_out) == (small, c)
    library.decisions.restore(oldest.id)
    assert grouped(library.duplicates()) == {"a.jpg": ["b.jpg", "c.jpg"]}


def test_the_latest_choice_and_then_a_preferred_folder_name_the_keeper(run, library, shoebox):
    album = fill(shoebox / "album", sent=CAT.resize((300, 225)))
    run("index")
    (group,) = run.json("duplicates", "--prefer", album, "--strictness=copies")
    assert (group["keep"], group["reason"]) == (str(album / "sent.jpg"), "in a preferred folder")
    assert [c["path"] for c in group["copies"] if not c["withheld"]] == [str(shoebox / "small.jpg")]
    library.decisions.keep(shoebox / "b.jpg")
    library.decisions.keep(shoebox / "c.jpg")
    assert library.duplicates(prefer=album)[0].keep == shoebox / "c.jpg"
    library.decisions.keep(shoebox / "c.jpg", undo=True)
    assert library.duplicates()[0].keep == shoebox / "b.jpg"
