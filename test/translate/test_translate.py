"""`espst translate` and `espst.load`, with a model of the language of tones."""

import json
import os
import subprocess
import tracemalloc

import av
import numpy as np
import pytest
import srt
import torch

import espst
import tones
from espst.base.errors import InputError
from espst.bin import main
from espst.search.hypotheses import Hypothesis
from tones import PACK, RATE, say, talk, translation, write, write_video

SENTENCES = ["abc", "dbad", "cadbc", "bd"]
TRANSLATIONS = list(map(translation, SENTENCES))


@pytest.fixture(scope="module")
def model():
    return espst.load(PACK)


@pytest.fixture
def translate(capfd, tmp_path, monkeypatch):
    """Return the command's status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*words, command="translate"):
        status = main.run([command, "--model", str(PACK), *map(str, words)])
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def recording(tmp_path):
    return write(tmp_path / "talk.wav", talk(SENTENCES)[0])


def test_a_recording_is_cut_at_its_pauses(model):
    samples, times = talk(SENTENCES)
    result = model.translate(samples)
    assert [segment.text for segment in result.segments] == TRANSLATIONS
    found = [(segment.start, segment.end) for segment in result.segments]
    np.testing.assert_allclose(found, times, atol=0.1)
    assert (result.path, result.duration) == (None, pytest.approx(len(samples) / RATE))
    assert all(0.5 < segment.confidence <= 1 for segment in result.segments)


def test_the_words_lie_on_their_sounds(model):
    (segment,) = model.transcribe(np.r_[tones.hiss(3), say("cadb")]).segments
    assert [word.text for word in segment.words] == segment.text.split() == list("cadb")
    middles = 3 + tones.MARGIN + tones.TONE * (np.arange(4) + 0.5)
    np.testing.assert_allclose([word.start for word in segment.words], middles, atol=tones.TONE)


@pytest.mark.parametrize(
    "convert",
    [
        lambda samples: (samples * 32767).astype(np.int16),
        lambda samples: (samples * 2**31).astype(np.int32),
        lambda samples: np.stack([samples, samples], axis=1),
        lambda samples: np.stack([samples, -samples], axis=1),
        lambda samples: torch.tensor(np.stack([samples, samples]), requires_grad=True),
    ],
)
def test_any_array(model, convert):
    assert model.translate(convert(say("dbad", 44_100)), 44_100).text == translation("dbad")


def test_a_list_gives_a_list(model, recording):
    results = model.translate([recording, say("bd"), np.zeros(0), str(recording)])
    assert [len(result.segments) for result in results] == [4, 1, 0, 4]
    assert results[0] == results[3] == model.translate(recording)
    assert model.translate([]) == []


@pytest.mark.parametrize(
    ("audio", "expected"),
    [
        (np.full(800, np.nan), "NaN"),
        (np.zeros((2, 3, 4)), "shape"),
        ("gone.wav", "gone.wav"),
        (None, "not NoneType"),
        ((np.zeros(9), RATE), "not int"),
    ],
)
def test_bad_audio_raises(model, audio, expected):
    with pytest.raises(InputError, match=expected):
        model.translate(audio)


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(5 * RATE),
        tones.hiss(5, 1e-3),
        tones.hiss(5, 0.05),
        0.1 * np.sin(np.arange(5 * RATE) / 5),
        np.r_[np.zeros(RATE), tones.hiss(2, 3e-3), np.zeros(RATE)],
        np.r_[tones.hiss(1), 0.5, tones.hiss(1)],
        np.zeros(3),
    ],
    ids=["silence", "faint noise", "noise", "hum", "gated noise", "a click", "three samples"],
)
def test_what_is_not_speech_gives_no_text(model, samples):
    assert model.translate(samples).segments == ()


def test_memory_does_not_grow_with_the_recording(model, tmp_path, monkeypatch):
    monkeypatch.setattr("espst.translate.recordings._SAMPLES_AT_ONCE", 10 * RATE)
    minute, peaks = talk(SENTENCES, pause=14)[0], []
    for minutes in (4, 12):
        path = write(tmp_path / "long.wav", np.tile(minute, minutes))
        tracemalloc.start()
        assert len(model.translate(path).segments) == 4 * minutes
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 8 * len(minute)  # a quarter of what the further samples take


def test_text_alone_goes_to_standard_output(translate, recording):
    assert translate(recording)[:2] == (0, "".join(f"{line}\n" for line in TRANSLATIONS))
    assert translate(recording, command="transcribe")[1].startswith("a b c\nd b a d\n")


def test_json(translate, recording):
    (result,) = json.loads(translate(recording, "--format", "json")[1])
    assert result["text"] == " ".join(TRANSLATIONS)
    first = result["segments"][0]
    assert first.keys() == {
        "start",
        "end",
        "text",
        "nearest",
        "confidence",
        "transcript",
        "words",
        "truncated",
        "speaker",
    }
    assert [word["text"] for word in first["words"]] == first["transcript"].split() == list("abc")


def test_the_output_s_name_chooses_subtitles(translate, recording, tmp_path):
    assert translate(recording, "-o", "new/talk.srt")[:2] == (0, "")
    cues = list(srt.parse((tmp_path / "new/talk.srt").read_text(encoding="utf-8")))
    assert [cue.content for cue in cues] == TRANSLATIONS
    starts = [start for start, _ in talk(SENTENCES)[1]]
    assert [cue.start.total_seconds() for cue in cues] == pytest.approx(starts, abs=0.1)


def test_one_bad_file_does_not_stop_the_others(translate, recording, tmp_path):
    odd = write(tmp_path / "$(touch x) <b>.flac", say("dbad", 22_050), 22_050)
    (tmp_path / "notes.wav").write_text("no sound")
    (tmp_path / "empty.wav").touch()
    files = ["notes.wav", recording, "gone.wav", "empty.wav", odd]
    status, _, said = translate(*files, "--format", "vtt", "--output", "out")
    assert status == 1
    assert all(part in said for part in ("notes.wav is damaged", "gone.wav: No such", "3 of 5"))
    assert sorted(path.name for path in tmp_path.glob("out/*")) == [f"{odd.stem}.vtt", "talk.vtt"]
    assert translation("dbad") in (tmp_path / f"out/{odd.stem}.vtt").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["talk.wav", "-o", "talk.wav", "--format", "text"], "is no name for a result"),
        (["talk.wav", "-o", "other.wav"], "is no name for a result"),
        (["talk.wav", "--track", "2"], "has only one sound track"),
        (["talk.wav", "b.wav", "--format", "srt"], "--output FOLDER/"),
        (["talk.wav", "b/talk.mp3", "-o", "out/"], "two recordings would go there"),
        (["talk.wav", "--tgt-lang", "de"], "--tgt-lang"),
    ],
)
def test_refusals(translate, recording, words, expected):
    before = recording.read_bytes()
    status, printed, said = translate(*words)
    assert (status, printed, recording.read_bytes()) == (1, "", before)
    assert expected in said


def test_a_pipe_and_a_c_locale(recording):
    command = ["espst", "translate", "--model", PACK, "/dev/stdin"]
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    printed = subprocess.check_output(command, input=recording.read_bytes(), env=environment)
    assert printed.decode().splitlines() == TRANSLATIONS


def test_mp3s_that_were_joined_are_read_to_their_end(model, tmp_path, monkeypatch):
    part = write(tmp_path / "part.mp3", talk(SENTENCES)[0]).read_bytes()
    (joined := tmp_path / "joined.mp3").write_bytes(part * 3)
    assert len(model.translate(joined).segments) == 3 * len(SENTENCES)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert len(model.translate(tmp_path / "part.mp3").segments) == len(SENTENCES)
    with pytest.raises(InputError, match="does not state its length"):
        model.translate(joined)


def test_a_video_s_times_are_those_of_its_picture(model, tmp_path):
    samples, times = talk(SENTENCES, rate=48_000)
    segments = model.translate(write_video(tmp_path / "talk.mkv", samples, delay=2)).segments
    assert len(segments) == len(SENTENCES)
    starts = [start + 2 for start, _ in times]
    assert [segment.start for segment in segments] == pytest.approx(starts, abs=0.15)


def test_files_with_no_sound_of_their_own_are_refused(model, recording, tmp_path):
    with pytest.raises(InputError, match="no sound track"):
        model.translate(write_video(tmp_path / "mute.mp4", [], 0))
    (playlist := tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {recording.name}\n")
    with pytest.raises(InputError, match="not audio in a known format"):
        model.translate(playlist)


def test_results_come_one_at_a_time_and_a_bad_file_can_be_passed_over(tmp_path):
    files = [tones.write(tmp_path / f"{said}.wav", tones.say(said)) for said in ("cadb", "bad")]
    recordings, failed = [files[0], tmp_path / "gone.wav", files[1]], []
    model = espst.load(tones.PACK)
    results = model.iter_results(
        recordings, "transcribe", on_error=lambda own, _: failed.append(own)
    )
    assert next(results).text == "c a d b"
    assert ([result.text for result in results], failed) == (["b a d"], [tmp_path / "gone.wav"])
    with pytest.raises(InputError, match=r"gone\.wav"):
        next(model.iter_results(recordings))
    with pytest.raises(InputError, match="neither translate nor transcribe"):
        next(model.iter_results(files, "summarise"))


@pytest.mark.parametrize("command", ["translate", "transcribe"])
@pytest.mark.parametrize("output", [["talk.srt"], ["./", "--format", "srt"]])
def test_an_earlier_output_is_kept(translate, recording, tmp_path, command, output):
    (own := tmp_path / "talk.srt").write_text("by hand")
    own.chmod(0o600)
    status, _, said = translate(recording, "-o", *output, command=command)
    assert (status, own.read_text("utf-8").count("-->"), own.stat().st_mode & 0o777) == (
        0,
        4,
        0o600,
    )
    assert "kept as talk.previous.1.srt" in said
    assert translate(recording, "-o", *output, command=command)[0] == 0  # which writes the same
    assert [path.read_text() for path in tmp_path.glob("*previous*")] == ["by hand"]


def test_a_text_goes_on_past_the_cap_on_its_length(espst, recording, tmp_path):
    (config := tmp_path / "decode.yaml").write_text("beam-size: 2\nmaxlenratio: -2\n")
    espst("pack", PACK, "--decode-config", config, "-o", pack := tmp_path / "capped.espst")
    assert espst("translate", "--model", pack, recording).splitlines()[-4:] == TRANSLATIONS


def always_finding(monkeypatch, hypothesis):
    def search(_, batch, encoded):
        return [[hypothesis]] * len(batch.ids)

    monkeypatch.setattr("espst.decoding.searcher.Searcher.search", search)


def test_a_text_that_never_ends_is_marked(translate, model, recording, monkeypatch):
    always_finding(monkeypatch, Hypothesis([5, 5, 5], -1.0, truncated=True))
    _, printed, said = translate(recording)
    assert [line[-4:] for line in printed.splitlines()] == [" [\u2026]"] * 4
    assert "did not finish its text at 0.2 s" in said
    assert all(segment.truncated for segment in model.translate(recording).segments)


def test_a_model_that_writes_nothing_is_told_from_silence(translate, recording, monkeypatch):
    always_finding(monkeypatch, Hypothesis([], 0.0))
    said = translate(recording, write(recording.with_name("hiss.wav"), tones.hiss(2)))[2]
    assert "talk.wav: the model gave no text" in said
    assert "hiss.wav: no speech was heard" in said
    assert said.count("no speech") == 1


def test_joined_mp3s_of_two_rates_keep_their_times(model, tmp_path):
    rates = 44_100, 22_050
    parts = [write(tmp_path / "a.mp3", talk(SENTENCES, rate=r)[0], r).read_bytes() for r in rates]
    (joined := tmp_path / "joined.mp3").write_bytes(b"".join(parts))
    samples, times = talk(SENTENCES)
    segments = model.translate(joined).segments
    assert [segment.text for segment in segments] == 2 * TRANSLATIONS
    assert segments[-1].start == pytest.approx(len(samples) / RATE + times[-1][0], abs=0.2)


def test_a_video_s_default_track_is_read_unless_another_is_asked_for(translate, tmp_path):
    with av.open(film := tmp_path / "film.mkv", "w") as container:
        tracks = [container.add_stream("aac", rate=RATE, layout="mono") for _ in range(2)]
        tracks[0].disposition, tracks[1].disposition = 0, av.stream.Disposition.default.value
        for track, letters in zip(tracks, ("abc", "dbad"), strict=True):
            container.mux(tones.encoded(track, say(letters)))
    _, printed, said = translate(film)
    assert (printed, said.count("its default, 2, is read")) == (translation("dbad") + "\n", 1)
    assert translate(film, "--track", 1, command="transcribe")[1] == "a b c\n"
    assert "has no sound track 3" in translate(film, "--track", 3)[2]


@pytest.mark.parametrize("shared", ["offset", "hum", "buzz"])
def test_speech_in_opposite_phase_is_heard_beside_what_the_channels_share(model, shared):
    speech = talk(SENTENCES)[0]
    mains = np.sin(2 * np.pi * 60 * np.arange(len(speech)) / RATE)
    both = {"offset": 0.05, "hum": 0.05 * mains, "buzz": 0.1 * np.sign(mains)}[shared]
    result = model.translate(np.stack([both + speech, both - speech]))
    assert [segment.text for segment in result.segments] == TRANSLATIONS
