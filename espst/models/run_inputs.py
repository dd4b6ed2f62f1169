"""The folder `model.inputs`, in which a run holds all else that its weights need.

This module reads it. `packs.holding` writes it when training starts.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from espst.audio.cmvn import read_statistics
from espst.audio.extraction import DUMPED_CMVN
from espst.base.origin import Origin
from espst.kaldi.feature_store import origins_of

RUN_INPUTS = "model.inputs"
SENTENCES = "sentences.u64"
# The files that it may hold, by the options that name them.
FILES = {
    "dict": "dict.txt",
    "src_dict": "src_dict.txt",
    "bpemodel": "tokeniser.model",
    "src_bpemodel": "src_tokeniser.model",
    "cmvn": "cmvn.ark",
    "fbank_config": "fbank.conf",
    "pitch_config": "pitch.conf",
    "pitch_postprocess_config": "pitch_postprocess.conf",
    "spectra_config": "spectra.conf",
}


@dataclass(frozen=True)
class RunInputs:
    """A run's folder of inputs, and its record.

    Attributes:
        digests: those of the data and the user's code, as a snapshot has them.
        extractor: the settings of the training features, where those recorded them.
        valid_frames: the length of each validation utterance.
    """

    folder: Path
    digests: Mapping[str, str]
    extractor: Mapping[str, Any] | None
    valid_frames: list[int]

    @classmethod
    def beside(cls, model: Path) -> "RunInputs | None":
        """A model has none if ESPnet1 trained it, or if it was copied out of its run."""
        folder = model.with_name(RUN_INPUTS)
        if not (origin := Origin.read(folder / "inputs")):
            return None
        settings = origin.settings
        return cls(folder, settings["digests"], settings["extractor"], origin.notes["valid_frames"])

    def write(self) -> None:
        settings = {"digests": self.digests, "extractor": self.extractor}
        Origin(
            self.folder / "inputs", settings, {}, {}, {"valid_frames": self.valid_frames}
        ).write()

    def file(self, option: str) -> Path | None:
        return path if (path := self.folder / FILES[option]).is_file() else None

    def sentences(self) -> NDArray[np.uint64]:
        """Return the digests of the training set's outputs. A run of the first release has none."""
        path = self.folder / SENTENCES
        return np.fromfile(path, "<u8") if path.is_file() else np.zeros(0, np.uint64)

    def difference(self, locations: Iterable[str]) -> str | None:
        """Name what features were made with that training's were not, if their records tell."""
        for origin in origins_of(locations):
            extractor, cmvn = origin.settings.get("extractor"), self.file("cmvn")
            if self.extractor and extractor and _settings(extractor) != _settings(self.extractor):
                return "feature settings"
            theirs = origin.product.with_name(DUMPED_CMVN)
            if cmvn and "cmvn" in origin.settings and not _same_cmvn(cmvn, theirs):
                return "CMVN statistics"
        return None


def sentence_digests(token_ids: Iterable[str]) -> NDArray[np.uint64]:
    hashed = (hashlib.blake2b(ids.encode(), digest_size=8).digest() for ids in token_ids)
    return np.frombuffer(b"".join(hashed), "<u8")


def _settings(extractor: Mapping[str, Any]) -> dict[str, Any]:
    """A model in a folder counts by its content, wherever the folder is."""
    return {**extractor, "pretrained": extractor.get("content") or extractor.get("pretrained")}


def _same_cmvn(ours: Path, theirs: Path) -> bool:
    """Allow for the rounding by which two machines differ."""
    if not theirs.is_file():
        return True
    first, second = (own / own[0, -1] for own in map(read_statistics, (ours, theirs)))
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-5, atol=1e-5)


def held_statistics(model_json: Path, index: int) -> Path:
    """Return where a run keeps the statistics of one of its preprocessing steps."""
    return model_json.with_name(RUN_INPUTS) / f"preprocess.{index}.ark"
