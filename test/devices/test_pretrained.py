"""Whole pretrained models train and decode on a device, and agree with the CPU."""

import pytest

import tiny_models
import tones
import toy
from waveform_set import WaveformSet

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("device")]

MAKERS = {
    "st": tiny_models.whisper,
    "asr": tiny_models.ctc,
    "mt": lambda folder: tiny_models.translator("t5", folder),
}


@pytest.mark.parametrize(("task", "tuning"), [("st", "lora"), ("asr", "all"), ("mt", "all")])
def test_fine_tuning_and_decoding(task, tuning, device, espst, corpus, decode, tmp_path):
    MAKERS[task](folder := tmp_path / "model")
    data = WaveformSet(espst, tmp_path / "data")
    flags = data.flags(task, None if task == "asr" else folder, task == "mt")
    flags += ["--pretrained-model", folder, "--pretrained-tuning", tuning, "--epochs", 1]
    device(*corpus.train_command(tmp_path / "out", *flags, task=task), has_float64=False)

    model = tmp_path / "out/model.loss.best"
    search = ["--beam-size", 2, "--maxlenratio", -3]
    if task == "asr":
        espst("make_ngram_lm", data.folder / "dict", tmp_path / "lm", data.folder / "target")
        search += ["--ngram-model", tmp_path / "lm", "--piece-seconds", 1]
    expected = decode(task, model, *search, "--device", "cpu", data=data.json)
    files = [data.json, "--model", model, "--result-label", tmp_path / "own.json"]
    device(*toy.DECODERS[task], *files, *search, has_float64=False)
    for key, found in toy.read_json(tmp_path / "own.json")["utts"].items():
        score = pytest.approx(expected[key]["score"], abs=0.02)
        assert found["output"][0] == expected[key] | {"score": score}


def test_whisper_gives_the_same_words_and_times(device, espst, tmp_path):
    tiny_models.whisper(tmp_path / "model")
    talk = tones.write(tmp_path / "talk.wav", tones.say("ab"))
    words = ["transcribe", "--model", tmp_path / "model", "--vad", "energy", talk, "--output"]
    espst(*words, tmp_path / "cpu.srt", "--device", "cpu")
    device(*words, tmp_path / "own.srt", has_float64=False)
    assert (tmp_path / "own.srt").read_bytes() == (tmp_path / "cpu.srt").read_bytes()
