"""Several libraries answer as one, here and on a real Dask cluster."""

import shutil
import socket
import threading

import psutil
import pytest

import cbir
from cbir.library.cluster import dask
from support.cluster import dask_cluster
from tests.helpers import SMALL, answer, counts, everything, photo, sql, wait_for, write_photos


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """One library and five shards of the same photos, with copies that fall in different shards."""
    folder = tmp_path_factory.mktemp("twins")
    paths = write_photos(folder / "photos" / "a", 50, suffix="bmp")
    paths += write_photos(folder / "photos" / "b", 30, first=50, suffix="bmp")
    for number in range(12):
        shutil.copy(paths[number % 3], folder / "photos" / f"copy{number}.bmp")
    rows = (f"{path},{'xyz'[number % 3]},{number % 7}" for number, path in enumerate(paths[:60]))
    (folder / "t.csv").write_text("\n".join(["path,label,score", *rows]))
    with (
        cbir.Library(folder / "one.db", pyramid=SMALL) as one,
        cbir.Shards(folder / "shards", create=5, pyramid=SMALL) as many,
    ):
        for each in (one, many):
            assert each.index(folder / "photos", space="appearance").added == 92
            each.annotations.from_table(folder / "t.csv")
        yield folder, one, many


@pytest.fixture(scope="module")
def address():
    with dask_cluster(2) as (address, _):
        yield address


def assert_same_answers(folder, one, many):
    asked = [photo(900), folder / "photos" / "copy1.bmp", folder / "photos" / "b" / "70.bmp"]
    edge = one.query(asked[0], 12).matches[-1].distance
    for how in (
        {"k": 1},
        {"k": 7, "exclude_self": True},
        {"k": 500, "metric": "l1"},
        {"epsilon": edge},
        {"k": 5, "epsilon": edge, "within": folder / "photos" / "b"},
        {"k": 4, "any_orientation": True},
        {"k": 6, "space": "appearance", "weights": {"shape": 0.5}},
    ):
        ours, theirs = many.query_many(asked, **how), one.query_many(asked, **how)
        assert list(map(answer, ours)) == list(map(answer, theirs)), how
        assert ours[0].cost.full_scan == theirs[0].cost.full_scan
    for images in ((), (folder / "photos", photo(900))):
        for space in ("pixels", "appearance"):
            how = {"space": space, "explain": True}
            assert many.label(*images, **how) == one.label(*images, **how)
            assert many.score(*images, **how) == one.score(*images, **how)


def test_shards_give_exactly_the_answers_of_one_library(twins):
    folder, one, many = twins
    assert_same_answers(folder, one, many)
    assert many.annotations.export() == one.annotations.export()
    assert min(sql(path, "SELECT count(*) FROM files")[0][0] for path in many.paths) > 0


@pytest.mark.parametrize("field", ["label", "score"])
def test_shards_are_tuned_and_audited_as_one_library_is(twins, tmp_path, field):
    folder, one, _ = twins
    with cbir.Shards(shutil.copytree(folder / "shards", tmp_path / "shards")) as many:
        assert many.audit(field) == one.audit(field)
        tuned = many.tune(field)
        assert tuned == one.tune(field, save=False)
    best = "SELECT json_extract(tuned, '$.best') FROM fields WHERE name = ?"
    assert [sql(path, best, field) for path in many.paths] == [[(tuned.settings.space,)]] * 5


def test_shards_list_and_show_their_images_as_one_library_does(twins):
    folder, one, many = twins
    for how in ({}, {"label": "x", "offset": 5, "limit": 9}, {"within": folder / "photos/b"}):
        ours, theirs = many.images.page(**how), one.images.page(**how)
        assert ours.total == theirs.total
        assert [(i.path, i.annotations) for i in ours.images] == [
            (i.path, i.annotations) for i in theirs.images
        ]
    for match in many.query(photo(900)).matches:
        assert many.images.thumbnail(match.id) == one.images.thumbnail(match.path)


def test_a_space_is_scaled_on_the_photos_that_the_same_run_adds(either, photos):
    either.index(photos)
    write_photos(photos, 4, first=10)
    either.index(space="appearance")
    assert either.info().spaces["appearance"]["scaled_on"] == 10


def test_a_collection_is_relocated_in_every_shard(either, photos, tmp_path):
    either.index(photos)
    new = photos.rename(tmp_path / "new")
    assert either.relocate(photos, new) == 6
    assert (everything(either), counts(either.index())) == (set(new.iterdir()), {"unchanged": 6})


def test_so_they_do_on_a_cluster(twins, address):
    folder, one, _ = twins
    with cbir.Shards(folder / "shards", cluster=address) as many:
        assert_same_answers(folder, one, many)


def test_sharing_the_radius_saves_full_comparisons(twins):
    many = twins[2]
    together = sum(
        many.query(photo(seed), 5).cost.stages[-1].candidates for seed in range(900, 910)
    )
    apart = []
    for path in many.paths:
        with cbir.Library(path) as shard:
            apart += [shard.query(photo(seed), 5) for seed in range(900, 910)]
    assert together < 0.6 * sum(result.cost.stages[-1].candidates for result in apart)


