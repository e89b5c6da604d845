"""The built-in models give transformers' vectors, and arrive whole."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import skimage.data

import cbir
from cbir.spaces.models import torch_model
from cbir.spaces.models.checkpoint import Checkpoint, Published
from cbir.spaces.registry import feature_space
from cbir.util.progress import silent
from tests.helpers import answer, photo, sql, write_photos

needs_torch = pytest.mark.skipif(not torch_model.installed(), reason="needs the semantic extra")
IMAGES = np.array([cbir.load_image(each()) for each in (skimage.data.chelsea, skimage.data.coffee)])
TEXTS = ["A dog, on a  BEACH!", "crème brûlée 犬 2019", "dog " * 63]
CONTENT = np.random.default_rng(0).bytes(300_000)


@needs_torch
@pytest.mark.parametrize("name", ["semantic", "text"])
def test_vectors_are_those_of_transformers(name, models, monkeypatch):
    space = feature_space(name)
    oracle = torch_model.TorchModel(space.default_model, "float32", silent)
    monkeypatch.setattr(torch_model, "has_gpu", lambda: False)
    exact, quick = space.load(None, "float32", None), space.load(None, None, None)
    expected = oracle.describe(IMAGES)
    assert exact.recipe == oracle.recipe
    assert exact.describe(IMAGES) == pytest.approx(expected, abs=1e-4)
    assert (quick.describe(IMAGES) * expected).sum(axis=1).min() > 0.98
    assert quick.takes_words == oracle.takes_words == space.takes_words
    if space.takes_words:
        assert quick.describe_words(TEXTS) == pytest.approx(oracle.describe_words(TEXTS), abs=1e-4)
        with pytest.raises(cbir.ArgumentError, match="too long"):
            oracle.describe_words(["dog " * 64])


def test_a_vector_does_not_depend_on_its_batch(models):
    model = feature_space("semantic").load(None, "int8", None)
    assert np.array_equal(model.describe(IMAGES)[1:], model.describe(IMAGES[1:]))


@needs_torch
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_space_that_transformers_began_grows_without_it(
    db, photos, precision, models, monkeypatch
):
    monkeypatch.setattr(torch_model, "has_gpu", lambda: True)
    monkeypatch.setattr(torch_model, "_fast_in_bfloat16", lambda: precision == "bfloat16")
    with cbir.Library(db) as library:
        library.index(photos, space="semantic")
        before = dict(answer(library.query(photo(30), space="semantic")))
    sql(db, "UPDATE spaces SET recipe = json_replace(recipe, '$.model.fingerprint', ?)", "0" * 32)
    monkeypatch.setattr(torch_model, "has_gpu", lambda: False)
    monkeypatch.setattr(torch_model, "installed", lambda: False)
    (new,) = write_photos(photos, 1, first=30)
    with cbir.Library(db) as library:
        assert library.index().stale_spaces == {}
        assert dict(answer(library.find(like=new))) == pytest.approx(before, abs=0.03)
        assert library.info().spaces["semantic"]["model"]["precision"] == precision


def test_the_text_space_refuses_a_model_that_takes_no_words(library, photos, models):
    with pytest.raises(cbir.ArgumentError, match="takes no words"):
        library.index(photos, space="text", model="facebook/dinov2-small")


@pytest.fixture
def hub(no_models, monkeypatch):
    """A hub with one file, which can be told to break off, ignore ranges, or send other bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers["Range"][len("bytes=") : -1]) if server.takes_ranges else 0
            server.starts.append(start)
            self.send_response(206 if server.takes_ranges else 200)
            self.send_header("Content-Length", len(server.content) - start)
            self.end_headers()
            self.wfile.write(server.content[start : server.stop])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.starts, server.takes_ranges, server.stop, server.content = [], True, None, CONTENT
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *_, **__: address)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def checkpoint():
    published = Published(len(CONTENT), hashlib.sha256(CONTENT).hexdigest())
    return Checkpoint("someone/tiny", "1" * 40, {"weights": published})


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_download_resumes_and_is_made_once(hub, checkpoint, takes_ranges):
    hub.stop, hub.takes_ranges = 100_000, takes_ranges
    with pytest.raises(cbir.ArgumentError, match="cannot download"):
        checkpoint.fetch(silent)
    hub.stop, jobs = None, set()
    for _ in range(2):
        checkpoint.fetch(lambda job, done, total: jobs.add(job))
    assert hub.starts == [0, 100_000 if takes_ranges else 0]
    assert jobs == {"Downloading tiny, 1 MB"}
    assert (checkpoint.folder / "weights").read_bytes() == CONTENT
    assert checkpoint.bytes_to_download() == 0


@pytest.mark.parametrize("wrong", [CONTENT[::-1], CONTENT * 2, b"<p>Log in"], ids=len)
def test_other_bytes_are_never_kept(hub, checkpoint, wrong):
    hub.content = wrong
    with pytest.raises(cbir.ArgumentError, match="damaged"):
        checkpoint.fetch(silent)
    hub.content = CONTENT
    checkpoint.fetch(silent)
    assert (checkpoint.folder / "weights").read_bytes() == CONTENT


def test_the_hugging_face_cache_saves_a_download(hub, checkpoint, tmp_path):
    assert checkpoint.bytes_to_download() == len(CONTENT)
    (cached := tmp_path / "hub/models--someone--tiny/snapshots" / ("1" * 40)).mkdir(parents=True)
    (cached / "weights").write_bytes(CONTENT)
    assert checkpoint.bytes_to_download() == 0
    checkpoint.fetch(silent)
    assert ((checkpoint.folder / "weights").read_bytes(), hub.starts) == (CONTENT, [])
