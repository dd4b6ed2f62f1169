"""A batch of utterances as padded tensors, and how one is read."""

import itertools
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError
from espst.data.inputs import read_input
from espst.data.options import MAX_FRAMES
from espst.data.utterances import Utterance
from espst.kaldi.matrices import Matrix
from espst.nets.masks import take_rows
from espst.text.sampling import PieceSampler


class Padded(NamedTuple):
    """Sequences padded with zeros to (batch, longest, ...), and their lengths (batch,)."""

    values: Tensor
    lengths: Tensor

    @property
    def on_host(self) -> tuple[str, ...]:
        return ("lengths",)

    @classmethod
    def of(cls, sequences: Sequence[Any], dtype: type) -> "Padded":
        lengths = [len(sequence) for sequence in sequences]
        shape = (len(sequences), max(lengths), *np.shape(sequences[0])[1:])
        values: np.ndarray[Any, Any] = np.zeros(shape, dtype)
        for row, sequence in zip(values, sequences, strict=True):
            row[: len(sequence)] = sequence
        return cls(torch.from_numpy(values), torch.tensor(lengths))

    def rows(self, chosen: Tensor) -> "Padded":
        return Padded(take_rows(self.values, chosen), self.lengths[chosen])

    def part(self, rows: slice) -> "Padded":
        """Take some rows, with no more padding than they need."""
        return Padded(self.values[rows, : int(self.lengths[rows].max())], self.lengths[rows])


class Batch(NamedTuple):
    """Features (batch, frames, dims), translations and transcripts (batch, tokens).

    An utterance with no transcript has a source of length 0. In ASR the transcript is the target.
    Text alone has features of no dimensions.
    """

    ids: list[str]
    speech: Padded
    target: Padded
    source: Padded

    def part(self, rows: slice) -> "Batch":
        return Batch(self.ids[rows], *(padded.part(rows) for padded in self[1:]))

    def rows(self, chosen: Tensor) -> "Batch":
        ids = list(itertools.compress(self.ids, chosen.tolist()))
        return Batch(ids, *(padded.rows(chosen) for padded in self[1:]))


class Loaded(NamedTuple):
    """A batch, or None if nothing was usable, and why each missing utterance is missing."""

    batch: Batch | None
    skipped: dict[str, str]


def generator(utterance: Utterance, seed: Sequence[int]) -> np.random.Generator:
    return np.random.default_rng([*seed, zlib.crc32(utterance.id.encode())])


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
    max_frames: int = MAX_FRAMES
    samplers: tuple[PieceSampler | None, PieceSampler | None] = None, None  # target and source

    def check_length(self, utterance: Utterance, frames: int | None = None) -> None:
        """Raises ValueError. Until sound has been read, its shape may count samples."""
        if frames is None:
            frames = 0 if utterance.filetype == "sound" else utterance.frames
        if frames > self.max_frames:
            raise ValueError(
                f"has {frames} frames, and the limit is {self.max_frames}; "
                "cut it into segments, or raise --max-frames"
            )

    def features(self, utterance: Utterance, seed: Sequence[int] | None = None) -> Matrix:
        """Return (frames, dims). A seed augments them, alike in any batch or worker."""
        if not utterance.location:
            self._check_ids(utterance, np.array(utterance.source.ids)[:, None])
            return np.zeros((utterance.frames, 0), np.float32)
        rng = generator(utterance, seed) if seed else None
        try:
            features = self.preprocess(read_input(utterance.location, utterance.filetype), rng)
            self.check_length(utterance, len(features))
        except (InputError, ValueError) as error:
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

    def _texts(self, utterance: Utterance, seed: Sequence[int] | None) -> list[list[int]]:
        texts = [utterance.target.ids, utterance.source.ids]
        if not (seed and any(self.samplers)):
            return texts
        rng = generator(utterance, [*seed, 0])  # apart from the features' stream
        pairs = zip(self.samplers, texts, strict=True)
        return [sample(ids, rng) if sample else ids for sample, ids in pairs]

    def read(self, group: Iterable[Utterance], seed: Sequence[int] | None = None) -> Loaded:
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
        texts = zip(*(self._texts(utterance, seed) for utterance in kept), strict=True)
        target, source = (Padded.of(side, np.int64) for side in texts)
        ids = [utterance.id for utterance in kept]
        return Loaded(Batch(ids, Padded.of(speech, np.float32), target, source), skipped)
