"""The synthesisers' layers and losses, on random weights."""

import itertools
import math

import numpy as np
import pytest
import torch

import tones
from espst.audio.sound import FULL_SCALE
from espst.base.options import build
from espst.data.batch import Batch, Padded
from espst.text.dictionary import SPACE, Dictionary
from espst.tts import losses
from espst.tts.asr_eval import plain_words
from espst.tts.durations import DurationTeacher, most_diagonal_head
from espst.tts.fastspeech import length_regulator
from espst.tts.loading import make_tts_model
from espst.tts.options import CorpusInfo, SynthesisOptions, TtsOptions
from espst.tts.spectrogram import SpectrogramExtractor, SpectrogramOptions
from espst.tts.text import TextFrontEnd
from espst.tts.transforms import SpectrogramTransforms

KINDS = ["transformer", "fastspeech", "deepvoice3", "vocoder"]
ANALYSIS = build(SpectrogramOptions, {"fs": 8000, "n_fft": 128, "n_shift": 32, "n_mels": 12})
CORPUS = CorpusInfo(spectrogram=ANALYSIS, speakers=("x", "y"), frames_per_token=4.0, most_tokens=9)
DICTIONARY = Dictionary.from_units([*"abcd'", SPACE])
SIZES = "adim eunits dunits postnet_chans duration_chans dprenet_units converter_chans speaker_dim"
SMALL = dict.fromkeys(SIZES.split(), 8) | {"elayers": 1, "dlayers": 2, "reduction_factor": 3}


def make(kind, **options):
    torch.manual_seed(0)
    own = build(TtsOptions, SMALL | {"model_module": kind} | options)
    return make_tts_model(DICTIONARY, own, CORPUS).double().eval()


def batch_of(*sizes):
    """Each size is (frames, tokens), and also seeds its utterance."""
    draws = [(np.random.default_rng(size), *size) for size in sizes]
    speech = [rng.uniform(size=(frames, ANALYSIS.bins)) for rng, frames, _ in draws]
    texts = [rng.integers(2, DICTIONARY.end, tokens) for rng, _, tokens in draws]
    speakers = [[frames % 2] for frames, _ in sizes]
    parts = zip((speech, texts, speakers), (np.float64, np.int64, np.int64), strict=True)
    speech, texts, speakers = itertools.starmap(Padded.of, parts)
    return Batch(list(map(str, sizes)), speech, texts, texts, {"speaker": speakers})


def loss_of(model, batch):
    if model.options.model_module != "fastspeech":
        return model(batch)
    return model(batch, DurationTeacher(make("transformer"), 0, model.reduction).durations(batch))


@pytest.mark.parametrize("kind", KINDS)
def test_a_loss_does_not_depend_on_the_batch_and_reaches_every_weight(kind):
    model, sizes = make(kind, binary_divergence_weight=0.3), [(31, 6), (14, 2), (20, 8)]
    loss, statistics = loss_of(model, batch_of(*sizes))
    alone = [loss_of(model, batch_of(size))[0].item() for size in sizes]
    assert loss.item() == pytest.approx(np.mean(alone), rel=1e-6)
    assert set(statistics) == set(itertools.chain(*model.curves().values()))
    loss.backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("kind", ["transformer", "deepvoice3"])
@torch.no_grad()
def test_cached_decoding_is_teacher_forcing_on_its_own_frames(kind):
    model = make(kind)
    model.stop_out.bias.fill_(-100)
    inputs = model.text_input_of(batch_of((9, 5)))
    decoded, capped = model.generate(inputs, SynthesisOptions(attention_window=0))
    mel = model.mel_logits(decoded).sigmoid()
    assert (capped, mel.shape[1]) == (True, 3 * 4 * 6)
    forced = model.teacher_forced(inputs, Padded(mel, torch.tensor([mel.shape[1]])))
    torch.testing.assert_close(forced, decoded)


@pytest.mark.parametrize("kind", ["transformer", "deepvoice3"])
@torch.no_grad()
def test_guided_attention_keeps_to_its_window_and_can_end_the_speech(kind):
    model = make(kind, use_stop_token=False)
    inputs = model.text_input_of(batch_of((9, 2)))
    decoded, _ = model.generate(inputs, SynthesisOptions(attention_window=1))
    first = decoded.attention[0, model.guided, 0]
    assert first[:, 2].max() == 0 < first[:, :2].min()
    end_alone = model.text_input(
        Padded(torch.zeros(1, 0).long(), torch.tensor([0])), inputs.speakers
    )
    decoded, capped = model.generate(end_alone, SynthesisOptions())
    assert (capped, decoded.states.shape[1]) == (False, math.ceil(4 / 3))


