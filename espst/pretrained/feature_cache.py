"""Keep each utterance's pretrained features for all of a user's runs, by its very samples."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from espst.base.errors import InputError, error_message
from espst.base.writing import atomic_open
from espst.kaldi.matrices import Matrix

logger = logging.getLogger(__name__)

_GIGABYTES = 10


class FeatureCache:
    """`identity` stands for all but the samples that the features depend on."""

    def __init__(self, identity: str) -> None:
        root = os.environ.get("ESPST_CACHE") or platformdirs.user_cache_path("espst")
        self._folder, self._identity = Path(root, "features"), identity
        try:
            self._limit = 1e9 * float(os.environ.get("ESPST_CACHE_GB", _GIGABYTES))
        except ValueError:
            raise InputError("ESPST_CACHE_GB is no number; give gigabytes, such as 20") from None
        self._room = self._trim(self._limit)

    def _path(self, samples: Matrix) -> Path:
        digest = hashlib.sha256(self._identity.encode() + samples.tobytes()).hexdigest()
        return self._folder / f"{digest[:32]}.npy"

    def get(self, samples: Matrix) -> Matrix | None:
        with suppress(OSError, ValueError, EOFError):  # a damaged file is computed again
            features: Matrix = np.load(path := self._path(samples)).astype(np.float32)
            os.utime(path)
            return features
        return None

    def put(self, samples: Matrix, features: Matrix) -> Matrix:
        """Return the features as they are stored, so that a later run gets the very same."""
        halved = features.clip(-65504, 65504).astype(np.float16)
        if halved.nbytes > self._room and self._limit:
            self._room = self._trim(0.9 * self._limit - halved.nbytes)
        if halved.nbytes <= self._room:
            self._room -= halved.nbytes
            self._write(self._path(samples), halved)
        return halved.astype(np.float32)

    def _write(self, path: Path, features: Matrix) -> None:
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)  # recordings are confidential
            with atomic_open(path) as file:
                np.save(file, features)
        except OSError as error:
            logger.warning("features are not cached (%s); set ESPST_CACHE", error_message(error))
            self._room = self._limit = 0

    def _trim(self, most: float) -> float:
        """Delete the files that were used longest ago, and return the room that is left."""
        files = []
        for path in self._folder.glob("*.npy") if self._limit else ():
            with suppress(OSError):  # another run may be trimming too
                status = path.stat()
                files.append((status.st_mtime, status.st_size, path))
        total = sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if total > most:
                with suppress(OSError):
                    path.unlink()
                total -= size
        return self._limit - total
