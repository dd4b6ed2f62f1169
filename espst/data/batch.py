"""A batch of utterances as padded tensors, and how one is read."""

import itertools
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError
from espst.data.inputs import NO_FEATURES, read_input
from espst.data.options import MAX_FRAMES
from espst.data.utterances import Utterance
from espst.kaldi.matrices import Matrix
from espst.nets.masks import take_rows
from espst.text.aligned_pairs import PairAugmentation
from espst.text.subword_sampling import SubwordSampler

SPOKEN_LANGUAGE = "spoken_language"  # an extra: the token from which Whisper's decoder then starts
# Extras for a live stream: the tokens that the result must start with, and which tokens may follow.
PREFIX, WORD_STARTS = "prefix", "word_starts"


class Padded(NamedTuple):
    """Sequences padded with zeros to (batch, longest, ...), and their lengths (batch,)."""

    values: Tensor
    lengths: Tensor

    @property
    def on_host(self) -> tuple[str, ...]:
        return ("lengths",)

    @classmethod
    def of(cls, sequences: Sequence[Any], dtype: DTypeLike) -> "Padded":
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
    Text alone has features of no dimensions. `extras` are a task's further inputs by name, such as
    the speaker; they are split and moved with the rest.
    """

    ids: list[str]
    speech: Padded
    target: Padded
    source: Padded
    extras: Mapping[str, Padded] = {}

    def asking_for(self, language: int) -> "Batch":
        """Hide the targets. A multilingual model reads its language from their first token."""
        return self._replace(target=Padded.of([[language]] * len(self.ids), np.int64))

    def as_text(self, sources: Sequence[Sequence[int]]) -> "Batch":
        """Put transcripts in place of the speech."""
        speech = Padded.of([np.zeros((len(own), 0)) for own in sources], np.float32)
        return self._replace(speech=speech, source=Padded.of(sources, np.int64))

    def part(self, rows: slice) -> "Batch":
        return self._map(self.ids[rows], lambda padded: padded.part(rows))

    def rows(self, chosen: Tensor) -> "Batch":
        ids = list(itertools.compress(self.ids, chosen.tolist()))
        return self._map(ids, lambda padded: padded.rows(chosen))

    def pinned(self) -> "Batch":
        return self._map(
            self.ids, lambda padded: padded._replace(values=padded.values.pin_memory())
        )

    def _map(self, ids: list[str], select: Callable[[Padded], Padded]) -> "Batch":
        extras = {name: select(padded) for name, padded in self.extras.items()}
        return Batch(ids, select(self.speech), select(self.target), select(self.source), extras)


Example = tuple[Matrix, dict[str, NDArray[Any]]]  # an utterance's features and its extras


class LoadedBatch(NamedTuple):
    """A batch, or None if nothing was usable, and why each missing utterance is missing."""

    batch: Batch | None
    skipped: dict[str, str]


def utterance_rng(utterance: Utterance, seed: Sequence[int]) -> np.random.Generator:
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
    samplers: tuple[SubwordSampler | None, SubwordSampler | None] = None, None  # target and source
    augmentations: Sequence[PairAugmentation] = ()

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
        if utterance.filetype == NO_FEATURES:
            return np.zeros((0, utterance.shape[-1]), np.float32)
        rng = utterance_rng(utterance, seed) if seed else None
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

    def example(self, utterance: Utterance, seed: Sequence[int] | None = None) -> Example:
        """A task that has extras overrides this."""
        return self.features(utterance, seed), {}

    def _check_ids(self, utterance: Utterance, ids: Matrix) -> None:
        kinds = self.width or 0
        if ids.shape[1] != 1 or not ((ids >= 0) & (ids < kinds) & (ids % 1 == 0)).all():
            raise InputError(
                f"{self.path}: {utterance.id}: the model reads one id from 0 to {kinds - 1} at a "
                "time; make the input with the dictionary that it was trained with"
            )

    def _texts(self, utterance: Utterance, seed: Sequence[int] | None) -> list[list[int]]:
        texts = [utterance.target.ids, utterance.source.ids]
        if not (seed and (self.augmentations or any(self.samplers))):
            return texts
        rng = utterance_rng(utterance, [*seed, 0])  # apart from the features' stream
        for augment in self.augmentations:
            texts[1], texts[0] = augment(texts[1], texts[0], rng)
        pairs = zip(self.samplers, texts, strict=True)
        return [sample(ids, rng) if sample else ids for sample, ids in pairs]

    def read(self, group: Iterable[Utterance], seed: Sequence[int] | None = None) -> LoadedBatch:
        kept, speech, extras, skipped = [], [], [], {}
        for utterance in group:
            features, own_extras = self.example(utterance, seed)
            if len(features) < self.min_frames:
                short = f"has {len(features)} frames, fewer than {self.min_frames}"
                skipped[utterance.id] = short if utterance.location else "has no source text"
            elif not all(np.isfinite(x).all() for x in (features, *own_extras.values())):
                skipped[utterance.id] = "has NaN or infinite features"
            else:
                kept.append(utterance)
                speech.append(features)
                extras.append(own_extras)
        if not kept:
            return LoadedBatch(None, skipped)
        texts = zip(*(self._texts(utterance, seed) for utterance in kept), strict=True)
        target, source = (Padded.of(side, np.int64) for side in texts)
        ids = [utterance.id for utterance in kept]
        padded = {k: Padded.of([own[k] for own in extras], x.dtype) for k, x in extras[0].items()}
        batch = Batch(ids, Padded.of(speech, np.float32), target, source, padded)
        return LoadedBatch(batch, skipped)
