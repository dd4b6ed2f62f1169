"""Read the TTS training and validation sets: each utterance's spectrogram, text and speaker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError, first_few
from espst.data.batch import BatchReader, Example
from espst.data.data_json import DataJson, DictionaryCheck
from espst.data.utterances import Utterance, Utterances
from espst.tasks.datasets import Datasets, check_size
from espst.text.dictionary import WORD_START, Dictionary
from espst.tts.options import CorpusInfo, TtsTrainOptions
from espst.tts.spectrogram import SpectrogramOptions, spectrogram_options_of


@dataclass(frozen=True, kw_only=True)
class _SpeakerReader(BatchReader):
    speakers: Mapping[str, int]

    def example(self, utterance: Utterance, seed: Sequence[int] | None = None) -> Example:
        number = self.speakers.get(str(utterance.speaker), 0)
        return self.features(utterance, seed), {"speaker": np.array([number], np.int64)}


@dataclass(frozen=True, kw_only=True)
class _SpeakerDatasets(Datasets):
    """Data sets with speaker ids. `speakers` maps names to ids; it is empty for one speaker."""

    speakers: Mapping[str, int]

    def reader(self, data: DataJson) -> BatchReader:
        return _SpeakerReader(**vars(super().reader(data)), speakers=self.speakers)

    def checksums(self, data: DataJson) -> NDArray[np.int64]:
        return np.array([u.checksum(self.speakers.get(str(u.speaker), 0)) for u in data.utterances])


def read_sets(options: TtsTrainOptions) -> tuple[Datasets, CorpusInfo]:
    dictionary = _dictionary(options)
    reader = BatchReader(options.valid_json, Preprocess(), max_frames=options.limits.max_frames)
    fits = dictionary and DictionaryCheck(dictionary, options.dict)

    def check(utterance: Utterance) -> None:
        reader.check_length(utterance)
        if fits:
            fits(utterance.target)

    paths = options.train_json, options.valid_json
    train, valid = (DataJson.read(path, check=check, ids_only=True) for path in paths)
    check_size(train)
    check_size(valid)
    spectrogram = spectrogram_options_of(train, valid)
    speakers = _speakers(train, valid) if dictionary and options.model.speaker_dim else []
    data = _SpeakerDatasets(
        speakers={name: number for number, name in enumerate(speakers)},
        batches=options.batches,
        dictionary=dictionary or Dictionary.from_units([]),
        train=train,
        valid=valid,
        width=spectrogram.bins,
        max_frames=reader.max_frames,
    ).long_enough(options.model.reduction_factor)
    data = data.with_text("text", tagged=False) if dictionary else data
    data.try_features()
    return data, _corpus(data.train.utterances, spectrogram, speakers)


def _dictionary(options: TtsTrainOptions) -> Dictionary | None:
    if options.model.model_module == "vocoder" or not options.dict:
        return None
    dictionary = Dictionary.read(options.dict)
    if any(WORD_START in token for token in dictionary.tokens):
        raise InputError(f"{options.dict}: holds pieces of words; make it with --bpemode char")
    return dictionary


def _speakers(train: DataJson, valid: DataJson) -> list[str]:
    speakers = {str(utterance.speaker) for utterance in train.utterances}
    if new := next((u for u in valid.utterances if str(u.speaker) not in speakers), None):
        raise InputError(
            f"{valid.path}: {new.id}: training has no speaker {new.speaker}, only "
            f"{first_few(sorted(speakers))}; validate on those, or give --speaker-dim 0"
        )
    return sorted(speakers)


def _corpus(
    utterances: Utterances, spectrogram: SpectrogramOptions, speakers: Sequence[str]
) -> CorpusInfo:
    tokens = utterances.column("target").clip(min=1)
    return CorpusInfo(
        spectrogram=spectrogram,
        speakers=tuple(speakers),
        frames_per_token=float(utterances.column("frames").sum() / (tokens + 1).sum()),
        most_tokens=int(tokens.max()),
    )
