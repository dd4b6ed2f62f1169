"""Read and write matrices in Kaldi archives and HDF5 files.

kaldiio's own loaders run any location that ends in `|` and unpickle entries marked `PKL`, so
the files are opened here and kaldiio only ever sees the bytes of a matrix.
"""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from kaldiio import matio
from numpy.typing import NDArray

from espst.base.deferred_errors import deferring_errors
from espst.base.errors import InputError
from espst.base.writing import atomic_open

Matrix = NDArray[np.floating[Any]]
Writer = Callable[[str, Matrix], str]

SUFFIXES = {"mat": ".ark", "hdf5": ".h5"}
_ARK_LOCATION = re.compile(r"(?P<path>.*?)(?::(?P<offset>\d+))?(?:\[(?P<ranges>[\d:,]+)\])?", re.S)
_HDF5_LOCATION = re.compile(r"(?P<path>.*?\.(?:h5|hdf5)):(?P<key>.+)", re.I)
# What kaldiio and numpy raise on bytes that are no matrix.
_OUT_OF_RANGE = IndexError, MemoryError, OverflowError
_DAMAGE = (AssertionError, ValueError, RuntimeError, struct.error, *_OUT_OF_RANGE)
_SPEECH_COMPRESSION = 2  # Kaldi's kSpeechFeature: a byte a value, with percentiles per column


def filetype_of(location: str) -> str:
    return "hdf5" if _HDF5_LOCATION.fullmatch(location) else "mat"


def read_matrix(location: str) -> Matrix:
    """Read a value of feats.scp: `x.ark:OFFSET`, a file that holds one matrix, or `x.h5:KEY`."""
    read = read_hdf5 if filetype_of(location) == "hdf5" else read_ark
    return as_features(read(location), location)


def as_features(array: NDArray[Any], location: str) -> Matrix:
    """Return (frames, dims). A vector, such as of unit ids, becomes a column."""
    features = array[:, None] if array.ndim == 1 else array
    if features.ndim != 2 or features.dtype.kind not in "fiu":
        raise InputError(f"{location}: expected a matrix of numbers, (frames, dimensions)")
    with np.errstate(over="ignore"):  # what becomes infinite is then named
        return features.astype(np.float32, copy=False)


def read_ark(location: str) -> Matrix:
    if location.strip().endswith("|") or location.strip().startswith("|"):
        raise InputError(f"{location!r} is a command; only wav.scp may hold one. Dump it to a file")
    parts = _ARK_LOCATION.fullmatch(location)
    assert parts is not None  # the pattern matches any text
    with Path(parts["path"]).open("rb") as file:
        try:
            file.seek(int(parts["offset"] or 0))
            return _read_entry(file, location)[_slices(parts["ranges"])]
        except _DAMAGE:
            raise InputError(
                f"{location}: no whole Kaldi matrix is there; the file was cut short or has "
                "changed since it was indexed, so make the features again"
            ) from None


def _read_entry(file: BinaryIO, location: str) -> Matrix:
    start, opening = file.tell(), file.read(64)
    file.seek(start)
    if opening.startswith(b"PKL"):
        raise InputError(f"{location}: is a pickle, which could run code; store a plain matrix")
    if opening.startswith(b"\0B"):
        read = matio.read_int32vector if opening[2:3] == b"\4" else matio.read_matrix_or_vector
    elif re.match(rb"\s*[\[\d+-]", opening):
        read = matio.read_ascii_mat
    else:
        raise ValueError
    matrix: Matrix = read(file)
    return matrix


def _slices(ranges: str | None) -> tuple[slice, ...]:
    """Parse Kaldi's `[rows,columns]`, whose bounds are both inclusive."""
    bounds = (part.split(":") for part in ranges.split(",")) if ranges else ()
    return tuple(slice(int(a or 0), int(b) + 1 if b else None) for a, b in bounds)


def read_hdf5(location: str) -> Matrix:
    import h5py  # a tenth of a second, which most commands need not pay

    parts = _HDF5_LOCATION.fullmatch(location)
    path, key = parts.groups() if parts else location.partition(":")[::2]
    with Path(path).open("rb") as raw:
        try:
            with h5py.File(raw, "r") as file:
                return np.asarray(file[key][()])
        except (OSError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{path}: not a whole HDF5 file with a dataset {key!r}; make the features again"
            ) from None


def write_matrix(path: Path, matrix: Matrix) -> None:
    """Write one matrix with no key, as Kaldi stores global CMVN statistics."""
    with atomic_open(path) as file:
        matio.write_array(file, matrix)


@contextmanager
def open_archive(path: Path, filetype: str, compress: bool) -> Iterator[Writer]:
    """Yield a function that stores a matrix and returns what follows the colon in feats.scp."""
    opener = _open_hdf5 if filetype == "hdf5" else _open_ark
    with opener(path, compress) as write:
        yield write


@contextmanager
def _open_ark(path: Path, compress: bool) -> Iterator[Writer]:
    with path.open("wb") as file:

        def write(key: str, matrix: Matrix) -> str:
            file.write(f"{key} ".encode())
            offset = file.tell()
            # The percentiles that compression stores need more than a few rows.
            method = _SPEECH_COMPRESSION if compress and len(matrix) > 8 else None
            with np.errstate(divide="ignore", invalid="ignore"):  # constant columns
                matio.write_array(file, matrix.astype(np.float32), compression_method=method)
            return str(offset)

        yield write


@contextmanager
def _open_hdf5(path: Path, compress: bool) -> Iterator[Writer]:
    import h5py

    with deferring_errors(path) as raw, h5py.File(raw, "w") as file:

        def write(key: str, matrix: Matrix) -> str:
            name = key.replace("%", "%25").replace("/", "%2F")  # a slash would open a group
            file.create_dataset(name, data=matrix, compression="gzip" if compress else None)
            raw.check()
            return name

        yield write
