"""Read an utterance's input, for each `filetype` of data.json."""

import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError

import numpy as np

from espst.audio.recordings import Recording, read_file
from espst.base.errors import InputError
from espst.kaldi.matrices import Matrix, as_features, read_ark, read_hdf5

# The location and filetype of an utterance whose audio gave no features.
NO_FEATURES = "none"


def _read_npy(location: str) -> Matrix:
    try:
        return np.asarray(np.load(location, allow_pickle=False))
    except (ValueError, EOFError, MemoryError, SyntaxError, TokenError):
        raise InputError(f"{location}: not a whole .npy file of numbers; save it again") from None


def _read_npz(location: str) -> Matrix:
    try:
        path, key = re.split(r"(?i)(?<=\.npz):", location, maxsplit=1)
        with np.load(path, allow_pickle=False) as archive:
            return np.asarray(archive[key])
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error):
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
    if "\0" in location:
        raise InputError(f"{location!r} holds a null character; correct the path")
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
    return as_features(features, location)
