"""What an earlier release stored still opens whole."""

import json
import shutil

import pytest
import soundfile

import stored
import tones
import toy

pytestmark = pytest.mark.usefixtures("in_stored_files")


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


def test_a_spoken_set_keeps_its_real_time_factor(espst, tmp_path):
    folder = shutil.copytree("voices/spoken", tmp_path / "spoken")
    (folder / "wav.scp").write_text(f"u {tones.write(tmp_path / 'u.wav', tones.say('cd'))}\n")
    (folder / "text").write_text("u c d\n")
    judge = ["--judge", tones.PACK, "--summary", tmp_path / "summary.json"]
    espst("score_synthesis", folder, folder / "text", *judge)
    assert toy.read_json(tmp_path / "summary.json")["spoken"]["rtf"] == 0.0372


@pytest.mark.parametrize("folder", stored.snapshots_of("tts"))
def test_a_snapshot_resumes_with_all_its_state(folder, tmp_path, monkeypatch, capsys):
    stored.assert_resumes_whole(folder, tmp_path, monkeypatch, capsys)
