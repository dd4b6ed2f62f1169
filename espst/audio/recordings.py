"""Read a recording from a file or a wav.scp pipe, as mono samples on one amplitude scale."""

import io
import re
import struct
import subprocess
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from espst.base.errors import InputError

Samples = NDArray[np.float32]

FULL_SCALE = 32768  # Kaldi works on 16-bit values, whatever the file holds
_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}|ID3.|TAG.", re.S)


class Recording(NamedTuple):
    """Samples (time,) between -FULL_SCALE and FULL_SCALE, and their rate in Hz."""

    samples: Samples
    rate: int


def read_source(source: str, channel: int = -1) -> Recording:
    """Read a value of wav.scp: a path, or a shell command that ends in `|`."""
    if not source.endswith("|"):
        return read_file(Path(source), channel)
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", source[:-1]], stdin=subprocess.DEVNULL, capture_output=True
    )
    if result.returncode:
        said = " ".join(result.stderr.decode(errors="replace").split())[-300:]
        raise InputError(
            f"`{source}` failed with status {result.returncode}: {said or 'no stderr'}"
        )
    return _decode(io.BytesIO(result.stdout), f"the output of `{source}`", channel)


def read_file(path: Path, channel: int = -1) -> Recording:
    """Read any format that libsndfile knows, whatever its extension. Channel -1 mixes them all."""
    try:
        with path.open("rb") as file:
            return _decode(file, str(path), channel)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; correct the path") from None


def _decode(file: BinaryIO, name: str, channel: int) -> Recording:
    if not file.read(1):
        return Recording(np.zeros(0, np.float32), 16000)
    try:
        samples, rate = soundfile.read(_with_true_length(file), dtype="float32", always_2d=True)
    except soundfile.SoundFileError:
        raise InputError(
            f"{name} is not audio in a known format; convert it to WAV or FLAC"
        ) from None
    if channel >= samples.shape[1]:
        raise InputError(f"{name} has no channel {channel}; they count from 0")
    mono = samples.mean(axis=1) if channel < 0 else samples[:, channel]
    return Recording(mono * np.float32(FULL_SCALE), rate)


def _with_true_length(file: BinaryIO) -> BinaryIO:
    """Mend a WAV header that understates the length, as recorders that were cut off leave it.

    libsndfile copes with an overstated length, but believes an understated one.
    """
    size = file.seek(0, io.SEEK_END)
    chunk = _find_wav_data(file)
    if chunk and chunk[1] < size and not _chunk_begins(file, chunk[1], size):
        file.seek(0)
        mended = bytearray(file.read())
        struct.pack_into("<I", mended, 4, min(size - 8, 0xFFFFFFFF))
        struct.pack_into("<I", mended, chunk[0] - 4, min(size - chunk[0], 0xFFFFFFFF))
        return io.BytesIO(mended)
    file.seek(0)
    return file


def _find_wav_data(file: BinaryIO) -> tuple[int, int] | None:
    """Return the offsets at which the samples start and are said to end, if this is a WAV."""
    file.seek(0)
    header = file.read(12)
    if header[:4] != b"RIFF" or header[8:] != b"WAVE":
        return None
    while len(header := file.read(8)) == 8:
        name, length = struct.unpack("<4sI", header)
        start, end = file.tell(), file.tell() + length + length % 2
        if name == b"data":
            return start, end
        file.seek(end)
    return None


def _chunk_begins(file: BinaryIO, offset: int, size: int) -> bool:
    """Tell metadata after the samples from more samples."""
    file.seek(offset)
    header = file.read(8)
    if len(header) < 8 or not _CHUNK_NAME.fullmatch(header[:4]):
        return False
    return header[:3] in (b"ID3", b"TAG") or int.from_bytes(header[4:], "little") <= size - offset


def resample(samples: Samples, rate: float, new_rate: float) -> Samples:
    if rate == new_rate:
        return samples
    resampled: Samples = soxr.resample(samples, rate, new_rate)
    return resampled
