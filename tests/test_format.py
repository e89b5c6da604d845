"""Stored libraries keep opening."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import cbir
from cbir.store import migrate, schema
from cbir.store.connect import connect
from tests.helpers import sql

FIXTURES = Path(__file__).with_name("libraries")


def test_the_revisions_build_what_a_new_library_has(library, tmp_path):
    assert ScriptDirectory(str(migrate.REVISIONS)).get_current_head() == str(schema.VERSION)
    (built := tmp_path / "built.db").touch()
    migrate.upgrade(built)
    with connect(built) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    for question in (
        "SELECT name, replace(sql, char(10, 9), '') FROM sqlite_master "
        "WHERE name != 'alembic_version' ORDER BY name",
        "SELECT * FROM alembic_version, pragma_user_version",
    ):
        assert sql(built, question) == sql(library.path, question)


@pytest.mark.parametrize("version", range(1, schema.VERSION + 1))
def test_a_library_of_every_version_opens_whole(db, version):
    """Each fixture has three gradients. The first is labelled and scored; the last is missing."""
    db.write_bytes(gzip.decompress((FIXTURES / f"v{version}.db.gz").read_bytes()))
    assert sql(db, "PRAGMA user_version") == [(version,)]
    with cbir.Library(db) as library:
        assert library.check() == []
        info = library.info()
        assert (info.images, info.missing, info.failures, info.excludes) == (2, 1, 1, ["*.gif"])
        gradient = np.indices((18, 24, 3)).sum(axis=0).astype(np.uint8)
        found = [(str(m.path), m.distance) for m in library.query(gradient).matches]
        assert found == [("/photos/0.png", 0), ("/photos/1.png", 50 * 36)]
        assert [each.value for each in library.annotations.export()] == ["dark", 2.5]
        assert [each.value for each in library.annotations.export(predicted=True)] == ["dark"]
        assert library.query(gradient, space="appearance").matches[0].distance == 0


@pytest.fixture
def next_revision(tmp_path, monkeypatch):
    """Pretend that a later release added a revision with the given body."""

    def add(*statements):
        revisions = shutil.copytree(migrate.REVISIONS, tmp_path / "migrations")
        (revisions / "versions" / "next.py").write_text(
            f"from alembic import op\nrevision = '{schema.VERSION + 1}'\n"
            f"down_revision = '{schema.VERSION}'\ndef upgrade():\n    " + "\n    ".join(statements)
        )
        monkeypatch.setattr(migrate, "REVISIONS", revisions)
        monkeypatch.setattr(schema, "VERSION", schema.VERSION + 1)

    return add


def test_an_upgrade_makes_a_backup_and_keeps_the_children_of_rebuilt_tables(
    run, db, photos, next_revision
):
    run("index", photos)
    old = schema.VERSION
    next_revision("with op.batch_alter_table('pictures', recreate='always'): pass")
    assert run.json("index")["unchanged"] == 6
    assert sql(db, "PRAGMA user_version") == [(old + 1,)]
    backup = db.with_name(f"library.db.v{old}.backup")
    assert sql(backup, "SELECT count(*), user_version FROM files, pragma_user_version") == [
        (6, old)
    ]


@pytest.mark.parametrize("fault", ["op.execute('nonsense')", "op.execute('DELETE FROM pictures')"])
def test_a_failed_upgrade_changes_nothing(run, db, photos, next_revision, fault):
    run("index", photos)
    before = db.read_bytes()
    next_revision("op.drop_table('failures')", fault)
    run("index", status=1)
    assert db.read_bytes() == before


def test_a_library_from_a_newer_version_is_refused_untouched(run, db, photos):
    run("index", photos)
    sql(db, f"PRAGMA user_version = {schema.VERSION + 1}")
    before = db.read_bytes()
    assert "newer cbir" in run("index", photos, status=1).stderr
    assert db.read_bytes() == before


def test_a_closed_library_is_one_file_that_can_be_copied(run, db, photos, tmp_path):
    run("index", photos)
    assert sorted(tmp_path.iterdir()) == [db, photos]
    copy = shutil.copy(db, tmp_path / "what? 100% #1.db")
    assert run.json("info", db=copy)["images"] == 6
