import kaldi_native_fbank
import numpy as np
import pytest
import torch

from espst import InputError
from espst.audio import cmvn
from espst.audio.deltas import add_deltas
from espst.audio.fbank import FbankOptions, fbank
from espst.audio.logmel import LogMel
from espst.kaldi.config import read_config

RNG = np.random.default_rng(0)
TIME = np.arange(90_123) / 16000
SPEECH = (3000 * np.sin(900 * TIME**1.5) + 100 * RNG.normal(size=len(TIME)) + 50).astype(np.float32)


def kaldi_fbank(options):
    """Kaldi's own code, as kaldi-native-fbank packages it."""
    config = kaldi_native_fbank.FbankOptions()
    frames, mel = config.frame_opts, config.mel_opts
    frames.dither, frames.samp_freq = 0, options.sample_frequency
    frames.snip_edges, frames.window_type = options.snip_edges, options.window_type
    mel.num_bins, mel.high_freq = options.num_mel_bins, options.high_freq
    config.use_energy, config.use_power = options.use_energy, options.use_power
    computer = kaldi_native_fbank.OnlineFbank(config)
    computer.accept_waveform(options.sample_frequency, SPEECH.tolist())
    computer.input_finished()
    return np.array([computer.get_frame(i) for i in range(computer.num_frames_ready)])


@pytest.mark.parametrize(
    "settings",
    [
        {"num_mel_bins": 80},
        {"sample_frequency": 8000.0, "high_freq": -200.0},
        {"snip_edges": False, "window_type": "hamming"},
        {"use_energy": True, "use_power": False, "window_type": "blackman"},
    ],
)
def test_fbank_equals_kaldi_s(settings):
    options = FbankOptions(dither=0.0, **settings)
    np.testing.assert_allclose(fbank(SPEECH, options, RNG), kaldi_fbank(options), atol=5e-3)


@pytest.mark.parametrize(("samples", "frames"), [(0, 0), (399, 0), (400, 1), (560, 2)])
def test_only_whole_frames_count(samples, frames):
    assert fbank(SPEECH[:samples], FbankOptions(), RNG).shape == (frames, 23)


def test_fbank_conf_is_read_as_kaldi_reads_it(tmp_path):
    path = tmp_path / "fbank.conf"
    path.write_text("# 8 kHz\n--sample-frequency=8000 \n--num_mel_bins=80  # bins\n--use-energy\n")
    expected = FbankOptions(sample_frequency=8000, num_mel_bins=80, use_energy=True)
    assert read_config(FbankOptions, path) == expected
    path.write_text("\n--num-mel-bin=80")
    with pytest.raises(InputError, match=r"fbank.conf:2: .* did you mean num-mel-bins"):
        read_config(FbankOptions, path)


def test_log_mel_is_centred_and_its_filters_have_unit_area():
    step = LogMel(fs=16000, n_mels=20, n_fft=512, n_shift=160, win_length=400)
    spectrum = torch.stft(
        torch.tensor(SPEECH), 512, 160, 400, torch.hann_window(400), return_complex=True
    )
    expected = np.log10(spectrum.abs().numpy().T @ step.filters())
    np.testing.assert_allclose(step(SPEECH), expected, atol=1e-3)
    np.testing.assert_allclose(step.filters().sum(axis=0) * 16000 / 512, 1, atol=0.02)


def test_statistics_add_up_and_normalise():
    features = RNG.normal(3, 5, size=(100, 4))
    stats = cmvn.statistics(features[:30]) + cmvn.statistics(features[30:])
    normalised = cmvn.normalise(features, stats, means=True, variances=True)
    np.testing.assert_allclose(
        normalised, (features - features.mean(0)) / features.std(0), atol=1e-5
    )


def test_deltas_follow_kaldi_s_filters_to_the_very_ends():
    features = RNG.normal(size=(12, 1)).astype(np.float32)
    first = np.array([-2, -1, 0, 1, 2]) / 10
    expected = [
        np.correlate(np.pad(features[:, 0], len(taps) // 2, mode="edge"), taps)
        for taps in (np.ones(1), first, np.convolve(first, first))
    ]
    np.testing.assert_allclose(add_deltas(features), np.stack(expected, axis=1), atol=1e-6)
