"""Real pretrained encoders, from the hub."""

import json
import tarfile

import numpy as np
import pytest
import soundfile
import torch

import toy
from espst.audio.recordings import read_file, resample
from espst.kaldi.matrices import read_matrix
from espst.kaldi.tables import read_table
from espst.models.loading import load_model
from espst.pretrained import encoder

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("hub")]
transformers = pytest.importorskip("transformers")

WAV2VEC, WHISPER = "facebook/wav2vec2-base-960h", "openai/whisper-tiny"


def speech(seconds):
    recording = read_file(toy.CHECKOUT / "egs/demo/st1/corpus/train_voice1.opus")
    samples = resample(recording.samples[: seconds * recording.rate], recording.rate, 16000)
    return (samples / 32768).astype(np.float32)


@pytest.mark.parametrize(("name", "seconds"), [(WAV2VEC, 2), (WHISPER, 30)])
def test_the_features_are_the_model_s_own(name, seconds):
    samples = speech(seconds)
    ours = encoder.PretrainedEncoder(encoder.encoder_settings(name, []), name).eval()
    theirs = transformers.AutoModel.from_pretrained(name)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    inputs = extractor(samples, sampling_rate=16000, return_tensors="pt")
    with torch.no_grad():
        expected = (theirs.encoder if name == WHISPER else theirs)(**inputs).last_hidden_state[0]
        (states,) = ours([torch.tensor(samples).view(-1, 160)])
    assert len(states) == seconds * 25 - 1
    torch.testing.assert_close(
        states.view(2 * len(states), -1), expected[: 2 * len(states)], atol=2e-3, rtol=1e-3
    )


@pytest.fixture
def sounds(corpus, tmp_path):
    """Four toy utterances with real sound, as a data.json and as a data directory."""
    utts, samples = dict(list(toy.read_json(corpus.json)["utts"].items())[:4]), speech(5)
    for index, (key, entry) in enumerate(utts.items()):
        path, length = tmp_path / f"{key}.wav", 8000 + 1234 * index
        soundfile.write(path, samples[16000 * index :][:length], 16000)
        entry["input"] = [{"feat": str(path), "filetype": "sound", "shape": [length // 160, 160]}]
    (tmp_path / "sound.json").write_text(json.dumps({"utts": utts}))
    (tmp_path / "waveform.yaml").write_text("process:\n  - type: waveform\n")
    (tmp_path / "wav.scp").write_text("".join(f"{k} {tmp_path}/{k}.wav\n" for k in utts))
    for table in ("utt2spk", "spk2utt"):
        (tmp_path / table).write_text("".join(f"{key} {key}\n" for key in utts))
    data = tmp_path / "sound.json"
    return [
        "--train-json",
        data,
        "--valid-json",
        data,
        "--preprocess-conf",
        tmp_path / "waveform.yaml",
    ]


@pytest.mark.parametrize("name", [WAV2VEC, WHISPER])
def test_fine_tuning_moves_it_and_decoding_needs_no_hub(train, decode, sounds, tmp_path, name):
    run = train(*sounds, "--pretrained-encoder", name, "--pretrained-layers", 1)
    first, second = run.weights("snapshot.ep.1"), run.weights("snapshot.ep.2")
    assert any(not torch.equal(first[k], second[k]) for k in first if ".pretrained." in k)
    config = run.folder / "model.json"
    config.write_text(config.read_text().replace(name, "gone"))
    options = ["st", run.folder / "snapshot.ep.2"]
    batched, alone = (decode(*options, "--batchsize", n, data=sounds[1]) for n in (4, 1))
    for key, output in alone.items():
        assert batched[key] == output | {"score": pytest.approx(output["score"], abs=1e-4)}


def test_a_frozen_encoder_from_a_folder_gives_what_is_dumped(train, espst, sounds, tmp_path):
    for kind in (transformers.AutoModel, transformers.AutoFeatureExtractor):
        kind.from_pretrained(WHISPER).save_pretrained(folder := tmp_path / "whisper")
    espst(
        "make_pretrained",
        "--model",
        WHISPER,
        "--layers",
        2,
        "--nj",
        1,
        "--compress",
        "false",
        tmp_path,
    )
    flags = ["--pretrained-encoder", folder, "--pretrained-layers", 2]
    run = train(*sounds, *flags, "--freeze-mods", "encoder.embed.pretrained")
    encoder = load_model(run.folder / "snapshot.ep.2", "st").model.encoder.embed.pretrained
    samples = torch.tensor(soundfile.read(tmp_path / "utt00.wav", dtype="float32")[0])
    dumped = torch.tensor(read_matrix(read_table(tmp_path / "feats.scp")["utt00"]))
    torch.testing.assert_close(
        encoder([samples.view(-1, 160)])[0], dumped, atol=1e-4, rtol=1e-3
    )  # the cache has half precision
    espst("pack", run.folder, "--output", pack := tmp_path / "own.espst")
    with tarfile.open(pack) as archive:
        assert not [own for own in archive if bytes(tmp_path) in archive.extractfile(own).read()]


def test_refusals(refused, corpus, tmp_path):
    command = corpus.train_command(tmp_path / "out", "--pretrained-encoder")
    assert "`type: waveform`" in refused(*command, WHISPER)
    assert "has 4 layers" in refused(*command, WHISPER, "--pretrained-layers", 5)
    assert "or its folder" in refused(*command, tmp_path)
    transformers.BertConfig().save_pretrained(tmp_path)
    assert "is a bert" in refused(*command, tmp_path)
