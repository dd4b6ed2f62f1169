import re
import struct

import av
import numpy as np
import pytest
import soundfile

import tones
from espst import InputError
from espst.audio.recordings import read_source

TONE = 0.25 * np.sin(np.arange(8000) / 5)


@pytest.mark.parametrize(
    ("kind", "subtype", "channels"),
    [("WAV", "PCM_16", 1), ("WAV", "FLOAT", 2), ("FLAC", "PCM_24", 1), ("MP3", None, 1)],
)
def test_every_format_has_one_scale_whatever_its_name(tmp_path, kind, subtype, channels):
    soundfile.write(
        tmp_path / "a b.wav", np.tile(TONE[:, None], channels), 16000, subtype, format=kind
    )
    samples, rate = read_source(str(tmp_path / "a b.wav"))
    assert rate == 16000
    assert samples.std() == pytest.approx(32768 * TONE.std(), rel=0.03)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("stated", [0, 1000, 99_999, 0xFFFFFFFF])
def test_a_header_that_misstates_the_length(tmp_path, stated, piped):
    path = tmp_path / "a.wav"
    soundfile.write(path, TONE, 16000)
    raw = bytearray(path.read_bytes())
    struct.pack_into("<I", raw, raw.index(b"data") + 4, stated)
    path.write_bytes(raw)
    assert len(read_source(f"cat {path} |" if piped else str(path)).samples) == len(TONE)


def test_metadata_after_the_samples_is_not_audio(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, TONE, 16000)
    path.write_bytes(path.read_bytes() + b"LIST" + struct.pack("<I", 400) + bytes(400))
    assert len(read_source(str(path)).samples) == len(TONE)


def test_a_failure_early_in_a_pipe_is_reported_with_its_stderr():
    with pytest.raises(InputError, match="status 3: broken"):
        read_source("(echo broken >&2; exit 3) | cat |")


def encode(path, codec, rate=48_000, layout="mono"):
    """Write six seconds, with a tone from the fifth on. Return the file's bytes."""
    samples = tones.hiss(6, 0.01, rate)
    samples[5 * rate :] += 0.5 * np.sin(np.arange(rate) / 5)
    with av.open(path, "w") as container:
        container.mux(tones.encoded(container.add_stream(codec, rate, layout=layout), samples))
    return bytearray(path.read_bytes())


def last_onset(path):
    samples, rate = read_source(str(path))
    loud = np.flatnonzero(abs(samples) > 10_000)
    return loud[np.diff(loud, prepend=-rate) >= rate][-1] / rate


@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "aac"), ("a.aac", "aac"), ("a.mp3", "mp3"), ("a.ogg", "libopus")]
)
def test_damage_is_named_and_moves_nothing_after_it(tmp_path, caplog, name, codec):
    raw = encode(path := tmp_path / name, codec)
    assert (last_onset(path), caplog.text) == (pytest.approx(5, abs=0.05), "")
    raw[len(raw) // 2 : len(raw) // 2 + 200] = b"\xff" * 200
    path.write_bytes(raw)
    assert last_onset(path) == pytest.approx(5, abs=0.1)
    assert 1.9 < float(re.search(r"is damaged at ([\d.]+) s", caplog.text)[1]) < 3.5


@pytest.mark.parametrize(
    ("name", "codec", "second"),
    [("a.mp3", "mp3", (24_000, "stereo")), ("a.aac", "aac", (24_000,)), ("a.ogg", "libopus", ())],
)
def test_joined_files_keep_their_times(tmp_path, name, codec, second):
    path = tmp_path / name
    path.write_bytes(encode(path, codec) + encode(path, codec, *second))
    assert last_onset(path) == pytest.approx(11, abs=0.15)


def test_a_cover_between_joined_mp3s_is_neither_sound_nor_damage(tmp_path, caplog):
    cover = b"ID3\3\0\0\0\4\0\0" + np.random.default_rng(0).bytes(4 << 14)
    raw = encode(path := tmp_path / "a.mp3", "mp3")
    path.write_bytes(2 * (cover + raw))
    assert (last_onset(path), caplog.text) == (pytest.approx(11, abs=0.15), "")


def test_joined_wavs_are_not_cut_to_the_first(tmp_path):
    path = tones.write(tmp_path / "a.wav", TONE)
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(InputError, match="several WAV files in one"):
        read_source(str(path))


def test_ordinary_stereo_is_averaged(tmp_path):
    speech = tones.say("abcd")
    hum = 0.05 * np.sin(2 * np.pi * 50 * np.arange(len(speech)) / 16_000)
    for other in (0.5 * speech, np.roll(speech, 3), 0 * speech, tones.say("dcba")):
        stereo = np.stack([speech + hum, other - hum], axis=1).astype(np.float32)
        path = tones.write(tmp_path / "a.wav", stereo, subtype="FLOAT")
        np.testing.assert_array_equal(read_source(str(path)).samples, 32768 * stereo.mean(axis=1))
