"""A semantic space outlives an upgrade of transformers, and never takes in other weights."""

import os
import shutil
import socket

import pytest

import cbir
from cbir.spaces.models import torch_model
from tests.helpers import answer, photo, sql, write_photos

pytestmark = pytest.mark.skipif(not torch_model.installed(), reason="needs the semantic extra")
OLD = "0123456789abcdef" * 2


def tiny_model(folder, seed, width=16, **saving):
    import torch
    import transformers

    torch.manual_seed(seed)
    sizes = {"hidden_size": width, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = transformers.ViTConfig(image_size=32, intermediate_size=16, **sizes)
    transformers.ViTForImageClassification(config).save_pretrained(folder, **saving)
    processor = '{"image_processor_type": "ViTImageProcessor", "size": 32}'
    (folder / "preprocessor_config.json").write_text(processor)
    return os.fspath(folder)


@pytest.fixture
def model(tmp_path):
    return tiny_model(tmp_path / "model", 1)


def make_library(db, folder, model, old=False):
    with cbir.Library(db) as library:
        library.index(folder, model=model)
    if old:
        change = "recipe = json_set(recipe, '$.model.fingerprint', ?)"
        sql(db, f"UPDATE spaces SET {change} WHERE name = 'semantic'", OLD)


def fingerprint(db):
    with cbir.Library(db) as library:
        return library.info().spaces["semantic"]["model"]["fingerprint"]


def test_the_fingerprint_ignores_how_tensors_are_named_loaded_and_filed(
    model, tmp_path, monkeypatch
):
    import torch

    first = torch_model.TorchModel(model, None, None).fingerprint
    in_parts = tiny_model(tmp_path / "parts", 1, max_shard_size="5KB")
    assert torch_model.TorchModel(in_parts, None, None).fingerprint == first
    assert (
        torch_model.TorchModel(tiny_model(tmp_path / "other", 2), None, None).fingerprint != first
    )
    load = torch_model._load

    def load_as_another_version(name, download):
        processor, tokeniser, network = load(name, download)
        network.register_buffer("added_by_an_upgrade", torch.ones(3))
        return processor, tokeniser, network

    monkeypatch.setattr(torch_model, "_load", load_as_another_version)
    assert torch_model.TorchModel(model, None, None).fingerprint == first


def test_an_old_fingerprint_goes_on_with_its_model_and_no_other(db, photos, model, tmp_path):
    make_library(db, photos, model, old=True)
    (new,) = write_photos(photos, 1, first=20)
    with cbir.Library(db) as library:
        assert library.index().stale_spaces == {}
        assert answer(library.query(new, 1, space="semantic")) == [(new, 0)]
    assert fingerprint(db) == OLD
    write_photos(photos, 1, first=21)
    for width in (16, 32):
        tiny_model(tmp_path / "model", 2, width)
        with cbir.Library(db) as library:
            assert "not the one" in library.index().stale_spaces["semantic"]


def test_old_shards_still_agree_after_one_has_grown(model, tmp_path):
    for first, name in enumerate("ab"):
        write_photos(tmp_path / name, 3, first=10 * first)
        make_library(tmp_path / f"{name}.db", tmp_path / name, model, old=True)
    write_photos(tmp_path / "a", 1, first=5)
    make_library(tmp_path / "a.db", tmp_path / "a", model)
    with cbir.Shards(tmp_path / "a.db", tmp_path / "b.db") as shards:
        assert len(shards.query(photo(99), space="semantic").matches) == 7


@pytest.mark.parametrize("second_has_the_space", [True, False])
@pytest.mark.parametrize("same_weights", [True, False])
def test_an_old_library_is_joined_by_a_new_one_only_under_the_same_weights(
    model, tmp_path, same_weights, second_has_the_space
):
    for first, name in enumerate("ab"):
        write_photos(tmp_path / name, 3, first=10 * first)
    make_library(tmp_path / "a.db", tmp_path / "a", model, old=True)
    tiny_model(tmp_path / "model", 1 if same_weights else 2)
    make_library(tmp_path / "b.db", tmp_path / "b", model if second_has_the_space else None)
    with cbir.Shards(tmp_path / "a.db", tmp_path / "b.db") as shards:
        if same_weights:
            assert len(shards.query(photo(99), space="semantic").matches) == 6
        else:
            with pytest.raises(cbir.ArgumentError, match="not the one"):
                shards.query(photo(99), space="semantic")
            assert fingerprint(tmp_path / "a.db") == OLD


def test_a_cached_model_loads_without_the_network_and_a_reader_never_downloads(
    db, photos, model, tmp_path, monkeypatch
):
    def refuse(*address, **options):
        attempts.append(address)
        raise RuntimeError("this test has no network")

    attempts, commit, cached = [], "1" * 40, tmp_path / "hub" / "models--someone--tiny"
    shutil.copytree(model, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    make_library(db, photos, "someone/tiny")
    assert fingerprint(db) == torch_model.TorchModel(model, None, None).fingerprint
    shutil.rmtree(cached)
    refused = pytest.raises(cbir.ArgumentError, match="not on this machine")
    with cbir.Library(db) as library, library.read_only(), refused:
        library.query(photo(99), space="semantic")
    assert attempts == []


def test_one_model_is_never_mixed_with_another(db, photos, tmp_path):
    first, second = tiny_model(tmp_path / "first", 1), tiny_model(tmp_path / "second", 2)
    with cbir.Library(db) as library:
        library.index(photos, model=first)
        before = answer(library.query(photo(9), space="semantic"))
        with pytest.raises(cbir.ArgumentError, match="cbir refit"):
            library.index(model=second)
    with cbir.Library(db) as library:
        assert answer(library.query(photo(9), space="semantic")) == before
    tiny_model(tmp_path / "first", 3)
    photo(20).save(photos / "20.png")
    with cbir.Library(db) as library:
        assert "not the one" in library.index().stale_spaces["semantic"]
        library.refit("semantic", model=second)
        assert len(after := answer(library.query(photo(9), space="semantic"))) == 7
        assert not set(after) & set(before)
