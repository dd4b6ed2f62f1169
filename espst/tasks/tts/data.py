"""Read the sets for synthesis: each utterance's spectrum, text and speaker."""

from collections.abc import Sequence
from dataclasses import replace

from espst.audio.levels import Analysis
from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError, first_few
from espst.data.batch import BatchReader
from espst.data.data_json import DataJson, DictionaryCheck
from espst.data.spectra import analysis_of
from espst.data.utterances import NO_TEXT, Text, Utterance, Utterances
from espst.models.tts.options import Corpus
from espst.tasks.datasets import Datasets, check_size
from espst.tasks.tts.options import TtsTrainOptions
from espst.text.dictionary import WORD_START, Dictionary


def read_sets(options: TtsTrainOptions) -> tuple[Datasets, Corpus]:
    dictionary = _dictionary(options)
    reader = BatchReader(options.valid_json, Preprocess(), max_frames=options.limits.max_frames)
    fits = dictionary and DictionaryCheck(dictionary, options.dict)

    def check(utterance: Utterance) -> None:
        reader.check_length(utterance)
        if fits:
            fits(utterance.target)

    sets = [DataJson.read(path, check=check) for path in (options.train_json, options.valid_json)]
    for own in sets:
        check_size(own)
    analysis = analysis_of(*sets)
    named = dictionary and options.model.speaker_dim
    speakers = sorted({str(u.speaker) for u in sets[0].utterances}) if named else []
    train, valid = (_with_speakers(own, speakers) for own in sets)
    data = Datasets(
        batches=options.batches,
        dictionary=dictionary or Dictionary.from_units([]),
        train=train,
        valid=valid,
        width=analysis.bins,
        max_frames=reader.max_frames,
    ).long_enough(options.model.reduction_factor)
    data = data.with_text("text", tagged=False) if dictionary else data
    data.try_features()
    return data, _corpus(data.train.utterances, analysis, speakers)


def _dictionary(options: TtsTrainOptions) -> Dictionary | None:
    if options.model.model_module == "vocoder" or not options.dict:
        return None
    dictionary = Dictionary.read(options.dict)
    if any(WORD_START in token for token in dictionary.tokens):
        raise InputError(f"{options.dict}: holds pieces of words; make it with --bpemode char")
    return dictionary


def _with_speakers(data: DataJson, speakers: Sequence[str]) -> DataJson:
    """A batch carries the speaker's number as its source text."""
    numbers = {name: number for number, name in enumerate(speakers)}

    def numbered(utterance: Utterance) -> Utterance:
        if speakers and str(utterance.speaker) not in numbers:
            raise InputError(
                f"{data.path}: {utterance.id}: training has no speaker {utterance.speaker}, only "
                f"{first_few(speakers)}; validate on those, or give --speaker-dim 0"
            )
        number = numbers.get(str(utterance.speaker), 0)
        target = Text({"tokenid": utterance.target.tokenid}) if utterance.target else NO_TEXT
        return replace(utterance, target=target, source=Text({"tokenid": str(number)}))

    return replace(data, utterances=Utterances.of(map(numbered, data.utterances)))


def _corpus(utterances: Utterances, analysis: Analysis, speakers: Sequence[str]) -> Corpus:
    tokens = utterances.column("target").clip(min=1)
    return Corpus(
        analysis=analysis,
        speakers=tuple(speakers),
        frames_per_token=float(utterances.column("frames").sum() / (tokens + 1).sum()),
        most_tokens=int(tokens.max()),
    )
