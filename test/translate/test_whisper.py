"""Whisper, from the hub."""

import numpy as np
import pytest

import tones
from espst import load
from espst.audio.recordings import read_file
from espst.base.errors import InputError
from espst.translate import chunks
from serving import message, serving, wav
from toy import CHECKOUT

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("hub")]
transformers = pytest.importorskip("transformers")

NAME = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def speech():
    recording = read_file(CHECKOUT / "egs/demo/st1/corpus/test_voice1.opus")
    silence = np.zeros(3 * recording.rate)
    return np.r_[silence, recording.samples[: 2 * recording.rate] / 32768, silence], recording.rate


def test_it_hears_speech_and_not_silence(speech):
    model = load(NAME, src_lang="en")
    heard, silent = model.translate([speech[0], tones.hiss(4)], speech[1])
    (segment,) = heard.segments
    assert "teacher has lost" in segment.text
    assert (segment.start, segment.end) == pytest.approx((3, 5), abs=0.3)
    assert 0.2 < segment.confidence < 1
    assert not segment.truncated
    assert silent.text == ""


def test_it_streams_and_is_served_in_the_language_that_a_request_names(speech, tmp_path):
    stream = load(NAME, src_lang="en").stream("transcribe", speech[1], step=1)
    said = [stream.feed(own).committed for own in np.array_split(speech[0], 8)]
    assert "teacher has lost" in "".join(said)
    with serving(tmp_path, "--model", NAME) as server:

        def ask(language):
            fields, files = {"model": "whisper-tiny", "language": language}, {"file": wav(*speech)}
            return server.post("v1/audio/transcriptions", data=fields, files=files)

        assert "teacher has lost" in ask("en").json()["text"] != ask("ru").json()["text"]
        assert "does not know 'mdw'" in message(ask("mdw"), 400)


def test_segments_that_are_heard_together_keep_their_own_words(monkeypatch):
    recording = read_file(CHECKOUT / "egs/demo/st1/corpus/test_voice1.opus")
    sound = recording.samples[: 26 * recording.rate] / 32768, recording.rate
    model, divide, calls = load(NAME, src_lang="en"), chunks.divided, []
    monkeypatch.setattr(chunks, "divided", lambda *own: calls.append(own) or divide(*own))
    together = model.transcribe(*sound).segments
    (whole, *_), shares = calls[0], divide(*calls[0])
    of_the_end = whole.nbests[0][0].score - sum(own.nbests[0][0].score for own in shares)
    assert -1 < of_the_end < 1e-3
    monkeypatch.setattr(chunks, "divided", lambda *_: None)
    again = model.transcribe(*sound).segments
    monkeypatch.setattr(chunks, "merged", iter)
    apart = model.transcribe(*sound).segments
    assert [own.text for own in again] == [own.text for own in apart]
    for ours, alone in zip(together, apart, strict=True):
        assert (ours.start, ours.end) == (alone.start, alone.end)
        for index in (0, -1):
            assert ours.words[index].start == pytest.approx(alone.words[index].start, abs=0.15)


def test_its_word_times_are_those_of_a_ctc_model(speech):
    ours, theirs = (
        {word.text.lower(): word.start for word in load(name).transcribe(*speech).segments[0].words}
        for name in (NAME, "facebook/wav2vec2-base-960h")
    )
    for word in ("teacher", "lost"):
        assert ours[word] == pytest.approx(theirs[word], abs=0.15)


def test_a_text_that_reaches_the_cap_is_marked(speech):
    model = load(NAME, src_lang="eng", tgt_lang="en-GB")
    model.engine._model.network.most_tokens = 2
    (segment,) = model.translate(*speech).segments
    assert (segment.truncated, segment.text[-3:]) == (True, "[\u2026]")


def test_a_folder_works_as_a_name_does(espst, speech, tmp_path):
    for kind in (transformers.WhisperProcessor, transformers.WhisperForConditionalGeneration):
        kind.from_pretrained(NAME).save_pretrained(tmp_path / "whisper")
    sound = tones.write(tmp_path / "talk.wav", *speech)
    flags = ["--model", tmp_path / "whisper", "--beam-size", 2]
    assert "teacher has lost" in espst("transcribe", sound, *flags)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"tgt_lang": "fr"}, "only into en"), ({"src_lang": "mdw"}, "does not know mdw")],
)
def test_refusals(speech, options, expected):
    with pytest.raises(InputError, match=expected):
        load(NAME, **options).translate(*speech)
