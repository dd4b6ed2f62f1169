import struct

import numpy as np
import pytest
import soundfile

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
