"""Decode a sound file block by block: by libsndfile, or for video, AAC and MP3 by FFmpeg."""

import importlib.util
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from espst.audio.wav_header import with_true_length
from espst.base.errors import InputError

Samples = NDArray[np.float32]

FULL_SCALE = 32768  # Kaldi works on 16-bit values, whatever the file holds
RATES = range(1000, 768_001)
BLOCK = 1 << 20
# Used only to recognise media files by name; decoding goes by content. In order of preference.
MEDIA_SUFFIXES = (
    *(".wav", ".flac", ".aiff", ".aif", ".sph", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".wma"),
    *(".amr", ".mp4", ".m4v", ".mkv", ".webm", ".mov", ".avi", ".mpg", ".mts", ".3gp", ".wmv"),
)

_MOSTLY, _TAGS = 0.99, 2000  # an MP3 must be read to this share, less these bytes of tags
_CANCELLED = 0.01  # a downmix with less than this share of a channel's power has cancelled
_UNSCALED_PEAK = 256  # float audio with a higher peak is taken to be on the 16-bit scale already


class Sound(NamedTuple):
    """An open audio stream: the rate in Hz, and unscaled blocks (time, channels); see `gain`."""

    rate: int
    channels: int
    blocks: Iterator[Samples]

    def mono(self, channel: int) -> Iterator[Samples]:
        """Yield blocks (time,) of one channel; -1 mixes them all."""
        return (_mixed(b) if channel < 0 else b[:, channel].copy() for b in self.blocks)


def _mixed(block: Samples) -> Samples:
    """Downmix to mono, or take channel 0 if the two cancel, as a balanced microphone's do."""
    mixed: Samples = block.mean(axis=1)
    if block.shape[1] == 2 and mixed @ mixed < _CANCELLED * (block[:, 0] @ block[:, 0]):
        return block[:, 0].copy()
    return mixed


def gain(peak: float) -> int:
    """Return the factor that puts audio with this peak on the 16-bit scale."""
    return 1 if peak >= _UNSCALED_PEAK else FULL_SCALE


@contextmanager
def open_sound(file: BinaryIO, name: str, channel: int = -1) -> Iterator[Sound]:
    """Open a seekable file, whatever its extension, and check that it has the channel."""
    with _by_any_library(file, name) as sound:
        if channel >= sound.channels:
            raise InputError(f"{name} has no channel {channel}; they count from 0")
        if sound.rate not in RATES:
            raise InputError(f"{name} claims a rate of {sound.rate} Hz; write it again")
        yield sound


@contextmanager
def _by_any_library(file: BinaryIO, name: str) -> Iterator[Sound]:
    damaged = f"{name} is damaged, or not audio in a known format; convert it to WAV or FLAC"
    sound, has_ffmpeg = _by_libsndfile(file), importlib.util.find_spec("av")
    # libsndfile stops at the length that it guesses for an MP3, which may be far too short.
    if sound and not (sound.format == "MP3" and has_ffmpeg):
        try:
            with sound:
                yield Sound(sound.samplerate, sound.channels, _blocks(sound, file, name))
        except soundfile.SoundFileError:
            raise InputError(damaged) from None
    elif has_ffmpeg:
        from espst.audio.video import sound_track

        with sound_track(file, name, damaged) as track:
            yield Sound(*track)
    else:
        raise InputError(f"{damaged}, or for video and AAC run `pip install av`")


def _by_libsndfile(file: BinaryIO) -> soundfile.SoundFile | None:
    try:
        return soundfile.SoundFile(with_true_length(file))
    except soundfile.SoundFileError:
        return None


def _blocks(sound: soundfile.SoundFile, file: BinaryIO, name: str) -> Iterator[Samples]:
    """Read to the end, whatever length the header claims; a streamed FLAC claims none."""
    sound.seekable = lambda: False  # or it seeks after each block, which fails on a streamed FLAC
    while len(block := sound.read(BLOCK // sound.channels, "float32", always_2d=True)):
        yield block
    if sound.format == "MP3" and file.tell() < _MOSTLY * file.seek(0, os.SEEK_END) - _TAGS:
        raise InputError(f"{name} does not state its length; convert it, or run `pip install av`")