def test_the_losses_against_their_definitions():
    rng = torch.Generator().manual_seed(0)
    logits, levels = torch.randn(5, generator=rng), torch.tensor([0, 0.2, 0.5, 0.9, 1])
    given = logits.sigmoid()
    divergence = levels.xlogy(levels / given) + (1 - levels).xlogy((1 - levels) / (1 - given))
    expected = 0.75 * (given - levels).abs() + 0.25 * divergence
    torch.testing.assert_close(losses.level_errors(logits, levels, 0.25), expected)
    stop = -(math.log(1 - given[0]) + math.log(1 - given[1]) + 5 * math.log(given[2])) / 3
    assert losses.stop_loss(logits[None], torch.tensor([3]), 5).item() == pytest.approx(stop)
    like = torch.zeros(1, 1, 5, 4)
    penalties = losses.guided_attention_penalty(torch.tensor([4]), torch.tensor([2]), like, 0.4)
    for step, token in itertools.product(range(4), range(2)):
        distance = (step + 0.5) / 4 - (token + 0.5) / 2
        expected = 1 - math.exp(-(distance**2) / (2 * 0.4**2))
        assert penalties[0, 0, step, token].item() == pytest.approx(expected, abs=1e-6)


def test_the_low_band_weighs_more():
    model = make("vocoder", low_band_hz=1000, low_band_weight=0.5, binary_divergence_weight=0)
    losses_by_bin = []
    for wrong in (16, 17):  # 1000 Hz, and the next
        levels = torch.full((1, 1, ANALYSIS.bins), 0.5).index_fill(2, torch.tensor([wrong]), 1)
        loss = model.linear_loss(torch.zeros_like(levels), Padded(levels, torch.tensor([1])))
        losses_by_bin.append(loss.item())
    assert losses_by_bin == pytest.approx([0.25 / 65 + 0.25 / 17, 0.25 / 65])


def test_the_length_regulator_repeats_each_token():
    durations = torch.tensor([[2, 0, 3, 1], [0, 1, 1, 0]])
    tokens = length_regulator(durations.cumsum(dim=1), 6)
    assert (tokens[0].tolist(), tokens[1, :2].tolist()) == ([0, 0, 2, 2, 2, 3], [1, 2])


@pytest.mark.parametrize(("reduction", "expected"), [(1, [6, 6, 7]), (3, [2, 2, 2])])
def test_durations_come_from_the_most_diagonal_head(monkeypatch, reduction, expected):
    peaks = torch.tensor([[1] * 6, [2, 2, 1, 1, 0, 0], [0, 0, 1, 1, 2, 2]])
    heads = torch.cat([torch.eye(3)[peaks], torch.full((1, 6, 3), 1 / 3)])
    model, batch = make("transformer"), batch_of((19, 2))
    monkeypatch.setattr("espst.tts.durations._attention", lambda *_: heads[None])
    assert most_diagonal_head(model, [batch]) == (2, pytest.approx(0.92, abs=0.01))
    assert DurationTeacher(model, 2, reduction).durations(batch).tolist() == [expected]


@torch.no_grad()
def test_speed_scales_the_length_and_the_cap_holds():
    model = make("fastspeech")
    model.duration_out.weight.zero_()
    model.duration_out.bias.fill_(math.log(1.6))
    inputs = model.text_input_of(batch_of((9, 9)))
    spoken = [model.synthesise(inputs, SynthesisOptions(speed=speed)) for speed in (0.5, 1, 2)]
    assert [(len(own.mel), own.capped) for own in spoken] == [(96, False), (48, False), (24, False)]
    cut = model.synthesise(inputs, SynthesisOptions(length_cap=0.5))
    assert (len(cut.mel), cut.capped) == (21, True)


def test_griffin_lim_finds_a_sound_with_the_spectrum():
    def levels(samples):
        return torch.from_numpy(
            SpectrogramExtractor(ANALYSIS)(samples.astype(np.float32), 8000, None)
        )

    wanted = levels(FULL_SCALE * tones.say("cadb", 8000))
    assert wanted.max().item() == pytest.approx(1 + 20 * math.log10(0.3) / 100, abs=0.015)
    errors = []
    for rounds in (0, 32):
        sound = SpectrogramTransforms(ANALYSIS).griffin_lim(
            wanted, SynthesisOptions(griffin_lim_iters=rounds, griffin_lim_power=1)
        )
        errors.append((levels(sound.samples) - wanted)[wanted > 0.6].abs().mean())
    assert errors[1] < 0.01 < errors[0] / 3


@pytest.mark.parametrize(
    ("text", "pieces", "unknown"),
    [
        ("Ab,cd\u2019a", ["ab cd'a"], [","]),
        ("ab. cd\n\na\nb", ["ab", "cd", "a b"], ["."]),
        ("abcd abcd abcd " + "a" * 10, ["abcd abcd", "abcd aaaa", "a" * 6], []),
        ("a 5é <eos>", ["a"], [*"5é<eos>"]),
        (" \u200b'! ", [], ["!"]),
    ],
)
def test_a_text_is_fitted_to_the_alphabet(text, pieces, unknown):
    script = TextFrontEnd(DICTIONARY).tokenise(text, most=9, language=None)
    assert (list(map(DICTIONARY.text, script.pieces)), script.unknown) == (pieces, unknown)


def test_the_judge_s_words():
    assert plain_words("31-4, One. It\u2019s", True) == ["three", "one", "four", "one", "its"]
    assert plain_words("In 1984!", False) == ["in", "1984"]
