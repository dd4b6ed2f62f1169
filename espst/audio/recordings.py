"""Read a recording from a file or a wav.scp pipe, as mono samples on one amplitude scale."""

import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from espst.audio.wav_header import wav_at, with_true_length
from espst.base.errors import InputError
from espst.kaldi.datadir import Segment

Samples = NDArray[np.float32]

FULL_SCALE = 32768  # Kaldi works on 16-bit values, whatever the file holds
MAX_OVERSHOOT = 0.5  # seconds by which a segment may pass its recording's end, as in Kaldi
MAX_SAMPLES = 1_000_000_000
MAX_PIPED_BYTES = 4_000_000_000
RATES = range(1000, 768_001)

_BLOCK = 1 << 20
_IN_ARCHIVE = re.compile(r"(?P<path>.+):(?P<offset>\d{1,15})")
_UNSCALED_PEAK = 256  # no float audio is this far beyond full scale, unless it counts in 16 bits


class Recording(NamedTuple):
    """Samples (time,) between -FULL_SCALE and FULL_SCALE, and their rate in Hz."""

    samples: Samples
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def cut(self, segment: Segment) -> "Recording":
        """Raises ValueError if the segment ends well past the recording."""
        start, end = segment.start, self.seconds if segment.end is None else segment.end
        if end > self.seconds + MAX_OVERSHOOT:
            raise ValueError(
                f"ends at {end} s, but the recording {segment.recording} lasts {self.seconds:.2f} s"
            )
        first = round(min(start, end) * self.rate)
        return Recording(self.samples[first : round(end * self.rate)], self.rate)


def is_command(source: str) -> bool:
    return source.endswith("|")


def read_source(source: str, channel: int = -1) -> Recording:
    """Read a value of wav.scp: a path, `ARCHIVE:OFFSET`, or a shell command that ends in `|`."""
    if is_command(source):
        return _read_command(source, channel)
    inside = _IN_ARCHIVE.fullmatch(source)
    if inside and Path(inside["path"]).is_file():
        with Path(inside["path"]).open("rb") as archive:
            return _decode(wav_at(archive, int(inside["offset"])), source, channel)
    return read_file(Path(source), channel)


def _read_command(source: str, channel: int) -> Recording:
    command = ["bash", "-o", "pipefail", "-c", source[:-1]]
    with tempfile.SpooledTemporaryFile(64 * _BLOCK) as audio, tempfile.TemporaryFile() as errors:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, stderr=errors, **streams) as process:  # type: ignore[call-overload]
            while block := process.stdout.read(_BLOCK):
                audio.write(block)
                if audio.tell() > MAX_PIPED_BYTES:
                    process.kill()
                    raise InputError(f"`{source}` prints over {MAX_PIPED_BYTES:,} bytes; split it")
        # SIGPIPE means only that a later stage, such as `sox ... trim`, had read enough.
        if process.returncode not in (0, 128 + signal.SIGPIPE):
            errors.seek(max(errors.seek(0, 2) - 300, 0))
            said = " ".join(errors.read().decode(errors="replace").split())
            raise InputError(
                f"`{source}` failed with status {process.returncode}: {said or 'no stderr'}"
            )
        audio.seek(0)
        return _decode(cast(BinaryIO, audio), f"the output of `{source}`", channel)


def read_file(path: Path, channel: int = -1) -> Recording:
    """Read any format that libsndfile knows, whatever its extension. Channel -1 mixes them all."""
    try:
        with path.open("rb") as file:
            return _decode(file, str(path), channel)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {_path_advice(path)}") from None


def _path_advice(path: Path) -> str:
    for twin in (
        (path.with_suffix(path.suffix.upper()), path.with_suffix(path.suffix.lower()))
        if path.name
        else ()
    ):
        if twin != path and twin.exists():
            return f"there is {twin.name}, so correct the letter case"
    if " -" in str(path) or str(path).startswith(("cat ", "sox ")):
        return "if it is a command, end it with |"
    return "correct the path" if path.is_absolute() else "it counts from the working directory"


def _decode(file: BinaryIO, name: str, channel: int) -> Recording:
    if not file.read(1):
        return Recording(np.zeros(0, np.float32), 16000)
    try:
        with soundfile.SoundFile(with_true_length(file)) as sound:
            if channel >= sound.channels:
                raise InputError(f"{name} has no channel {channel}; they count from 0")
            if sound.samplerate not in RATES:
                raise InputError(f"{name} claims a rate of {sound.samplerate} Hz; write it again")
            samples, rate = _samples(sound, name, channel), sound.samplerate
    except soundfile.SoundFileError:
        raise InputError(
            f"{name} is damaged, or not audio in a known format; convert it to WAV or FLAC"
        ) from None
    if not (len(samples) and max(samples.max(), -samples.min()) >= _UNSCALED_PEAK):
        samples *= FULL_SCALE
    return Recording(samples, rate)


def _samples(sound: soundfile.SoundFile, name: str, channel: int) -> Samples:
    """Read to the end, whatever length the header claims; a streamed FLAC claims none."""
    sound.seekable = lambda: False  # or it would seek after each block, which such a FLAC refuses
    blocks, count = [np.zeros(0, np.float32)], 0
    while len(block := sound.read(_BLOCK // sound.channels, "float32", always_2d=True)):
        blocks.append(block.mean(axis=1) if channel < 0 else block[:, channel].copy())
        count += len(block)
        if count > MAX_SAMPLES:
            raise InputError(f"{name} has more than {MAX_SAMPLES:,} samples; split it")
    return np.concatenate(blocks)


def resample(samples: Samples, rate: float, new_rate: float) -> Samples:
    if rate == new_rate:
        return samples
    resampled: Samples = soxr.resample(samples, rate, new_rate)
    return resampled
