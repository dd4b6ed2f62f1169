"""Silero's VAD, which finds speech and not every sound."""

import importlib.metadata

import numpy as np
import pytest
import torch

import tones
from espst.audio.energy_vad import FRAME
from espst.audio.recordings import read_file, resample
from espst.audio.silero import CHUNK, RATE, SileroStream
from espst.audio.vad import detect_speech, suitable_vad
from toy import CHECKOUT


@pytest.fixture(scope="module")
def speech():
    """One sentence, of two seconds."""
    samples = resample(*read_file(CHECKOUT / "egs/demo/st1/corpus/test_voice1.opus"), RATE)
    return (samples[: 2 * RATE] / 32768).astype(np.float32)


def heard(samples, vad="silero", rate=RATE):
    """Say for each second whether most of it is speech."""
    activity = detect_speech([samples.astype(np.float32)], rate, vad)
    is_speech = np.zeros(round(len(samples) / rate / FRAME))
    for start, end in activity.regions:
        is_speech[start:end] = 1
    return [int(own > 0.5) for own in is_speech.reshape(-1, round(1 / FRAME)).mean(axis=1)]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_it_computes_what_its_makers_do_in_blocks_of_any_size(speech):
    path = importlib.metadata.distribution("silero-vad").locate_file(
        "silero_vad/data/silero_vad.jit"
    )
    theirs, chunks = torch.jit.load(path), torch.tensor(speech[: 60 * CHUNK]).view(-1, CHUNK)
    expected = [theirs(chunk, RATE).item() for chunk in chunks]
    stream = SileroStream(RATE)
    for block in np.split(speech, [100, 5000, 5001]):
        stream.feed(block)
    assert stream.finish()[:60] == pytest.approx(expected, abs=1e-4)


def test_a_tune_is_no_speech_though_it_is_loud(speech):
    tune = tones.say("abcdbadcabcd")[round(0.2 * RATE) :][: 3 * RATE]
    samples = np.r_[tune, tones.hiss(1), speech, tones.hiss(1)]
    assert heard(samples) == [0, 0, 0, 0, 1, 1, 0]
    assert heard(samples, "energy") == [1, 1, 1, 0, 1, 1, 0]
    assert (suitable_vad([(tune, RATE)]), suitable_vad([(speech, RATE)])) == ("energy", "silero")


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_a_quiet_second_speaker_is_heard(speech, rate):
    pause = np.zeros(RATE)
    samples = np.r_[speech, pause, speech * 10 ** (-30 / 20), pause] + tones.hiss(6, 1e-4)
    assert heard(resample(samples.astype(np.float32), RATE, rate), rate=rate) == [1, 1, 0, 1, 1, 0]


def test_a_whole_recording_may_be_very_quiet(speech):
    assert heard(np.r_[np.zeros(RATE), speech, np.zeros(RATE)] * 10 ** (-35 / 20)) == [0, 1, 1, 0]
