"""A task's training and validation sets, read and checked."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from espst.audio.preprocess import Preprocess
from espst.base.digests import digest_of
from espst.base.errors import InputError, first_few
from espst.data.batch import BatchReader
from espst.data.batching import training_groups
from espst.data.data_json import DataJson, DictionaryCheck
from espst.data.loader import Loader
from espst.data.options import MAX_FRAMES, BatchOptions
from espst.data.utterances import Utterance, Utterances
from espst.devices.selection import choose_device
from espst.kaldi.feature_store import origins_of
from espst.tasks.options import RunOptions
from espst.tasks.seq2seq_options import DataOptions
from espst.text.aligned_pairs import AlignedCorpus, PairAugmentation
from espst.text.dictionary import Dictionary
from espst.text.phrase_mixing import PhraseMixer
from espst.text.phrase_splicing import PhraseSplicer
from espst.text.subword_sampling import SubwordSampler
from espst.training import distributed

logger = logging.getLogger(__name__)

MAX_TOKENS = 5_000
_UTTERANCES_SAMPLED = 20


@dataclass(frozen=True, kw_only=True)
class Datasets:
    """`width` is the features' dimension or, if they are `discrete`, the number of their ids."""

    batches: BatchOptions
    dictionary: Dictionary
    source: Dictionary | None = None  # the transcripts', if they have their own
    samplers: tuple[SubwordSampler | None, SubwordSampler | None] = None, None
    augmentations: tuple[PairAugmentation, ...] = ()
    train: DataJson
    valid: DataJson
    width: int
    preprocess: Preprocess = field(default_factory=Preprocess)
    discrete: bool = False
    min_frames: int = 1
    max_frames: int = MAX_FRAMES

    @classmethod
    def read(cls, options: DataOptions, *, speech: bool, discrete: bool) -> "Datasets":
        dictionary = Dictionary.read(options.dict)
        preprocess = Preprocess.read(options.preprocess_conf)
        source = Dictionary.read(options.src_dict) if options.src_dict else None
        target_fits = DictionaryCheck(dictionary, options.dict)
        source_fits = DictionaryCheck(source or dictionary, options.src_dict or options.dict)
        # MT needs no dictionary to read a source.
        knows_source = speech or source or options.src_subword_sampling
        reader = BatchReader(options.valid_json, preprocess, max_frames=options.limits.max_frames)

        def check(utterance: Utterance) -> None:
            target_fits(utterance.target)
            if knows_source:
                source_fits(utterance.source)
            reader.check_length(utterance)

        train = DataJson.read(options.train_json, speech, check, ids_only=True)
        valid = DataJson.read(options.valid_json, speech, check)
        for data in (train, valid):
            check_size(data)
        first = next((u for u in valid.utterances if u.frames), valid.utterances[0])
        return cls(
            batches=options.batches,
            dictionary=dictionary,
            source=source,
            samplers=(
                _sampler(dictionary, options.subword_sampling),
                _sampler(source or dictionary, options.src_subword_sampling),
            ),
            train=train,
            valid=valid,
            width=first.shape[-1] if discrete else reader.features(first).shape[1],
            preprocess=preprocess,
            discrete=discrete,
            max_frames=reader.max_frames,
        )

    def long_enough(self, min_frames: int) -> Self:
        speech = bool(self.valid.utterances[0].location)
        too_short = f"have fewer than {min_frames} frames" if speech else "have no source text"
        train, valid = (
            _without(data, data.utterances.column("frames") < min_frames, too_short)
            for data in (self.train, self.valid)
        )
        return replace(self, train=train, valid=valid, min_frames=min_frames)

    def with_text(self, target: str, tagged: bool) -> Self:
        """Leave out what has no first output, which messages call `target`.

        Args:
            tagged: a target's first token is its language, and so does not count.
        """
        train, valid = self.train, self.valid
        train = _without(train, train.utterances.column("target") <= tagged, f"have no {target}")
        valid = _without(valid, valid.utterances.column("target") < tagged, f"have no {target}")
        return replace(self, train=train, valid=valid)

    def with_made_up_pairs(self, splicing: float, mixing: float) -> Self:
        pairs = ((own.source.ids, own.target.ids) for own in self.train.utterances)
        corpus = AlignedCorpus.of(pairs, self.transcripts, self.dictionary)
        kinds = (PhraseSplicer, splicing), (PhraseMixer, mixing)
        return replace(self, augmentations=tuple(own(corpus, rate) for own, rate in kinds if rate))

    def reader(self, data: DataJson) -> BatchReader:
        sizes = self.width, self.min_frames, self.discrete, self.max_frames
        return BatchReader(data.path, self.preprocess, *sizes, self.samplers, self.augmentations)

    @property
    def transcripts(self) -> Dictionary:
        return self.source or self.dictionary

    def _groups(self, data: DataJson) -> list[Utterances]:
        ranks = distributed.rank(), distributed.world_size()
        return training_groups(data.utterances, self.batches, len(self.dictionary), *ranks)

    def training_loader(self, run: RunOptions) -> Loader:
        groups, utterances = self._groups(self.train), self.train.utterances
        logger.info("%s: %d utterances, %d batches", self.train.path, len(utterances), len(groups))
        return Loader(
            groups,
            self.reader(self.train),
            seed=run.seed,
            sorted_epochs=self.batches.sortagrad,
            workers=self.batches.n_iter_processes,
            device=choose_device(run),
        )

    def fixed_loader(self, data: DataJson) -> Loader:
        """Load this process's share in one order, with no augmentation."""
        return Loader(self._groups(data), self.reader(data))

    def digests(self) -> dict[str, str]:
        """Identify the inputs by their content, so that moving them is no change."""
        sets = {"the training features": self.train, "the validation features": self.valid}
        features = {name: _identity(data) for name, data in sets.items()}
        return (
            {name: identity for name, identity in features.items() if identity}
            | {
                "the training data": self.digest(self.train),
                "the validation data": self.digest(self.valid),
                "the dictionary": _sha256(self.dictionary.tokens),
                "the preprocessing": self.digest_of_preprocessing(),
            }
            | ({"the source dictionary": _sha256(self.source.tokens)} if self.source else {})
        )

    def digest_of_preprocessing(self) -> str:
        return _sha256(self.preprocess.to_json())

    def try_features(self) -> None:
        """Read all of validation's, since a fault there would otherwise cost the first epoch."""
        self._magnitudes(self.valid, self.valid.utterances)

    def _magnitudes(self, data: DataJson, utterances: Utterances) -> list[float]:
        examples = map(self.reader(data).example, utterances)
        framewise = ([x, *(v for v in extras.values() if v.ndim == 2)] for x, extras in examples)
        matrices = map(np.hstack, framewise)
        sizes = [abs(features).mean() for features in matrices if features.size]
        if sizes and not np.isfinite(sizes).any():
            raise InputError(f"{data.path}: its features are NaN or infinite; check the CMVN")
        return sizes

    def digest(self, data: DataJson) -> str:
        """Cover every id, length and text, and a sample of the features."""
        step = -(-len(data.utterances) // _UTTERANCES_SAMPLED)
        sizes = self._magnitudes(data, data.utterances.take(slice(0, None, step)))
        # Rounded, since features that are computed while loading vary slightly between machines.
        means = [f"{size:.2e}" for size in sizes]
        texts = hashlib.sha256(self.checksums(data).astype("<u4").data).hexdigest()
        return _sha256([means, texts])

    def checksums(self, data: DataJson) -> NDArray[np.int64]:
        return data.utterances.column("checksum")


def _identity(data: DataJson) -> str | None:
    """Identify the recordings and settings behind a set's features, if their records tell."""
    identities = [origin.settings.get("identity") for origin in origins_of(data.some_locations())]
    return digest_of(sorted(map(str, identities))) if identities and all(identities) else None


def _sampler(dictionary: Dictionary, rate: float) -> SubwordSampler | None:
    sampler = SubwordSampler(dictionary, rate) if rate else None
    if sampler and not any(map(sampler.splits, range(len(dictionary)))):
        logger.warning("subword sampling has no effect, since no token is made of others")
    return sampler


def check_size(data: DataJson) -> None:
    utterances = data.utterances
    if not utterances:
        raise InputError(f"{data.path}: holds no utterances; check the stages that made it")
    tokens = np.maximum(utterances.column("target"), utterances.column("source"))
    if long := utterances.take(tokens > MAX_TOKENS).ids():
        raise InputError(
            f"{data.path}: {first_few(long)}: the text has more than {MAX_TOKENS} tokens; "
            "cut it into sentences"
        )


def _sha256(content: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _without(data: DataJson, unusable: NDArray[np.bool_], reason: str) -> DataJson:
    dropped = data.utterances.take(unusable).ids()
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
    return replace(data, utterances=data.utterances.take(~unusable))
