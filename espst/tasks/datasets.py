"""A task's training and validation sets, read and checked."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError, first_few
from espst.data.batch import BatchReader
from espst.data.batching import training_groups
from espst.data.data_json import NO_TEXT, DataJson, Utterance
from espst.data.loader import Loader
from espst.data.options import BatchOptions
from espst.tasks.seq2seq_options import DataOptions
from espst.text.dictionary import Dictionary

logger = logging.getLogger(__name__)

_UTTERANCES_SAMPLED = 20


@dataclass(frozen=True, kw_only=True)
class Datasets:
    """`width` is the features' dimension or, if they are `discrete`, the number of their ids."""

    batches: BatchOptions
    dictionary: Dictionary
    train: DataJson
    valid: DataJson
    width: int
    preprocess: Preprocess = field(default_factory=Preprocess)
    discrete: bool = False
    min_frames: int = 1

    @classmethod
    def read(cls, options: DataOptions, *, speech: bool, discrete: bool) -> "Datasets":
        dictionary = Dictionary.read(options.dict)
        preprocess = Preprocess.read(options.preprocess_conf)
        train, valid = (
            DataJson.read(path, speech) for path in (options.train_json, options.valid_json)
        )
        for data in (train, valid):
            data.check_dictionary(dictionary, options.dict)
            if not data.utterances:
                raise InputError(f"{data.path}: holds no utterances; check the stages that made it")
        first = next((u for u in valid.utterances if u.frames), valid.utterances[0])
        reader = BatchReader(valid.path, preprocess)
        return cls(
            batches=options.batches,
            dictionary=dictionary,
            train=train,
            valid=valid,
            width=first.shape[-1] if discrete else reader.features(first).shape[1],
            preprocess=preprocess,
            discrete=discrete,
        )

    def usable(self, min_frames: int, target: str, tagged: bool) -> "Datasets":
        """Leave out what a model cannot use; `target` is what to call the first output.

        Args:
            tagged: a target's first token is its language, and so does not count.
        """
        speech = bool(self.valid.utterances[0].location)
        too_short = f"have fewer than {min_frames} frames" if speech else "have no source text"
        train, valid = (
            _without(data, lambda u: u.frames < min_frames, too_short)
            for data in (self.train, self.valid)
        )
        train = _without(train, lambda u: len(u.target.ids) <= tagged, f"have no {target}")
        valid = _without(
            valid, lambda u: u.target is NO_TEXT or len(u.target.ids) < tagged, f"have no {target}"
        )
        return replace(self, train=train, valid=valid, min_frames=min_frames)

    def reader(self, data: DataJson) -> BatchReader:
        return BatchReader(data.path, self.preprocess, self.width, self.min_frames, self.discrete)

    def training_loader(self, seed: int) -> Loader:
        options = self.batches
        groups = training_groups(self.train.utterances, options, len(self.dictionary))
        logger.info(
            "%s: %d utterances in %d batches", self.train.path, sum(map(len, groups)), len(groups)
        )
        workers, sorted_epochs = options.n_iter_processes, options.sortagrad
        reader = self.reader(self.train)
        return Loader(groups, reader, seed=seed, sorted_epochs=sorted_epochs, workers=workers)

    def fixed_loader(self, data: DataJson) -> Loader:
        """Load in one order, with no augmentation."""
        return Loader(
            training_groups(data.utterances, self.batches, len(self.dictionary)), self.reader(data)
        )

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
        means = [f"{abs(features).mean():.2e}" for features in sample if features.size]
        texts = [(u.id, u.frames, u.target.ids, u.source.ids) for u in data.utterances]
        return _sha256([means, texts])


def _sha256(content: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _without(data: DataJson, unusable: Callable[[Utterance], bool], reason: str) -> DataJson:
    dropped = [utterance.id for utterance in data.utterances if unusable(utterance)]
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
