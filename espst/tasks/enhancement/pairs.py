"""Sets whose every input is a pair: each row holds 10 ms of noisy samples, then the clean ones."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from espst.audio.making_noise import SHARES
from espst.audio.noise import Noises
from espst.base.errors import InputError, first_few
from espst.data.batch import Batch, BatchReader, generator
from espst.data.data_json import DataJson
from espst.data.inputs import read_input
from espst.data.utterances import Utterance, Utterances
from espst.kaldi.datadir import DataDir
from espst.kaldi.matrices import Matrix
from espst.models.enhancement.spectra import ROW, Sound
from espst.tasks.datasets import Datasets
from espst.tasks.enhancement.options import PairOptions

logger = logging.getLogger(__name__)

_ADVICE = "run `espst make_waveforms` on the data directory"

Twins = Noises | Mapping[str, str]  # noise to add, or where each clean utterance is


def noisy_and_clean(batch: Batch) -> tuple[Sound, Sound]:
    rows, lengths = batch.speech
    return Sound.of(rows[..., :ROW], lengths), Sound.of(rows[..., ROW:], lengths)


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
    twins: Twins

    def features(self, utterance: Utterance, seed: Sequence[int] | None = None) -> Matrix:
        """Without a seed, an utterance always gets the same noise."""
        rows = super().features(utterance)
        if isinstance(self.twins, Noises):
            return np.hstack([self.twins.added_to(rows, generator(utterance, seed or [0])), rows])
        clean = np.asarray(read_input(self.twins[utterance.id], "mat"))
        if clean.shape != rows.shape:
            raise InputError(
                f"{self.path}: {utterance.id} has the shape {rows.shape}, but its clean twin "
                f"{clean.shape}; give recordings of one length, and {_ADVICE}"
            )
        return np.hstack([rows, clean])


@dataclass(frozen=True, kw_only=True)
class Pairs(Datasets):
    train_twins: Twins
    valid_twins: Twins

    @classmethod
    def of(cls, data: Datasets, options: PairOptions) -> "Pairs":
        if data.width != ROW:
            raise InputError(f"{data.valid.path}: holds features rather than samples; {_ADVICE}")
        folder = options.mixing.noise
        if folder and options.train_clean and options.valid_clean:
            logger.warning("noise has no effect, since both sets have clean twins")
        elif folder and all((folder / name).is_dir() for name in SHARES):
            logger.warning("%s holds the test's noise too; give %s", folder, folder / "train")
        noises = Noises.read(folder, options.mixing) if folder else None
        train, valid = (
            _clean_twins(clean, own) if clean else noises
            for clean, own in ((options.train_clean, data.train), (options.valid_clean, data.valid))
        )
        assert train is not None
        assert valid is not None
        values = {field.name: getattr(data, field.name) for field in fields(data)}
        return cls(**values, train_twins=train, valid_twins=valid)

    def reader(self, data: DataJson) -> BatchReader:
        twins = self.valid_twins if data is self.valid else self.train_twins
        return _PairReader(**vars(super().reader(data)), twins=twins)

    def digests(self) -> dict[str, str]:
        noise = hashlib.sha256()
        for twins in (self.train_twins, self.valid_twins):
            for recording in twins.recordings if isinstance(twins, Noises) else ():
                noise.update(f"{len(recording)} {np.abs(recording).mean():.2e} ".encode())
        return super().digests() | {"the noise": noise.hexdigest()}


def _clean_twins(folder: Path, noisy: DataJson) -> Mapping[str, str]:
    places = {utterance.id: utterance.location for utterance in read_waveforms(folder).utterances}
    if missing := [key for key in noisy.utterances.ids() if key not in places]:
        raise InputError(f"{folder}: lacks {first_few(missing)}; give the twins the same ids")
    return places
