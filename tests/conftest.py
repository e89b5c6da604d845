import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import cbir
from cbir.cli import cli
from cbir.spaces.models.dinov2 import Dinov2
from cbir.spaces.models.siglip import Siglip
from cbir.util.progress import silent
from tests.helpers import ROOT, SMALL, write_photos


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own libraries."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.delenv("CBIR_DB", raising=False)
    monkeypatch.delenv("CBIR_MODELS", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    monkeypatch.setattr("platformdirs.user_data_path", lambda name, **_: home / "data" / name)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name, **_: home / "cache" / name)
    return home


@pytest.fixture
def models(own_home, monkeypatch):
    """The real models, which are downloaded once and kept between runs."""
    monkeypatch.setenv("CBIR_MODELS", str(ROOT / "build" / "models"))
    try:
        for model in (Dinov2, Siglip):
            model.checkpoint.fetch(silent)
    except cbir.ArgumentError as error:
        pytest.skip(str(error))


@pytest.fixture
def no_models(tmp_path, monkeypatch):
    """A machine with no model, and a hub that cannot be reached."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("CBIR_MODELS", str(tmp_path / "models"))


@pytest.fixture
def db(tmp_path):
    return tmp_path / "library.db"


@pytest.fixture
def library(db):
    with cbir.Library(db) as library:
        yield library


@pytest.fixture
def photos(tmp_path):
    """A folder of six different photos, 0.png to 5.png."""
    write_photos(tmp_path / "photos", 6)
    return tmp_path / "photos"


@pytest.fixture
def run(db):
    """Run a command in this process, on the test's library."""

    def run(*arguments, status=0, input=None, db=db):
        env = {"CBIR_DB": db and str(db)}
        result = CliRunner().invoke(
            cli, list(map(str, arguments)), input, env, catch_exceptions=False, prog_name="cbir"
        )
        assert status in (None, result.exit_code), result.output
        return result

    run.json = lambda *arguments, **how: json.loads(run(*arguments, "--format=json", **how).stdout)
    return run


@pytest.fixture
def decodes(monkeypatch):
    """Decode in this process, which is quicker, and list the name of each file decoded."""
    from cbir.imaging import load
    from cbir.library.index import read

    names, real = [], load.decode

    def decode(stream, name, *how):
        names.append(Path(name).name)
        return real(stream, name, *how)

    def run_all(function, tasks, *_):
        yield from map(function, tasks)

    monkeypatch.setattr(load, "decode", decode)
    monkeypatch.setattr(read, "run_all", run_all)
    return names


@pytest.fixture(params=["one library", "shards"])
def either(request, tmp_path, decodes):
    """A small library, and then a set of small shards."""
    if request.param == "shards":
        opened = cbir.Shards(tmp_path / "shards", create=3, pyramid=SMALL)
    else:
        opened = cbir.Library(tmp_path / "small.db", pyramid=SMALL)
    with opened:
        yield opened
