"""Features of real speech, beside those of Kaldi's own programs."""

import subprocess

import kaldiio
import numpy as np
import pytest
import soundfile

from espst.audio.recordings import read_file, resample
from espst.audio.sound import FULL_SCALE
from espst.kaldi.matrices import read_matrix
from espst.kaldi.tables import read_table, write_table

pytestmark = pytest.mark.full


@pytest.fixture
def kaldi(reference_program):
    def run(name, *words):
        command = [reference_program("kaldi", name), *words, f"ark:{name}.ark"]
        subprocess.run(command, check=True, capture_output=True)
        return dict(kaldiio.load_ark(f"{name}.ark"))

    return run


@pytest.mark.parametrize(
    ("rate", "both", "pitch"),
    [
        (16000, "", ""),
        (8000, "--frame-shift=12.5\n--frame-length=30\n", "--min-f0=60\n--max-f0=350\n"),
        (22050, "--snip-edges=false\n", "--penalty-factor=0.2\n--lowpass-cutoff=900\n"),
    ],
)
def test_filterbanks_and_pitch(kaldi, espst, shared, tmp_path, monkeypatch, rate, both, pitch):
    monkeypatch.chdir(tmp_path)
    paths = sorted((shared / "mboshi-sample/full_corpus_newsplit/train").glob("*.wav"))[::4]
    for path in paths:
        samples = resample(*read_file(path), rate) / FULL_SCALE
        soundfile.write(path.name, samples.clip(-1, 1), rate, "PCM_16")
    write_table(tmp_path / "data/wav.scp", {path.stem: path.name for path in paths})
    write_table(tmp_path / "data/utt2spk", {path.stem: "speaker" for path in paths})
    both += f"--sample-frequency={rate}\n"
    (tmp_path / "fbank.conf").write_text(f"{both}--num-mel-bins=80\n--dither=0\n")
    (tmp_path / "pitch.conf").write_text(both + pitch)
    (tmp_path / "quiet.conf").write_text("--delta-pitch-noise-stddev=0")
    configs = ["--fbank-config", "fbank.conf", "--pitch-config", "pitch.conf"]
    configs += ["--pitch-postprocess-config", "quiet.conf"]
    espst("make_fbank_pitch.sh", *configs, "--nj", 1, "--compress", "false", "data")

    filtered = kaldi("compute-fbank-feats", "--config=fbank.conf", "scp:data/wav.scp")
    kaldi("compute-kaldi-pitch-feats", "--config=pitch.conf", "scp:data/wav.scp")
    pitched = kaldi(
        "process-kaldi-pitch-feats", "--config=quiet.conf", "ark:compute-kaldi-pitch-feats.ark"
    )
    ours, theirs = [], []
    for key, place in read_table(tmp_path / "data/feats.scp").items():
        frames = min(len(filtered[key]), len(pitched[key]))
        ours.append(read_matrix(place))
        theirs.append(np.hstack([filtered[key][:frames], pitched[key][:frames]]))
    ours, theirs = np.concatenate(ours), np.concatenate(theirs)
    assert ours.shape == theirs.shape
    assert abs(ours - theirs)[:, :80].mean() < 1e-3
    assert min(np.corrcoef(ours[:, i], theirs[:, i])[0, 1] for i in (80, 81, 82)) > 0.98
