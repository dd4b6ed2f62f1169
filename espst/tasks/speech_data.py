"""Read and check the training and validation sets of a task whose input is speech."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError, first_few
from espst.data.batch import BatchReader
from espst.data.batching import training_groups
from espst.data.data_json import NO_TEXT, DataJson, Utterance
from espst.data.loader import Loader
from espst.tasks.options import DataOptions
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

_UTTERANCES_SAMPLED = 20


@dataclass(frozen=True)
class SpeechData:
    """Both sets, less the utterances that cannot be used. `width` is the features' dimension."""

    options: DataOptions
    dictionary: Dictionary
    preprocess: Preprocess
    train: DataJson
    valid: DataJson
    width: int
    min_frames: int

    @classmethod
    def read(cls, options: DataOptions, min_frames: int) -> "SpeechData":
        dictionary = Dictionary.read(options.dict)
        preprocess = Preprocess.read(options.preprocess_conf)
        train, valid = (DataJson.read(path) for path in (options.train_json, options.valid_json))
        for data in (train, valid):
            data.check_dictionary(dictionary, options.dict)
        too_short = f"have fewer than {min_frames} frames"
        train, valid = (
            _without(d, lambda u: u.frames < min_frames, too_short) for d in (train, valid)
        )
        train = _without(train, lambda u: not u.target.ids, "have no translation")
        valid = _without(valid, lambda u: u.target is NO_TEXT, "have no translation")
        width = BatchReader(valid.path, preprocess).features(valid.utterances[0]).shape[1]
        return cls(options, dictionary, preprocess, train, valid, width, min_frames)

    def reader(self, data: DataJson) -> BatchReader:
        return BatchReader(data.path, self.preprocess, self.width, self.min_frames)

    def training_loader(self, seed: int) -> Loader:
        options = self.options.batches
        groups = training_groups(self.train.utterances, options, len(self.dictionary))
        logger.info(
            "%s: %d utterances in %d batches", self.train.path, sum(map(len, groups)), len(groups)
        )
        workers, sorted_epochs = options.n_iter_processes, options.sortagrad
        reader = self.reader(self.train)
        return Loader(groups, reader, seed=seed, sorted_epochs=sorted_epochs, workers=workers)

    def validation_loader(self) -> Loader:
        groups = training_groups(self.valid.utterances, self.options.batches, len(self.dictionary))
        return Loader(groups, self.reader(self.valid))

    def digests(self) -> dict[str, str]:
        """Identify the inputs by their content, so that moving them is no change."""
        return {
            "the training data": self._digest(self.train),
            "the validation data": self._digest(self.valid),
            "the dictionary": _sha256(self.dictionary.tokens),
            "the preprocessing": _sha256(self.preprocess.describe()),
        }

    def _digest(self, data: DataJson) -> str:
        """Cover every id, length and text, and a sample of the features, which also tries them."""
        step = -(-len(data.utterances) // _UTTERANCES_SAMPLED)
        sample = (self.reader(data).features(utterance) for utterance in data.utterances[::step])
        # Rounded, since features that are computed while loading vary slightly between machines.
        means = [f"{abs(features).mean():.2e}" for features in sample if len(features)]
        texts = [(u.id, u.frames, u.target.ids, u.source.ids) for u in data.utterances]
        return _sha256([means, texts])


def _sha256(content: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _without(data: DataJson, unusable: Callable[[Utterance], bool], reason: str) -> DataJson:
    dropped = [utterance.id for utterance in data.utterances if unusable(utterance)]
    if not data.utterances:
        raise InputError(f"{data.path}: holds no utterances; check the stages that made it")
    if len(dropped) == len(data.utterances):
        raise InputError(f"{data.path}: all its utterances {reason}; check the stages that made it")
    if dropped:
        logger.warning(
            "%s: %d utterances %s and are skipped: %s",
            data.path,
            len(dropped),
            reason,
            first_few(dropped, 20),
        )
    return replace(data, utterances=[u for u in data.utterances if not unusable(u)])
