"""Paired noisy and clean speech for training. Batches carry the clean side in `extras`."""

import functools
import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from espst.base.errors import InputError, first_few
from espst.data.batch import Batch, BatchReader, Example, utterance_rng
from espst.data.data_json import DataJson
from espst.data.inputs import read_input
from espst.data.utterances import Utterance, Utterances
from espst.enhancement.noise import Noises, is_divided
from espst.enhancement.options import PairOptions
from espst.kaldi.datadir import DataDir
from espst.models.front_end.stft import ROW, Waveforms
from espst.tasks.datasets import Datasets

logger = logging.getLogger(__name__)

_ADVICE = "run `espst make_waveforms` on the data directory"

PairSource = Noises | Mapping[str, str]  # noise to add, or where each clean utterance is


def noisy_and_clean(batch: Batch) -> tuple[Waveforms, Waveforms]:
    return Waveforms.of(*batch.speech), Waveforms.of(*batch.extras["clean"])


def read_waveforms(folder: Path) -> DataJson:
    data = DataDir.read(folder)
    if "feats.scp" not in data.tables:
        raise InputError(f"{folder}: has no feats.scp; {_ADVICE}")
    frames, places = data.frame_counts(), sorted(data.table("feats.scp").items())
    if not places:
        raise InputError(f"{folder / 'feats.scp'}: lists no utterances")
    utterances = (Utterance(key, place, "mat", [frames.get(key, 0), ROW]) for key, place in places)
    return DataJson(folder, Utterances.of(utterances))


@dataclass(frozen=True, kw_only=True)
class _PairReader(BatchReader):
    source: PairSource

    def example(self, utterance: Utterance, seed: Sequence[int] | None = None) -> Example:
        """Without a seed, an utterance always gets the same noise."""
        rows = self.features(utterance)
        if isinstance(self.source, Noises):
            noisy = self.source.added_to(rows, utterance_rng(utterance, seed or [0]))
            return noisy, {"clean": rows.astype(np.float32)}
        clean = np.asarray(read_input(self.source[utterance.id], "mat"))
        if clean.shape != rows.shape:
            raise InputError(
                f"{self.path}: {utterance.id} has the shape {rows.shape}, but its clean copy "
                f"{clean.shape}; give recordings of one length, and {_ADVICE}"
            )
        return rows, {"clean": clean.astype(np.float32)}


@dataclass(frozen=True, kw_only=True)
class PairedDatasets(Datasets):
    train_source: PairSource
    valid_source: PairSource

    @classmethod
    def of(cls, data: Datasets, options: PairOptions) -> "PairedDatasets":
        if data.width != ROW:
            raise InputError(f"{data.valid.path}: holds features rather than samples; {_ADVICE}")
        if options.mixing.noise and options.train_clean and options.valid_clean:
            logger.warning("noise has no effect, since both sets have clean copies")
        read = functools.cache(lambda folder: Noises.read(folder, options.mixing))
        sets = (
            ("train", options.train_clean, data.train),
            ("valid", options.valid_clean, data.valid),
        )
        train, valid = (
            _clean_locations(clean, own) if clean else read(_noise_of(name, options))
            for name, clean, own in sets
        )
        values = {field.name: getattr(data, field.name) for field in fields(data)}
        return cls(**values, train_source=train, valid_source=valid)

    def reader(self, data: DataJson) -> BatchReader:
        source = self.valid_source if data is self.valid else self.train_source
        return _PairReader(**vars(super().reader(data)), source=source)

    def digests(self) -> dict[str, str]:
        noise = hashlib.sha256()
        for source in (self.train_source, self.valid_source):
            for recording in source.recordings if isinstance(source, Noises) else ():
                noise.update(f"{len(recording)} {np.abs(recording).mean():.2e} ".encode())
        return super().digests() | {"the noise": noise.hexdigest()}


def _noise_of(name: str, options: PairOptions) -> Path:
    """Return the folder of a set's noise. Neither set gets the noise that is kept for the test."""
    folder = options.mixing.noise
    assert folder
    if not is_divided(folder):
        return folder
    own = folder / (name if (folder / name).is_dir() else "train")
    logger.info("the noise of the %s set is %s", name, own)
    return own


def _clean_locations(folder: Path, noisy: DataJson) -> Mapping[str, str]:
    places = {utterance.id: utterance.location for utterance in read_waveforms(folder).utterances}
    if missing := [key for key in noisy.utterances.ids() if key not in places]:
        raise InputError(f"{folder}: lacks {first_few(missing)}; give the copies the same ids")
    return places
