"""Save and load torch files without ever running code from them."""

import errno
import hashlib
import pickle
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from espst.base.errors import InputError, is_out_of_memory
from espst.base.writing import atomic_open

Weights = dict[str, torch.Tensor]


class DamagedFileError(InputError):
    """A checkpoint that was cut short or overwritten."""


def save(path: Path, content: object) -> None:
    with atomic_open(path) as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:
            # torch's zip writer hides a full disk behind a failed assertion of its own.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def _numpy_types() -> list[Any]:
    """The types that rebuild a plain array, under numpy 2's names and under ESPnet1's."""
    rebuilders: list[Any] = [np.empty(0).__reduce__()[0], np.float64().__reduce__()[0]]
    old_names = [(f, f"numpy.core.multiarray.{f.__name__}") for f in rebuilders]
    dtypes = [type(np.dtype(code)) for code in "?bBhilqefdUO"]
    return [np.ndarray, np.dtype, *rebuilders, *old_names, *dtypes]


def load(path: Path) -> Any:
    """Load tensors, arrays and plain containers onto the CPU; refuse any other object."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch remarks on the pickle protocol of foreign files
        try:
            # torch does not check the zip's checksums, so it would load overwritten bytes.
            if zipfile.is_zipfile(file) and (member := zipfile.ZipFile(file).testzip()):
                raise zipfile.BadZipFile(member)
            file.seek(0)
            with torch.serialization.safe_globals(_numpy_types()):
                return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # arbitrary bytes make an unpickler raise almost anything
            if _is_transient(error):
                number = getattr(error, "errno", errno.ENOMEM)
                raise OSError(number, str(error), str(path)) from None
            if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
                raise InputError(
                    f"{path}: holds pickled Python objects, which could run code; "
                    "save its state_dict() alone and give that"
                ) from None
            raise DamagedFileError(
                f"{path}: not a PyTorch checkpoint, or a damaged one; use another copy"
            ) from error


def _is_transient(error: Exception) -> bool:
    """Say whether the fault is the machine's. A bad offset in a file gives EINVAL."""
    if isinstance(error, OSError):
        return error.errno not in (None, errno.EINVAL)
    return is_out_of_memory(error)


def is_weights(content: object) -> bool:
    return (
        isinstance(content, dict)
        and bool(content)
        and all(isinstance(value, torch.Tensor) for value in content.values())
    )


def load_weights(path: Path) -> Weights:
    """Load a model's weights from a bare state dict or from a snapshot."""
    content = load(path)
    weights = content.get("model", content) if isinstance(content, dict) else content
    if not is_weights(weights):
        raise InputError(f"{path}: holds no model weights; give a model.*.best or a snapshot")
    return dict(weights)


def weights_digest(models: Iterable[Weights]) -> str:
    digest = hashlib.sha256()
    for tensor in (tensor for weights in models for tensor in weights.values()):
        digest.update(tensor.detach().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()
