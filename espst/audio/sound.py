"""Decode a sound file block by block: by libsndfile, or for video, AAC and MP3 by FFmpeg."""

import importlib.util
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from espst.audio.downmix import downmix
from espst.audio.ogg_pages import is_one_whole_stream
from espst.audio.wav_header import is_joined_wav, with_true_length
from espst.base.errors import InputError

logger = logging.getLogger(__name__)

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
_UNSCALED_PEAK = 256  # float audio with a higher peak is taken to be on the 16-bit scale already


class Sound(NamedTuple):
    """An open audio stream: the rate in Hz, and unscaled blocks (time, channels); see `gain`."""

    rate: int
    channels: int
    blocks: Iterator[Samples]

    def mono(self, channel: int) -> Iterator[Samples]:
        """Yield blocks (time,) of one channel; -1 mixes them all."""
        if channel < 0:
            return downmix(self.blocks, self.channels, self.rate)
        return (block[:, channel].copy() for block in self.blocks)


def gain(peak: float) -> int:
    """Return the factor that puts audio with this peak on the 16-bit scale."""
    return 1 if peak >= _UNSCALED_PEAK else FULL_SCALE


@contextmanager
def open_sound(
    file: BinaryIO, name: str, channel: int = -1, track: int | None = None, again: bool = False
) -> Iterator[Sound]:
    """Open a seekable file, whatever its extension, and check that it has the channel.

    Args:
        track: a video's sound track, counted from 1; by default the one that it marks as such.
        again: the file has been read before, so its tracks and its damage are not reported.
    """
    with _by_any_library(file, name, track, logger.debug if again else logger.warning) as sound:
        if channel >= sound.channels:
            raise InputError(f"{name} has no channel {channel}; they count from 0")
        if sound.rate not in RATES:
            raise InputError(f"{name} claims a rate of {sound.rate} Hz; write it again")
        yield sound


@contextmanager
def _by_any_library(
    file: BinaryIO, name: str, track: int | None, note: Callable[[str], None]
) -> Iterator[Sound]:
    damaged = f"{name} is damaged, or not audio in a known format; convert it to WAV or FLAC"
    if is_joined_wav(file):
        raise InputError(f"{name} is several WAV files in one; join them with sox, not with cat")
    sound, has_ffmpeg = _by_libsndfile(file), importlib.util.find_spec("av")
    # libsndfile stops at the length that it guesses for an MP3, which may be far too short.
    if sound and not (sound.format == "MP3" and has_ffmpeg):
        try:
            with sound:
                if track not in (None, 1):
                    raise InputError(f"{name} has only one sound track; remove --track")
                yield Sound(sound.samplerate, sound.channels, _blocks(sound, file, name))
        except soundfile.SoundFileError:
            raise InputError(damaged) from None
    elif has_ffmpeg:
        from espst.audio.video import sound_track

        with sound_track(file, name, damaged, track, note) as opened:
            yield Sound(*opened)
    else:
        raise InputError(f"{damaged}, or for video and AAC run `pip install av`")


def _by_libsndfile(file: BinaryIO) -> soundfile.SoundFile | None:
    file.seek(0)
    if file.read(4) == b"OggS" and not is_one_whole_stream(file):
        return None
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
