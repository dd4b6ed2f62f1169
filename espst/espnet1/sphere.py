"""Read NIST SPHERE files sample for sample, with their channels apart."""

import importlib.util
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from espst.base.errors import InputError

_HEADER = 1024


def read_sphere(path: Path) -> tuple[NDArray[np.int16], int]:
    """Return the samples (time, channels) and their rate."""
    with path.open("rb") as file:
        header = file.read(_HEADER)
    if b"embedded-shorten" in header:
        return _read_shortened(path, header)
    try:
        samples, rate = soundfile.read(path, dtype="int16", always_2d=True)
    except soundfile.SoundFileError:
        raise InputError(f"{path}: is damaged, or not a SPHERE file; copy it again") from None
    return samples, rate


def _read_shortened(path: Path, header: bytes) -> tuple[NDArray[np.int16], int]:
    if b"pcm,embedded-shorten" not in header:
        raise InputError(f"{path}: is mu-law compressed by shorten; put LDC's sph2pipe on PATH")
    if not importlib.util.find_spec("av"):
        raise InputError(f"{path}: is compressed by shorten; run `pip install av`")
    import av

    try:
        with av.open(str(path)) as container:
            blocks = [frame.to_ndarray() for frame in container.decode(audio=0)]
            samples = np.concatenate(blocks, axis=1).T.astype(np.int16)
            return samples, container.streams.audio[0].rate
    except (av.FFmpegError, ValueError):
        raise InputError(f"{path}: cannot be decoded; put LDC's sph2pipe on PATH") from None
