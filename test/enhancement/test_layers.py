"""The enhancer's parts, each against its definition."""

import numpy as np
import pytest
import torch

import tones
from espst.audio.fbank import FbankOptions, fbank
from espst.audio.specaugment import FreqMask, TimeMask, TimeWarp
from espst.data.batch import Padded
from espst.enhancement.adversary import Discriminator
from espst.enhancement.enhance import enhance_stream
from espst.enhancement.joint_loss import coral_loss
from espst.enhancement.noise import Noises
from espst.enhancement.scores import si_sdr, stoi
from espst.models.front_end.enhancer import Enhancer, EnhancerOutput
from espst.models.front_end.filterbank import Filterbank
from espst.models.front_end.joint import EnhancingFrontEnd
from espst.models.front_end.stft import Waveforms
from espst.models.options import EnhancerOptions
from espst.nets.encoder_output import EncoderOutput

SMALL = EnhancerOptions(enhancer_units=8)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def sound_of(*utterances):
    return Waveforms(*Padded.of(utterances, np.float32))


def test_a_sound_comes_back_from_its_spectrum():
    sound = sound_of(tones.say("ab")[:7001], tones.hiss(0.01))
    torch.testing.assert_close(sound.with_spectrum(sound.spectrum()).samples, sound.samples)


def test_neither_its_batch_nor_its_loudness_changes_an_utterance_s_enhancement():
    enhancer, short = Enhancer(SMALL), 3 * tones.say("ab")[:9000]
    alone = enhancer(sound_of(short)).sound().samples[0]
    beside = enhancer(sound_of(tones.say("abcd"), short)).sound().samples[1]
    torch.testing.assert_close(beside, torch.nn.functional.pad(alone, (0, len(beside) - 9000)))
    louder = enhancer(sound_of(4 * short)).sound().samples[0]
    torch.testing.assert_close(louder / 4, alone, atol=1e-4, rtol=0)


def test_the_loss_is_sensitive_to_phase():
    noisy = torch.full((1, 1, 3), 2 + 0j)
    clean = torch.polar(torch.ones(1, 1, 3), torch.tensor([[[0, np.pi / 3, np.pi]]]))

    def loss(*mask):
        return EnhancerOutput(None, noisy, torch.tensor([[mask]])).loss(clean).item()

    assert loss(0.5, 0.25, 0) == pytest.approx(-30)
    assert loss(0.5, 0.5, 0.5) == pytest.approx(10 * np.log10((0.5**2 + 1) / 3), abs=0.03)


@pytest.mark.parametrize(
    "settings",
    [{"num_mel_bins": 80}, {"window_type": "hamming", "frame_length": 32, "low_freq": 100}],
)
def test_the_filterbank_starts_as_kaldi_s(settings):
    options, samples = FbankOptions(dither=0, **settings), tones.say("ad").astype(np.float32)
    values, lengths = Filterbank(options)(sound_of(samples, tones.say("abcd")))
    expected = fbank(samples * 32768, options, None)
    np.testing.assert_allclose(values[0, : lengths[0]], expected, atol=5e-3)


def test_silence_gets_the_mean_power_of_the_dither():
    silence = np.zeros(160_000, np.float32)
    dithered = np.exp(fbank(silence, FbankOptions(), np.random.default_rng(0))).mean(axis=0)
    ours = Filterbank(FbankOptions())(sound_of(silence[:400])).values[0, 0].exp()
    np.testing.assert_allclose(ours, dithered, rtol=0.1)


def test_cmvn_follows_the_enhanced_features():
    front_end, sound = (
        EnhancingFrontEnd(SMALL, FbankOptions()),
        sound_of(tones.say("ab"), tones.say("dcba")),
    )
    for bias in (0, -3):
        torch.nn.init.constant_(front_end.enhancer.output.bias, bias)
        with torch.no_grad():
            front_end.estimate_cmvn([sound])
            values, lengths = front_end(sound).features
        rows = torch.cat([values[0, : lengths[0]], values[1]])
        np.testing.assert_allclose(rows.mean(dim=0), 0, atol=1e-3)
        np.testing.assert_allclose(rows.std(dim=0), 1, atol=1e-2)


