"""Read an utterance's input, for each `filetype` of data.json."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from espst.audio.recordings import Recording, read_file
from espst.base.errors import InputError
from espst.kaldi.matrices import Matrix, read_ark, read_hdf5


def _read_npy(location: str) -> Matrix:
    try:
        return np.asarray(np.load(location, allow_pickle=False))
    except (ValueError, EOFError):
        raise InputError(f"{location}: not a whole .npy file of numbers; save it again") from None


def _read_npz(location: str) -> Matrix:
    stem, suffix, key = location.partition(".npz:")
    try:
        with np.load(stem + suffix[:-1], allow_pickle=False) as archive:
            return np.asarray(archive[key])
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
        raise InputError(f"{location}: expected FILE.npz:KEY, an array of numbers") from None


_READERS: dict[str, Callable[[str], Matrix]] = {
    "mat": read_ark,
    "vec": read_ark,
    "hdf5": read_hdf5,
    "npy": _read_npy,
    "npz": _read_npz,
}


def file_of(location: str, filetype: str) -> Path:
    whole = filetype in ("sound", "npy")
    return Path(location if whole else re.sub(r"(:[^:/]*)?(\[[\d:,]+\])?$", "", location, count=1))


def read_input(location: str, filetype: str) -> Matrix | Recording:
    """Return features (frames, dims), or for `sound` the samples."""
    if filetype == "sound":
        return read_file(Path(location))
    if filetype not in _READERS:
        raise InputError(f"the filetype {filetype!r} is not one of sound, {', '.join(_READERS)}")
    try:
        features = _READERS[filetype](location)
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}; a relative path counts from the working directory"
        ) from None
    features = features[:, None] if features.ndim == 1 else features  # a sequence of unit ids
    if features.ndim != 2 or features.dtype.kind not in "fiu":
        raise InputError(f"{location}: expected a matrix of numbers, (frames, dimensions)")
    return features.astype(np.float32, copy=False)
