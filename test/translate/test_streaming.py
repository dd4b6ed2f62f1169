"""`model.stream()`, with a model of the language of tones."""

import tracemalloc

import numpy as np
import pytest

import espst
import tones
from espst.audio.recordings import Recording
from espst.text.dictionary import Dictionary
from espst.translate.detokeniser import Detokeniser
from espst.translate.streaming import LocalAgreement

SENTENCES = ["cadbc", "dbad", "abc", "bd"]


@pytest.fixture(scope="module")
def model():
    return espst.load(tones.PACK)


def updates(stream, samples, size):
    chunks = (samples[start : start + size] for start in range(0, len(samples), size))
    return [*map(stream.feed, chunks), stream.finish()]


def committed(found):
    return "".join(update.committed for update in found)


@pytest.mark.parametrize(
    ("task", "text"), [("translate", tones.translation), ("transcribe", " ".join)]
)
def test_each_sentence_is_a_line_and_its_first_words_come_before_it_ends(model, task, text):
    samples, times = tones.talk(SENTENCES, pause=1.5)
    found = updates(model.stream(task, step=0.25), samples, 1600)
    assert committed(found).splitlines() == list(map(text, SENTENCES))
    early = committed(own for own in found if own.seconds < times[0][1])
    assert early
    assert text(SENTENCES[0]).startswith(early + " ")
    assert any(own.tentative for own in found)
    assert found[-1] == espst.Update(found[-1].committed, "", len(samples) / tones.RATE)


def test_the_size_of_small_chunks_and_their_type_change_nothing(model):
    samples = (tones.talk(SENTENCES[:2], rate=44_100)[0] * 32768).astype(np.int16)
    forms = [(samples, 22_050), (samples / 32768, 1234), (np.c_[samples, samples], 4410)]
    texts = [
        [
            own.committed
            for own in updates(model.stream("translate", 44_100), *form)
            if own.committed
        ]
        for form in forms
    ]
    assert texts[0] == texts[1] == texts[2] != []


def test_one_large_chunk_is_decoded_once_for_each_sentence(model, monkeypatch):
    decode, calls = model.engine.continuation, []
    monkeypatch.setattr(model.engine, "continuation", lambda *a: calls.append(1) or decode(*a))
    update = model.stream().feed(tones.talk(SENTENCES, pause=1.5)[0], last=True)
    assert update.committed.splitlines() == list(map(tones.translation, SENTENCES))
    assert len(calls) == len(SENTENCES)


@pytest.mark.parametrize("task", ["translate", "transcribe"])
def test_a_search_starts_with_its_prefix_even_against_the_sound(model, task):
    engine, text = model.engine, model.engine.builder.detokeniser(task).text
    right, other = (
        Recording(tones.say(own).astype("f") * 32768, 16_000) for own in ("abcd", "dbcd")
    )
    tokens, starts = (
        engine.continuation(other, task, []),
        engine.builder.detokeniser(task).word_starts,
    )
    prefix = tokens[: next(at for at in range(1, len(tokens)) if starts[tokens[at]])]
    forced = engine.continuation(right, task, prefix)
    assert text(forced).startswith(text(prefix) + " ")
    assert not text(engine.continuation(right, task, [])).startswith(text(prefix))


def test_only_whole_words_that_two_steps_agree_on_are_committed():
    dictionary = Dictionary.from_units(["▁l", "&apos;", "▁eau", "▁cou", "le", "rt", "▁vite", "▁."])
    agreement = LocalAgreement(Detokeniser(dictionary, "fr", tokenised=True))

    def heard(text):
        return agreement.update(dictionary.encode(text.split())), agreement.tentative

    assert heard("▁l &apos; ▁eau ▁.") == ("", "l'eau.")
    assert heard("▁l &apos; ▁eau ▁.") == ("", "l'eau.")
    assert heard("▁l &apos; ▁eau ▁cou rt ▁.") == ("l'eau", " court.")
    assert heard("▁l &apos; ▁eau ▁cou le ▁vite") == ("", " coule vite")
    assert (
        agreement.rest(dictionary.encode(["▁l", "&apos;", "▁eau", "▁cou", "le", "▁."]))
        == " coule.\n"
    )


@pytest.mark.parametrize(
    "sound", [tones.hiss(6), np.zeros(96_000), tones.say("abcd" * 6)[3200:-3200]]
)
def test_memory_stays_flat_on_silence_and_on_speech_with_no_pause(model, sound, monkeypatch):
    monkeypatch.setattr(model.engine, "continuation", lambda *_: [])
    stream, held = model.stream(step=2), []
    tracemalloc.start()
    for _ in range(30):
        stream.feed(sound)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[15:]) < max(held[:15]) + 200_000


def test_speech_with_no_pause_is_cut_where_it_is_quietest(model, monkeypatch):
    clips, sound = [], tones.say("abcd" * 6)[3200:-3200]
    monkeypatch.setattr(model.engine, "continuation", lambda own, *_: clips.append(own) or [])
    model.stream().feed(np.tile(sound, 9), last=True)
    assert 26 < clips[0].seconds < 28
    assert np.abs(clips[0].samples[-40:]).max() < 0.2 * np.abs(clips[0].samples).max()


def test_sound_in_which_ctc_finds_no_words_adds_none(model, monkeypatch):
    clip = Recording(tones.say("abc").astype("f") * 32768, 16_000)
    assert model.engine.continuation(clip, "translate", [])
    monkeypatch.setattr("espst.decoding.batch.best_path", lambda *_: [[]])
    assert model.engine.continuation(clip, "translate", []) == []


def test_bad_input_is_refused_and_the_stream_goes_on(model):
    stream = model.stream()
    for call, message in [
        (lambda: stream.feed(np.full(10, np.nan)), "NaN"),
        (lambda: stream.feed(b"bytes"), "not bytes"),
        (lambda: model.stream(step=0), "step is 0"),
        (lambda: model.stream(sample_rate=16), "in Hz"),
        (lambda: model.stream("sing"), "neither"),
    ]:
        with pytest.raises(espst.InputError, match=message):
            call()
    assert stream.feed(tones.say("cab"), last=True).committed == tones.translation("cab") + "\n"