def test_specaugment_does_to_a_tensor_what_it_does_while_loading():
    front_end, values = EnhancingFrontEnd(SMALL, FbankOptions()), torch.randn(1, 60, 23)
    front_end.augmentations = [TimeWarp(max_time_warp=8), FreqMask(F=8), TimeMask(T=9)]
    state = torch.get_rng_state()
    random, expected = np.random.default_rng(int(torch.randint(2**62, ()))), values[0].numpy()
    for step in front_end.augmentations:
        expected = step(expected, random)
    torch.set_rng_state(state)
    features = Padded(values, torch.tensor([60]))
    np.testing.assert_allclose(front_end.augmented(features)[0], expected, atol=1e-4)
    assert (expected == 0).any()
    assert front_end.eval().augmented(features) is values


def test_coral_compares_covariances_without_the_padding():
    lengths, first, second = torch.tensor([5, 2]), torch.randn(2, 5, 3), torch.randn(2, 5, 3)
    covariances = [np.cov(torch.cat([x[0], x[1, :2]]).numpy().T) for x in (first, second)]
    expected = np.square(covariances[0] - covariances[1]).sum() / (4 * 3**2)
    loss = coral_loss(EncoderOutput(first, lengths), EncoderOutput(second + 7, lengths))
    assert loss.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [("least-squares", [0.25**2, 0.75**2]), ("cross-entropy", np.log1p(np.exp([0.25, -0.25])))],
)
def test_the_discriminator_s_losses(loss, expected):
    discriminator, x = Discriminator(4, 8, True, loss), torch.randn(2, 40, 4)
    lengths = torch.tensor([40, 13])
    alone = discriminator(x[1:, :13], -x[1:, :13], lengths[1:], True)
    torch.testing.assert_close(discriminator(x, -x, lengths, True)[1:], alone)
    assert discriminator(x, x, lengths, True)[1] != alone
    torch.nn.init.zeros_(discriminator.output.weight)
    torch.nn.init.constant_(discriminator.output.bias, 0.25)
    found = [discriminator(x, x, lengths, is_clean)[0].item() for is_clean in (False, True)]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("seconds", [0, 0.01, 1.5, 15, 33.3])
def test_pieces_join_without_a_seam(seconds):
    enhancer, samples = Enhancer(SMALL), tones.hiss(seconds, 0.1).astype(np.float32)
    torch.nn.init.zeros_(enhancer.output.weight)
    torch.nn.init.zeros_(enhancer.output.bias)
    joined = np.concatenate([[], *enhance_stream(enhancer, np.array_split(samples, 7))])
    np.testing.assert_allclose(joined, samples / 2, atol=1e-5)


def test_noise_is_mixed_at_the_ratio_asked_for():
    gap = np.r_[np.zeros(40_000), tones.hiss(0.5)].astype(np.float32)
    noises, speech = Noises([gap, gap[-100:]], (3, 6)), tones.say("ab")
    mixtures = [noises.added_to(speech, np.random.default_rng(seed)) for seed in range(30)]
    ratios = [10 * np.log10(speech @ speech / np.square(m - speech).sum()) for m in mixtures]
    assert 3 <= min(ratios) < 3.5
    assert 5.5 < max(ratios) <= 6


def test_si_sdr_and_stoi():
    time = np.arange(16_000) / 16_000
    clean, other = np.sin(2 * np.pi * 100 * time), np.sin(2 * np.pi * 300 * time)
    assert si_sdr(5 * (clean + 0.1 * other) + 2, clean) == pytest.approx(20)
    speech = tones.say("abcdab")
    assert stoi(speech + tones.hiss(1.9, 0.3), speech, 16_000) < stoi(speech, speech, 16_000) - 0.1
    assert stoi(speech[:3000], speech[:3000], 16_000) is None
