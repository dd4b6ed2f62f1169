"""The unpaired data streams of semi-supervised training: speech only, and text only."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from espst.base.errors import InputError
from espst.data.data_json import DataJson
from espst.data.options import BatchOptions
from espst.data.sentences import read_sentences
from espst.data.utterances import NO_TEXT, Utterance
from espst.semisupervised.options import UnpairedOptions
from espst.tasks.datasets import Datasets, check_size
from espst.text.dictionary import Dictionary
from espst.training.extension import Extension
from espst.training.iterators import EpochIterator
from espst.training.reporter import report
from espst.training.trainer import PRIORITY_WRITER, Trainer

SPEECH, TEXT = "speech", "text"


def unpaired_speech(pairs: Datasets, options: UnpairedOptions) -> Datasets:
    """Read the untranscribed speech, with the paired data's preprocessing and augmentation."""
    reader = pairs.reader(pairs.train)

    def forget_texts(utterance: Utterance) -> None:
        reader.check_length(utterance)
        utterance.target = utterance.source = NO_TEXT

    speech = DataJson.read(options.unpaired_json, check=forget_texts)
    check_size(speech)
    batches = pairs.batches
    if options.unpaired_batch_size:
        batches = replace(batches, batch_count="seq", batch_size=options.unpaired_batch_size)
    elif batches.unit == "frame" and not (batches.batch_frames_in or batches.batch_frames_inout):
        raise InputError("batch-frames-out cannot limit speech alone; give --unpaired-batch-size")
    return replace(pairs, train=speech, batches=batches).long_enough(pairs.min_frames)


def unpaired_text(path: Path, dictionary: Dictionary, batch_size: int) -> Datasets:
    check_size(text := read_sentences(path, dictionary))
    batches = BatchOptions(batch_size=batch_size)
    return Datasets(batches=batches, dictionary=dictionary, train=text, valid=text, width=0)


@dataclass
class StreamProgress(Extension):
    """Logs each unpaired stream's fractional epoch, as `NAME/epoch`."""

    streams: Mapping[str, EpochIterator]
    priority = PRIORITY_WRITER

    def __call__(self, trainer: Trainer) -> None:
        report({f"{name}/epoch": stream.epoch_detail for name, stream in self.streams.items()})
