"""Tiny pretrained models, from folders and from a mock of the hub."""

import json
import shutil
import socket
import threading

import pytest
import torch

import tiny_models
import toy
from espst import InputError, load
from espst.devices.selection import CPU
from espst.models.loading import load_model
from espst.pretrained.encoder import PretrainedEncoder, encoder_settings
from espst.pretrained.features import FrozenEncoder

transformers = pytest.importorskip("transformers")
huggingface_hub = pytest.importorskip("huggingface_hub")

NAME, REVISION = "someone/tiny", "0" * 40
STORED = toy.STORED / "fine_tuned"
CODE = {"attn_implementation": "someone/code", "_attn_implementation": "someone/code"}
FOREIGN = CODE | {"auto_map": {"AutoModel": "code.Model"}, "quantization_config": {"bits": 4}}


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    def fail(*_, **__):
        pytest.fail("the network was used")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    monkeypatch.setattr(socket.socket, "connect", fail)


@pytest.fixture
def settings():
    return json.loads(toy.read_json(STORED / "model.json")[2]["pretrained_settings"])


@pytest.fixture
def folder(settings, tmp_path):
    """A wav2vec 2.0 with only `.bin` weights."""
    model = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(**settings["config"])
    )
    model.config.save_pretrained(folder := tmp_path / "tiny")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder


@pytest.fixture
def whisper(tmp_path):
    tiny_models.whisper(tmp_path / "tiny")
    return tmp_path / "tiny"


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """Where NAME's files lie in an empty cache."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    (cached := tmp_path / "cache/models--someone--tiny/refs").mkdir(parents=True)
    (cached / "main").write_text(REVISION)
    return cached.parent / "snapshots" / REVISION


def change_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(toy.read_json(folder / "config.json") | changes))


def assert_is_plain(config):
    assert config._attn_implementation in ("eager", "sdpa")
    assert not config.to_dict().keys() & FOREIGN.keys()


def test_only_known_settings_pass_from_a_pack_or_a_model_json(settings, tmp_path):
    weights = PretrainedEncoder(json.dumps(settings)).state_dict()
    settings["config"] |= FOREIGN
    torch.save({"description": json.dumps(settings), "model": weights}, tmp_path / "encoder")
    assert_is_plain(FrozenEncoder.read(tmp_path / "encoder")._encoder.config)
    stored = toy.read_json(STORED / "model.json")
    stored[2]["pretrained_settings"] = json.dumps(settings)
    (tmp_path / "model.json").write_text(json.dumps(stored))
    model = load_model(STORED / "model.loss.best", None, tmp_path / "model.json").model
    assert_is_plain(model.encoder.embed.pretrained.config)
    with pytest.raises(InputError, match="pretrained_settings is damaged"):
        PretrainedEncoder(json.dumps(settings | {"config": {"model_type": "timm_wrapper"}}))


def test_only_known_settings_pass_from_a_folder(whisper):
    change_config(whisper, **FOREIGN)
    assert_is_plain(load(whisper).engine._model.whisper.config)
    assert_is_plain(FrozenEncoder.fetch(str(whisper), "1")._encoder.model.config)
    assert str(whisper) not in encoder_settings(str(whisper), [1])


def test_a_cached_whisper_needs_no_network(whisper, snapshot):
    shutil.copytree(whisper, snapshot)
    assert load(NAME).engine._model.whisper.config.d_model == 16


def test_bin_weights_are_downloaded_once_and_never_converted(folder, snapshot, monkeypatch):
    class Missing(huggingface_hub.errors.RemoteEntryNotFoundError):
        def __init__(self):
            pass

    def download(name, file, revision):
        asked.append(file)
        if not (folder / file).exists():
            raise Missing
        snapshot.mkdir(parents=True, exist_ok=True)
        return shutil.copy(folder / file, snapshot)

    asked, threads, start = [], [], threading.Thread.start
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(threading.Thread, "start", lambda own: (threads.append(own), start(own)))
    FrozenEncoder.fetch(NAME, None).prepared(CPU)
    assert asked[-1] == "pytorch_model.bin"
    asked.clear()
    weights = FrozenEncoder.fetch(NAME, None)._encoder.model.state_dict()
    assert toy.same_weights(weights, torch.load(folder / "pytorch_model.bin"))
    assert asked == [own for own in threads if "conversion" in own.name] == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda weights, key: {"other." + key: weights.pop(key)}, "lacks"),
        (lambda weights, key: {key: torch.zeros(3)}, "has other shapes for"),
        (lambda weights, key: {key: weights[key] * torch.nan}, "has NaN or infinite values in"),
    ],
)
def test_weights_that_do_not_fit_are_named(folder, tmp_path, change, expected):
    FrozenEncoder.fetch(str(folder), None).write(packed := tmp_path / "encoder")
    key, weights = "encoder.layer_norm.weight", torch.load(folder / "pytorch_model.bin")
    weights.update(change(weights, key))
    torch.save(weights, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=f"does not fit Wav2Vec2Model, as it {expected} {key}"):
        FrozenEncoder.fetch(str(folder), None).prepared(CPU)
    content = torch.load(packed)
    content["model"].update(change(content["model"], f"model.{key}"))
    torch.save(content, packed)
    with pytest.raises(InputError, match=f"the weights model.{key}"):
        FrozenEncoder.read(packed)


def test_a_whisper_that_lacks_a_layer_is_refused_where_that_is_used(whisper):
    change_config(whisper, decoder_layers=5)
    with pytest.raises(InputError, match=r"lacks decoder\.layers\.2\."):
        load(whisper)
    assert FrozenEncoder.fetch(str(whisper), "2")._encoder.width == 32


@pytest.mark.parametrize("name", ["models/foo", "./foo/bar", "here/foo", "foo"])
def test_a_mistyped_path_is_not_taken_to_the_hub(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").mkdir()
    with pytest.raises(InputError, match="no such model; give a pack"):
        load(name)
    with pytest.raises(InputError, match="no such folder; correct the path"):
        encoder_settings(name, [])
