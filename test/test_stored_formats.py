"""What an earlier release stored still opens whole."""

import json

import pytest
import soundfile

import tones
import toy
from espst import load
from espst.scoring.sound_quality import si_sdr

FOLDERS = sorted((toy.CHECKOUT / "test/fixtures").glob("format*"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name, autouse=True)
def _in_each_folder(request, monkeypatch):
    monkeypatch.chdir(request.param)  # the paths in its files are relative


def test_a_model_and_a_dump_decode_as_they_did(espst, tmp_path):
    files = ["--model", "run/model.acc.best", "--trans-json", "data.json"]
    espst("st_trans.py", *files, "--beam-size", 3, "--nbest", 2, "--result-label", tmp_path / "r")
    toy.assert_same_result(toy.read_json(tmp_path / "r"), toy.read_json("result.json"))


def test_a_snapshot_continues_as_it_did(espst, tmp_path):
    start = ["--resume", "run/snapshot.ep.40", "--epochs", 41, "--num-save-attention", 0]
    espst("st_train.py", "--config", "train.yaml", "--outdir", tmp_path, *start)
    log, expected = toy.Run(tmp_path).log, toy.read_json("continued_log.json")
    assert len(log) == 41
    for record, stored in zip(log[-2:], expected, strict=True):
        assert record.keys() == stored.keys()
        for key, value in stored.items():
            # Adam magnifies a CPU's rounding in weights with no true gradient, such as a bias
            # before BatchNorm. Those show only in validation's losses.
            is_noisy = key.startswith("validation/main/loss")
            assert record[key] == pytest.approx(value, rel=2e-2 if is_noisy else 1e-4), key


def test_an_enhancer_and_a_joint_model_hear_as_they_did(espst, tmp_path):
    clean = tones.say("cadb")
    noisy = tones.write(tmp_path / "noisy.wav", clean + tones.hiss(1.4, 0.03))
    espst("enhance", "--model", "enhancer", noisy, "-o", tmp_path / "out.wav")
    assert si_sdr(soundfile.read(tmp_path / "out.wav")[0], clean) == pytest.approx(26.88, abs=0.02)
    (segment,) = load("joint.espst").transcribe(noisy).segments
    assert (segment.text, segment.confidence) == ("c d b", pytest.approx(0.807, abs=0.002))


@pytest.mark.parametrize(
    ("kind", "level"), [("transformer", 0.0493), ("fastspeech", 0.1219), ("deepvoice3", 0.0907)]
)
def test_a_voice_speaks_as_it_did(espst, tmp_path, kind, level):
    espst("speak", "--model", f"voices/{kind}.espst", "cadb", "-o", wav := tmp_path / "a.wav")
    samples = soundfile.read(wav)[0]
    assert (tones.letters_in(wav), len(samples)) == ("cadb", 8999)
    assert samples.std() == pytest.approx(level, rel=0.02)


def test_spectra_train_a_vocoder(espst, tmp_path):
    entry = {"input": [{"feat": "voices/raw_spectra_one.1.ark:2", "shape": [26, 201]}]}
    (data := tmp_path / "data.json").write_text(json.dumps({"utts": {"u": entry}}))
    small = ["--model-module", "vocoder", "--adim", 4, "--epochs", 1, "--num-save-samples", 0]
    espst("tts_train.py", "--train-json", data, "--valid-json", data, "--outdir", tmp_path, *small)
    espst("tts_decode.py", "--model", tmp_path, "--json", data, "--out", tmp_path / "out")
    assert tones.letters_in(tmp_path / "out/wav/u.wav") == "cd"
