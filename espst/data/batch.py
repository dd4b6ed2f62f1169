"""A batch of utterances as padded tensors, and how one is read."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError
from espst.data.data_json import Utterance
from espst.data.inputs import read_input
from espst.kaldi.matrices import Matrix


class Padded(NamedTuple):
    """Sequences padded with zeros to (batch, longest, ...), and their lengths (batch,)."""

    values: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, sequences: Sequence[Any], dtype: type) -> "Padded":
        lengths = [len(sequence) for sequence in sequences]
        shape = (len(sequences), max(lengths), *np.shape(sequences[0])[1:])
        values: np.ndarray[Any, Any] = np.zeros(shape, dtype)
        for row, sequence in zip(values, sequences, strict=True):
            row[: len(sequence)] = sequence
        return cls(torch.from_numpy(values), torch.tensor(lengths))

    def rows(self, chosen: Tensor) -> "Padded":
        return Padded(self.values[chosen], self.lengths[chosen])


class Batch(NamedTuple):
    """Features (batch, frames, dims), translations and transcripts (batch, tokens).

    An utterance with no transcript has a source of length 0. In ASR the transcript is the target.
    Text alone has features of no dimensions.
    """

    ids: list[str]
    speech: Padded
    target: Padded
    source: Padded


class Loaded(NamedTuple):
    """A batch, or None if nothing was usable, and why each missing utterance is missing."""

    batch: Batch | None
    skipped: dict[str, str]


@dataclass(frozen=True)
class BatchReader:
    """Reads the utterances of the data.json at `path`, for a model of `width` input dimensions.

    With `discrete`, inputs are ids instead, of `width` kinds: a column of features, or the source.
    """

    path: Path
    preprocess: Preprocess
    width: int | None = None
    min_frames: int = 1
    discrete: bool = False

    def features(self, utterance: Utterance, seed: Sequence[int] | None = None) -> Matrix:
        """Return (frames, dims). A seed augments them, alike in any batch or worker."""
        if not utterance.location:
            self._check_ids(utterance, np.array(utterance.source.ids)[:, None])
            return np.zeros((utterance.frames, 0), np.float32)
        rng = np.random.default_rng([*seed, zlib.crc32(utterance.id.encode())]) if seed else None
        try:
            features = self.preprocess(read_input(utterance.location, utterance.filetype), rng)
        except InputError as error:
            raise InputError(f"{self.path}: {utterance.id}: {error}") from None
        if self.discrete:
            self._check_ids(utterance, features)
        elif len(features) and self.width not in (None, features.shape[1]):
            raise InputError(
                f"{self.path}: {utterance.id} has {features.shape[1]} feature dimensions and the "
                f"model takes {self.width}; make all features with the same settings"
            )
        return features

    def _check_ids(self, utterance: Utterance, ids: Matrix) -> None:
        kinds = self.width or 0
        if ids.shape[1] != 1 or not ((ids >= 0) & (ids < kinds) & (ids % 1 == 0)).all():
            raise InputError(
                f"{self.path}: {utterance.id}: the model reads one id from 0 to {kinds - 1} at a "
                "time; make the input with the dictionary that it was trained with"
            )

    def read(self, group: Sequence[Utterance], seed: Sequence[int] | None = None) -> Loaded:
        kept, speech, skipped = [], [], {}
        for utterance in group:
            features = self.features(utterance, seed)
            if len(features) < self.min_frames:
                short = f"has {len(features)} frames, fewer than {self.min_frames}"
                skipped[utterance.id] = short if utterance.location else "has no source text"
            elif not np.isfinite(features).all():
                skipped[utterance.id] = "has NaN or infinite features"
            else:
                kept.append(utterance)
                speech.append(features)
        if not kept:
            return Loaded(None, skipped)
        target = Padded.of([utterance.target.ids for utterance in kept], np.int64)
        source = Padded.of([utterance.source.ids for utterance in kept], np.int64)
        ids = [utterance.id for utterance in kept]
        return Loaded(Batch(ids, Padded.of(speech, np.float32), target, source), skipped)
