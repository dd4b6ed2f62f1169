"""`espst trim_silence` keeps the speech, and a margin around it."""

import os

import numpy as np
import pytest

import tones
from espst.kaldi.datadir import DataDir


def directory(folder, sounds, segments=None):
    paths = {key: str(tones.write(folder / f"{key}.wav", own)) for key, own in sounds.items()}
    ids = segments or sounds
    tables = {"utt2spk": dict.fromkeys(ids, "s"), "utt2dur": dict.fromkeys(ids, "9")}
    tables["wav.scp"] = paths
    DataDir(folder, tables | ({"segments": segments} if segments else {})).write(folder)
    return folder


@pytest.fixture(autouse=True)
def fbank_conf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "conf/fbank.conf").parent.mkdir()
    path.touch()
    return path


@pytest.fixture
def trim(espst):
    def trimmed(folder, *flags):
        espst("trim_silence", "--nj", 1, *flags, folder, folder / "out")
        return DataDir.read(folder / "out")

    return trimmed


def padded(before, after):
    return np.r_[tones.hiss(before), tones.say("abcd"), tones.hiss(after)]


def test_only_the_silence_at_the_ends_goes(trim, tmp_path):
    sounds = {"once": padded(1, 2), "twice": np.r_[padded(2, 1), padded(0, 1)]}
    found = trim(directory(tmp_path, sounds), "--whole-share", "0")
    times = {key: own[1:3] for key, own in found.segments().items()}
    assert times["once"] == pytest.approx((1.05, 2.35), abs=0.05)
    assert times["twice"] == pytest.approx((2.05, 5.75), abs=0.05)
    assert "utt2dur" not in found.tables


def test_a_segment_never_grows_and_one_without_speech_stays(trim, tmp_path):
    segments = {"late": "talk 0.5 -1 0", "quiet": "talk 0.0 1.0", "tight": "talk 1.2 2.2"}
    data = directory(tmp_path, {"talk": padded(1, 2)}, segments)
    found, before = trim(data, "--whole-share", "0").segments(), DataDir.read(data).segments()
    assert found.pop("late")[1:] == pytest.approx((1.05, 2.35, 0), abs=0.05)
    assert found == {key: before[key] for key in ("quiet", "tight")}


def test_it_listens_to_the_channel_that_the_features_come_from(trim, tmp_path, fbank_conf):
    def times(*flags):
        return trim(data, "--whole-share", "0", *flags).segments()["talk"][1:3]

    data = directory(tmp_path, {"talk": np.c_[padded(1, 3), padded(3, 1)]})
    fbank_conf.write_text("--channel=1\n")
    assert times() == pytest.approx((3.05, 4.35), abs=0.05)
    assert times("--fbank-config", os.devnull) == pytest.approx((1.05, 4.35), abs=0.05)


def test_a_share_stays_whole_whatever_else_is_in_the_set(trim, tmp_path):
    def whole(count):
        segments = {f"u{n}": "talk 0 3" for n in range(count)}
        found = trim(directory(tmp_path / str(count), {"talk": padded(1, 1)}, segments))
        return {key for key, own in found.segments().items() if not own.start}

    fewer, more = whole(100), whole(200)
    assert 15 <= len(more) <= 35
    assert fewer == {key for key in more if int(key[1:]) < 100}


def test_a_missing_recording_is_named(refused, tmp_path):
    directory(tmp_path, {"gone": padded(1, 1)})
    (tmp_path / "gone.wav").unlink()
    said = refused("trim_silence", "--nj", 1, "--whole-share", 0, tmp_path, tmp_path / "out")
    assert "wav.scp: gone: " in said
    assert not (tmp_path / "out").exists()
