"""Read a recording from a file or a wav.scp pipe, as mono samples on one amplitude scale."""

import io
import re
import subprocess
import tempfile
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np
import soundfile
import soxr

from espst.audio.sound import BLOCK, FULL_SCALE, Samples, gain, open_sound
from espst.audio.wav_header import wav_at
from espst.base.errors import InputError
from espst.kaldi.datadir import Segment

MAX_OVERSHOOT = 0.5  # seconds by which a segment may pass its recording's end, as in Kaldi
MAX_SAMPLES = 1_000_000_000
MAX_PIPED_BYTES = 4_000_000_000
_ENDED_BY_SIGPIPE = 141

_IN_ARCHIVE = re.compile(r"(?P<path>.+):(?P<offset>\d{1,15})")


class Recording(NamedTuple):
    """Samples (time,) between -FULL_SCALE and FULL_SCALE, and their rate in Hz."""

    samples: Samples
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def wav(self) -> bytes:
        """Return the bytes of a 16-bit WAV file."""
        whole = self.samples.round().clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
        soundfile.write(file := io.BytesIO(), whole, self.rate, format="WAV")
        return file.getvalue()

    def cut(self, segment: Segment) -> "Recording":
        """Return the segment's samples. Raises ValueError if it ends well past the recording."""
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
    with tempfile.SpooledTemporaryFile(64 * BLOCK) as audio, tempfile.TemporaryFile() as errors:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, stderr=errors, **streams) as process:  # type: ignore[call-overload]
            while block := process.stdout.read(BLOCK):
                audio.write(block)
                if audio.tell() > MAX_PIPED_BYTES:
                    process.kill()
                    raise InputError(f"`{source}` prints over {MAX_PIPED_BYTES:,} bytes; split it")
        # SIGPIPE means only that a later stage, such as `sox ... trim`, had read enough.
        if process.returncode not in (0, _ENDED_BY_SIGPIPE):
            errors.seek(max(errors.seek(0, 2) - 300, 0))
            said = " ".join(errors.read().decode(errors="replace").split())
            raise InputError(
                f"`{source}` failed with status {process.returncode}: {said or 'no stderr'}"
            )
        audio.seek(0)
        return _decode(cast(BinaryIO, audio), f"the output of `{source}`", channel)


def read_file(path: Path, channel: int = -1) -> Recording:
    """Read one channel of an audio file; -1 mixes them all."""
    with open_file(path) as file:
        return _decode(file, str(path), channel)


def open_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {_path_advice(path)}") from None


def _path_advice(path: Path) -> str:
    for variant in (
        (path.with_suffix(path.suffix.upper()), path.with_suffix(path.suffix.lower()))
        if path.name
        else ()
    ):
        if variant != path and variant.exists():
            return f"there is {variant.name}, so correct the letter case"
    if " -" in str(path) or str(path).startswith(("cat ", "sox ")):
        return "if it is a command, end it with |"
    return "correct the path" if path.is_absolute() else "it counts from the working directory"


def _decode(file: BinaryIO, name: str, channel: int) -> Recording:
    if not file.read(1):
        return Recording(np.zeros(0, np.float32), 16000)
    blocks, count = [np.zeros(0, np.float32)], 0
    with open_sound(file, name, channel) as sound:
        for block in sound.mono(channel):
            blocks.append(block)
            if (count := count + len(block)) > MAX_SAMPLES:
                raise InputError(f"{name} has more than {MAX_SAMPLES:,} samples; split it")
    samples = np.concatenate(blocks)
    samples *= gain(max(samples.max(initial=0), -samples.min(initial=0)))
    return Recording(samples, sound.rate)


def resample(samples: Samples, rate: float, new_rate: float) -> Samples:
    if rate == new_rate:
        return samples
    resampled: Samples = soxr.resample(samples, rate, new_rate)
    return resampled