def test_db_may_repeat_and_overlap_and_unlike_libraries_are_refused(run, photos, tmp_path):
    write_photos(tmp_path / "more", 3, first=10)
    dbs = {name: tmp_path / f"{name}.db" for name in ("first", "second", "small")}
    run("index", photos, "--space=appearance", db=dbs["first"])
    run("index", photos, tmp_path / "more", "--space=appearance", db=dbs["second"])
    run("index", photos, "--pyramid", SMALL, db=dbs["small"])
    both, query = ("--db", dbs["first"], "--db", dbs["second"]), ("query", photos / "0.png")
    assert (
        run.json(*query, "-k8", *both)[0]["matches"]
        == run.json(*query, "-k8", db=dbs["second"])[0]["matches"]
    )
    complaint = run(*query, *both, "--db", dbs["small"], status=1).stderr
    assert "small.db differ in their pyramid" in complaint
    assert (
        "second.db differ in their feature scaling"
        in run(*query, *both, "--space=appearance", status=1).stderr
    )
    run("refit", *both)
    assert len(run.json(*query, *both, "--space=appearance")[0]["matches"]) == 9


def test_commands_that_do_not_work_on_shards_say_so(run, twins):
    for arguments in (
        "duplicates",
        "serve",
        "report cost --out x",
        "query x --copies",
    ):
        assert "work on shards" in run(*arguments.split(), db=twins[0] / "shards", status=1).stderr


def test_a_missing_shard_is_an_error(run, twins, tmp_path):
    folder = shutil.copytree(twins[0] / "shards", tmp_path / "shards")
    (folder / "shard-0003-of-0005.db").unlink()
    image = twins[0] / "photos" / "copy0.bmp"
    for arguments in (
        ("query", image),
        ("label",),
        ("index",),
        ("index", image.parent, "--shards=5"),
    ):
        assert (
            "0003-of-0005.db: this shard is missing" in run(*arguments, db=folder, status=1).stderr
        )
    assert "is fixed" in run("index", image.parent, "--shards=2", db=folder, status=1).stderr


def test_indexing_on_a_cluster_is_incremental_and_follows_moves(address, photos, tmp_path):
    with cbir.Shards(tmp_path / "shards", create=8, cluster=address) as many:
        assert counts(many.index(photos, space="appearance")) == {"added": 6}
        many.annotations.set("cat", photos / "0.png", photos / "1.png")
        (photos / "0.png").rename(photos / "renamed.png")
        shutil.copy(photos / "1.png", photos / "elsewhere.png")
        for seed in (1, 2):
            (photos / f"{seed}.png").unlink()
        new = write_photos(photos, 12, first=10)
        (photos / "link.png").hardlink_to(new[0])
        (photos / "empty.png").touch()
        assert counts(many.index()) == {
            "added": 12,
            "moved": 2,
            "missing": 1,
            "unchanged": 3,
            "failed": 1,
        }
        assert [each.path.name for each in many.annotations.export()] == [
            "elsewhere.png",
            "renamed.png",
        ]
        assert [answer(many.query(path, 1, space="appearance")) for path in new] == [
            [(path, 0)] for path in new
        ]
        assert many.check() == []


def test_workers_that_cannot_see_the_photos_are_refused_before_any_work(
    address, photos, tmp_path, monkeypatch
):
    with cbir.Shards(tmp_path / "shards", create=2, cluster=address) as many:
        client = many._shards.runner._client
        real = client.run
        monkeypatch.setattr(
            client,
            "run",
            lambda *a, **k: {
                w: found | {bytes(photos): False} for w, found in real(*a, **k).items()
            },
        )
        with pytest.raises(cbir.CbirError, match=f"does not see {photos}"):
            many.index(photos)
        assert many.info().folders == []


def test_workers_killed_while_indexing_and_querying_lose_and_double_nothing(tmp_path, monkeypatch):
    paths = write_photos(tmp_path / "photos", 240, suffix="jpg")
    with (
        dask_cluster(3) as (address, processes),
        cbir.Shards(tmp_path / "shards", create=6, cluster=address) as many,
    ):
        killer = threading.Thread(
            target=lambda: (wait_for(processes[1].children), processes[1].kill())
        )
        killer.start()
        many.index(tmp_path / "photos")
        killer.join()
        assert (everything(many), many.info().images, many.check()) == (set(paths), 240, [])

        expected, real = answer(many.query(photo(900), 50)), dask.OnDask._workers
        victims = [processes[2]]

        def workers_then_a_kill(self):
            found = real(self)
            while victims:
                victims.pop().kill()
            return found

        monkeypatch.setattr(dask.OnDask, "_workers", workers_then_a_kill)
        assert answer(many.query(photo(900), 50)) == expected
        monkeypatch.setattr(dask, "_SECONDS_WITHOUT_WORKERS", 1)
        victims.append(processes[3])
        with pytest.raises(cbir.CbirError, match="no workers"):
            many.query(photo(900))


def test_an_unreachable_scheduler_is_a_clear_error_and_creates_nothing(run, photos, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        cluster = f"--cluster=127.0.0.1:{unused.getsockname()[1]}"
        result = run("index", photos, "--shards=2", cluster, db=tmp_path / "shards", status=1)
    assert "cannot reach a Dask scheduler" in result.stderr
    assert not (tmp_path / "shards").exists()


def test_a_local_cluster_has_its_own_keys_and_stays_on_loopback(twins):
    folder, one, _ = twins
    with cbir.Shards(folder / "shards", cluster="local") as many:
        assert answer(many.query(photo(900))) == answer(one.query(photo(900)))
        assert many._shards.runner._client.scheduler.address.startswith("tls://")
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = {
            c.laddr.ip for each in family for c in each.net_connections() if c.status == "LISTEN"
        }
    assert listening == {"127.0.0.1"}


def test_a_refused_folder_begins_no_space(tmp_path, photos):
    with cbir.Shards(tmp_path / "shards", create=2, pyramid=SMALL) as shards:
        shards.index(photos)
        with pytest.raises(cbir.ArgumentError, match="no such folder"):
            shards.index(tmp_path / "absent", space="appearance")
        assert not shards.info().spaces
