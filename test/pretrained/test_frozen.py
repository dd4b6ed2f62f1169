"""Frozen encoders of every kind, tiny and random: their features, the cache, and their packs."""

import os
import shutil

import numpy as np
import pytest
import torch

import tones
from espst import load
from espst.audio.extractors import Excerpt
from espst.devices.selection import CPU
from espst.nets.int8 import Int8Linear, RotatedInt8Linear, has_int8_kernels
from espst.pretrained.encoder import PretrainedEncoder, encoder_settings
from espst.pretrained.feature_cache import FeatureCache
from espst.pretrained.features import FrozenEncoder, PretrainedExtractor
from projects import Project, packed

transformers = pytest.importorskip("transformers")
needs_int8 = pytest.mark.skipif(not has_int8_kernels(), reason="this CPU lacks the kernels")

SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
CONVOLUTIONS = {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2}
LARGE = CONVOLUTIONS | {
    "do_stable_layer_norm": True,
    "feat_extract_norm": "layer",
    "conv_bias": True,
}
KINDS = {
    "w2v-bert": ("wav2vec2-bert", {"left_max_position_embeddings": 5, "initializer_range": 0.2}),
    "xls-r": ("wav2vec2", LARGE),
    "mms": ("wav2vec2", LARGE | {"adapter_attn_dim": 4}),
    "hubert": ("hubert", CONVOLUTIONS),
    "wavlm": ("wavlm", CONVOLUTIONS),
}


def save(name, folder):
    kind, settings = KINDS[name]
    config = transformers.AutoConfig.for_model(kind, **SIZES, **settings)
    (model := transformers.AutoModel.from_config(config).eval()).save_pretrained(folder)
    is_mel = name == "w2v-bert"
    extractor = (
        transformers.SeamlessM4TFeatureExtractor()
        if is_mel
        else transformers.Wav2Vec2FeatureExtractor()
    )
    extractor.save_pretrained(folder)
    return model, extractor


@pytest.fixture
def bert(tmp_path, monkeypatch):
    monkeypatch.setenv("ESPST_CACHE", str(tmp_path / "cache"))
    save("w2v-bert", tmp_path / "bert")
    return str(tmp_path / "bert")


def excerpts(*sentences):
    return [
        Excerpt(32768 * tones.say(own).astype(np.float32), tones.RATE, None) for own in sentences
    ]


@pytest.mark.parametrize("name", KINDS)
@torch.no_grad()
def test_a_batch_gives_the_layers_that_transformers_does_for_each_alone(name, tmp_path):
    model, extractor = save(name, tmp_path)
    ours = PretrainedEncoder(encoder_settings(str(tmp_path), [1, 3]), str(tmp_path)).eval()
    sounds = [tones.hiss(n / 100, 0.1).astype(np.float32) for n in (61, 2, 5, 34)]
    found = ours([torch.tensor(own).view(-1, 160) for own in sounds])
    assert [tuple(own.shape) for own in found] == [(count, 128) for count in (15, 0, 1, 8)]
    for index in (0, 2, 3):
        samples = np.pad(sounds[index], (0, 160 * (name == "w2v-bert")))
        inputs = extractor(
            samples, sampling_rate=16_000, return_tensors="pt", pad_to_multiple_of=None
        )
        output = model(**inputs, output_hidden_states=True)
        layers = torch.cat([output.hidden_states[1], output.last_hidden_state], dim=2)[0]
        torch.testing.assert_close(
            found[index].view(-1, 64), layers[: 2 * len(found[index])], atol=1e-4, rtol=1e-4
        )


@needs_int8
def test_a_rotation_keeps_a_huge_channel_from_swamping_the_others():
    weight, x = torch.randn(64, 64), torch.randn(50, 64)
    x[:, 3] *= 100
    weight[:, 3] /= 100
    plain, rotated = (
        (kind(weight, None)(x) - x @ weight.T).norm() for kind in (Int8Linear, RotatedInt8Linear)
    )
    assert rotated < plain / 2


@needs_int8
def test_int8_features_are_close_and_do_not_depend_on_the_batch(bert):
    exact, fast = (FrozenEncoder.fetch(bert, "2").prepared(CPU, own) for own in (False, True))
    (expected,), (alone,) = (own.batch(excerpts("abc")) for own in (exact, fast))
    assert 0 < np.linalg.norm(alone - expected) < 0.1 * np.linalg.norm(expected)
    assert np.linalg.norm(fast.batch(excerpts("dd", "abc"))[1] - alone) < 0.02 * np.linalg.norm(
        alone
    )


def test_only_new_sound_is_computed_even_by_a_copy_of_the_model(bert, tmp_path, monkeypatch):
    first = PretrainedExtractor(bert, "2", CPU).batch(excerpts("abc", "dd"))
    counts, encode = [], FrozenEncoder.encode
    monkeypatch.setattr(
        FrozenEncoder, "encode", lambda own, w: (counts.append(len(w)), encode(own, w))[1]
    )
    copy = str(shutil.copytree(bert, tmp_path / "copy"))
    second = PretrainedExtractor(copy, "2", CPU).batch(excerpts("dd", "cab", "abc"))
    assert (np.array_equal(first[0], second[2]), np.array_equal(first[1], second[0])) == (
        True,
        True,
    )
    PretrainedExtractor(copy, "1", CPU).batch(excerpts("dd", "abc"))
    for path in tmp_path.glob("cache/features/*"):
        os.truncate(path, 200)
    PretrainedExtractor(copy, "2", CPU).batch(excerpts("dd"))
    assert counts == [1, 2, 1]
    assert (tmp_path / "cache/features").stat().st_mode & 0o077 == 0


def test_the_cache_forgets_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("ESPST_CACHE", str(tmp_path))
    monkeypatch.setenv("ESPST_CACHE_GB", "7e-5")
    cache, keys = FeatureCache("a"), [np.full(1, n) for n in range(4)]
    for key in keys[:3]:
        cache.put(key, np.ones((100, 100)))
    for path in tmp_path.glob("features/*"):
        os.utime(path, (0, 0))
    cache.get(keys[0])
    cache.get(keys[2])
    cache.put(keys[3], np.ones((100, 100)))
    assert [cache.get(key) is not None for key in keys] == [True, False, True, True]


def test_a_cache_that_cannot_be_written_stops_nothing(bert, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file")
    assert len(PretrainedExtractor(bert, "1", CPU).batch(excerpts("ab", "cd"))) == 2
    assert caplog.text.count("features are not cached") == 1


@pytest.mark.full
def test_a_pack_may_name_the_revision_that_its_run_used(bert, served, espst, tmp_path, monkeypatch):
    repository, revision = tmp_path / "hub/models--someone--bert", "1" * 40
    shutil.copytree(bert, repository / "snapshots" / revision)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(revision)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    project = Project.make(tmp_path / "project", served | {"HF_HUB_CACHE": str(repository.parent)})
    project.run("--pretrained", "someone/bert", "--pretrained-layers", "1,2")
    (repository / "refs/main").write_text("2" * 40)
    (run,) = project.recipe.glob("exp/train*")
    assert "only names someone/bert" in espst(
        "pack", run, "--hold-pretrained", "false", "-o", tmp_path / "named"
    )
    assert packed(tmp_path / "named")[1]["pretrained"] == f"someone/bert@{revision}"
    assert "pretrained" in packed(run / "model.espst")[0]
    held, named = (
        load(own).transcribe(tones.say("abc")) for own in (run / "model.espst", tmp_path / "named")
    )
    assert held == named
