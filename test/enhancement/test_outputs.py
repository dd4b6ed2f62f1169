"""What `espst enhance` and its kin write: on which scale, over what, and on a full disk."""

import numpy as np
import pytest
import soundfile

import tones
import toy
from espst.kaldi.datadir import DataDir
from running import with_the_disk_full

ENHANCE = ["enhance", "--model", toy.STORED / "enhancer"]
SPEECH = tones.say("abcd" * 3)


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tones.write(tmp_path / "a.wav", SPEECH)


@pytest.mark.parametrize(
    ("scale", "name", "expected"), [(32768, "b.wav", 32768), (32768, "b.flac", 1), (9, "b.wav", 9)]
)
def test_floats_keep_their_scale(espst, tmp_path, scale, name, expected):
    espst(*ENHANCE, "a.wav", "-o", "usual.wav")
    espst(*ENHANCE, tones.write(tmp_path / "f.wav", scale * SPEECH, subtype="FLOAT"), "-o", name)
    found, usual = (soundfile.read(own)[0] for own in (name, "usual.wav"))
    np.testing.assert_allclose(found / expected, usual, atol=0.01)


@pytest.mark.parametrize("output", ["out/a.wav", "out/"])
def test_an_earlier_output_is_kept(espst, tmp_path, output):
    earlier = tones.write(tmp_path / "out/a.wav", tones.hiss(1)).read_bytes()
    assert "kept as out/a.previous.1.wav" in espst(*ENHANCE, "a.wav", "-o", output)
    assert (tmp_path / "out/a.previous.1.wav").read_bytes() == earlier
    assert soundfile.info("out/a.wav").frames == len(SPEECH)


@pytest.mark.parametrize(
    ("words", "file"),
    [
        ([*ENHANCE, "a.wav", "-o", "out/b.wav"], "out/b.wav"),
        pytest.param([*ENHANCE, "a.wav", "-o", "out/b.flac"], "out/b.flac", marks=pytest.mark.full),
        (["mix_noise", "data", "out", "--noise", "noise"], "out/wav/long.wav"),
        (["make_noise", "out", "--recordings", "noise"], "out/train/00001.wav"),
    ],
)
def test_a_full_disk_names_the_file_and_blocks_nothing(espst, tmp_path, words, file):
    brief = tones.write(tmp_path / "noise/brief.wav", tones.hiss(0.1, 0.1))
    tones.write(tmp_path / "noise/long.wav", tones.hiss(2, 0.1))
    speakers = {"brief": "s", "long": "s"}
    DataDir(tmp_path, {"wav.scp": {"brief": brief, "long": "a.wav"}, "utt2spk": speakers}).write(
        tmp_path / "data"
    )
    assert with_the_disk_full(*words) == f"{words[0]}: error: {file}: File too large\n"
    assert list(tmp_path.glob("out/*")) == []
    espst(*words)
    assert soundfile.info(file).duration > 1
