"""What an earlier release stored still opens whole."""

import pytest
import soundfile

import stored
import tones
from espst import load
from espst.enhancement.scores import si_sdr

pytestmark = pytest.mark.usefixtures("in_stored_files")


def test_an_enhancer_and_a_joint_model_hear_as_they_did(espst, tmp_path):
    clean = tones.say("cadb")
    noisy = tones.write(tmp_path / "noisy.wav", clean + tones.hiss(1.4, 0.03))
    espst("enhance", "--model", "enhancer", noisy, "-o", tmp_path / "out.wav")
    assert si_sdr(soundfile.read(tmp_path / "out.wav")[0], clean) == pytest.approx(26.88, abs=0.02)
    (segment,) = load("joint.espst").transcribe(noisy).segments
    assert (segment.text, segment.confidence) == ("c d b", pytest.approx(0.807, abs=0.002))


@pytest.mark.parametrize("folder", stored.snapshots_of("enh", "enh_asr"))
def test_a_snapshot_resumes_with_all_its_state(folder, tmp_path, monkeypatch, capsys):
    stored.assert_resumes_whole(folder, tmp_path, monkeypatch, capsys)
