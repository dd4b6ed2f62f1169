"""Choose a design, vocabularies, a model and a schedule for a corpus.

These were tuned on Mboshi: on four hours, and with a pretrained encoder on twenty minutes. Other
sizes follow by rules of thumb.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from espst.base.errors import InputError
from espst.corpus.entries import Entry
from espst.corpus.measuring import MeasuredEntry
from espst.text.languages import written_language
from espst.text.normalise import is_unspaced
from espst.text.spelling import Spelling
from espst.text.tokenisers import Tokeniser, piece_tokeniser, train_pieces
from espst.translate.memory import FEW_PAIRS

_TUNED_HOURS, _TUNED_SENTENCES = 4.0, 4500
_TUNED_PRETRAINED_HOURS = 1 / 3
ENCODER_FRAMES_A_SECOND = 25
LEAST_TRANSCRIBED = 0.25
_MOSTLY = 90  # percent of the utterances that CTC must have room for
_CHARACTERS_A_PIECE, _MOST_PIECES = 200, 8000
# Spliced pairs show a rare word in many contexts, so more words can be learnt whole.
_SPLICED_CHARACTERS_A_PIECE, _MOST_SPLICED_PIECES = 64, 3000
_MANY_PAIRS = 20_000
_WITH_BLANKS = 1.1  # which CTC needs between repeats
_SAMPLE = 20_000
_MOST_BUCKETS = 30_000
_LONG_SECONDS, _PIECE_SECONDS = 15, 6
_PLAIN = Spelling("lc.rm")
_USUAL_LIMITS = 3000, 400  # frames and characters, as in recipe_options.sh
_SLOWEST = 0.9  # of the speeds
# An utterance beyond these is no sentence, and would take more memory than a whole batch.
LEAST_SECONDS, MOST_SECONDS, MOST_CHARACTERS = 0.12, 60, 1000


class ModelSize(NamedTuple):
    width: int
    units: int
    lower_layers: int
    upper_layers: int
    decoder_layers: int


_SHAPES = {
    15: ModelSize(160, 480, 4, 2, 2),
    100: ModelSize(256, 1024, 8, 3, 3),
    math.inf: ModelSize(256, 2048, 12, 4, 6),
}


class Schedule(NamedTuple):
    epochs: int
    batch: int

    def scaled(self, size: float, most_epochs: int) -> "Schedule":
        """Keep the number of steps, for data of `size` times that which this was tuned on."""
        root = math.sqrt(size)
        epochs = min(max(round(self.epochs / root), self.epochs), most_epochs)
        return Schedule(epochs, round(self.batch * min(max(root, 0.25), 4)))


@dataclass(frozen=True, kw_only=True)
class RecipePlan:
    """`source_pieces` 0 means characters. Batches count frames, but in `mt` sentences.

    Attributes:
        pieces: those of the model's output, which are a recogniser's `source_pieces`.
        pairs: the sentences that have both texts, with or without speech.
        ngram_buckets: of the translator's embeddings for n-grams of letters; 0 is none.
        is_spliced: the translator learns from spliced pairs too.
        first: that of a first recogniser, which cuts long clips and labels speech.
        has_much_text: most text in the spoken language has no speech.
        has_many_pairs: most pairs have no speech.
        has_target_text: there is text in the translations' language alone.
    """

    pretrained: bool
    transcribed: bool
    translated: bool
    rate: int
    speeds: bool
    pieces: int
    source_pieces: int
    target_ctc: bool
    length_ratio: float
    unspaced: bool
    shape: ModelSize
    models: int
    asr: Schedule
    mt: Schedule
    st: Schedule
    pairs: int
    ngram_buckets: int = 0
    is_spliced: bool = False
    first: Schedule | None = None
    piece_seconds: int = 0
    has_much_text: bool = False
    has_many_pairs: bool = False
    has_target_text: bool = False

    @property
    def is_joined(self) -> bool:
        return self.transcribed and self.translated

    @property
    def has_few_pairs(self) -> bool:
        return self.pairs < FEW_PAIRS


def is_usable(one: MeasuredEntry) -> bool:
    is_short = one.seconds <= MOST_SECONDS and len(one.entry.output) <= MOST_CHARACTERS
    return is_short and one.seconds > LEAST_SECONDS


def fitted_limits(measured: Sequence[MeasuredEntry], speeds: bool) -> dict[str, int]:
    """Return the length filter's limits, where the usual ones would leave out usable utterances."""
    usable = list(filter(is_usable, measured))
    frames = max(one.seconds for one in usable) * 100 / (_SLOWEST if speeds else 1)
    needed = {"maxframes": frames, "maxchars": max(len(one.entry.output) for one in usable)}
    pairs = zip(needed.items(), _USUAL_LIMITS, strict=True)
    return {name: 100 * int(most // 100 + 1) for (name, most), usual in pairs if most >= usual}


def plan_recipe(
    train: Sequence[MeasuredEntry],
    language: str = "",
    spelling: Spelling = _PLAIN,
    pretrained: bool = False,
    texts: Sequence[Entry] = (),
    untranscribed: Sequence[MeasuredEntry] = (),
) -> RecipePlan:
    """`language` is that of the translations, if it is known. `texts` have no speech."""
    hours = _hours(train)
    heard = [one for one in train if spelling(one.entry.transcript)]
    meant = [one for one in train if one.entry.translation]
    both = [one for one in heard if one.entry.translation]
    share = len(both) / len(meant) if meant else 1.0
    transcribed = share >= LEAST_TRANSCRIBED
    sample = _sample((both if transcribed else meant) or heard)
    transcripts = [spelling(one.entry.transcript) for one in sample] if transcribed else []
    source_pieces, room = _encoder_lengths(sample, transcripts)
    paired = [own.translation for own in texts if own.transcript and own.translation] * transcribed
    translations = [one.entry.translation for one in meant] + paired
    pairs, has_no_words = len(both) + len(paired), is_unspaced(translations[:_SAMPLE])
    is_spliced = transcribed and not has_no_words and FEW_PAIRS <= pairs < _MANY_PAIRS
    wanted = _pieces(translations, is_spliced)
    pieces, ratios = _pieces_that_fit(sample, room, wanted) if meant else (source_pieces, [0.0])
    # Joining has only to adapt the translator, unless that has seen little of the text.
    st = Schedule(1 if share > 0.9 else 5, 10_000) if transcribed else Schedule(16, 8000)
    shape = next(shape for most, shape in _SHAPES.items() if hours < most)
    st = st.scaled(_hours(meant or train) / _TUNED_HOURS, 4 * st.epochs)
    if pretrained:  # whose frames are four times as long
        shape, st = shape._replace(lower_layers=2), st._replace(batch=st.batch // 4)
    is_long = 2 * _hours([one for one in heard if one.seconds > _LONG_SECONDS]) > hours
    is_twice = transcribed and (is_long or bool(untranscribed))
    speeds = hours < 100 and not pretrained
    mt = Schedule(24, 96).scaled(max(pairs, 1) / _TUNED_SENTENCES, 60)
    if speeds and is_long:  # the pairs then come from the cut clips, once for each speed
        mt = mt._replace(epochs=math.ceil(mt.epochs / 3))
    letters = sum(len(own.transcript) for own in [*(one.entry for one in both), *texts])
    return RecipePlan(
        pretrained=pretrained,
        transcribed=transcribed,
        translated=bool(meant),
        rate=8000 if np.median([one.rate for one in train]) <= 8000 else 16_000,
        speeds=speeds,
        pieces=pieces,
        source_pieces=source_pieces,
        target_ctc=_fits(ratios),
        length_ratio=round(
            max(1.5 if transcribed else 1, 1.2 * float(np.percentile(ratios, 99))), 1
        ),
        unspaced=has_no_words and written_language(language) != "zh",
        shape=shape,
        models=_ensemble(_hours(meant), pairs) if transcribed else 1,
        asr=_recognition(_hours([*(heard or train), *untranscribed]), pretrained),
        mt=mt,
        st=st._replace(epochs=1) if len(paired) > len(both) else st,
        pairs=pairs,
        ngram_buckets=min(letters, _MOST_BUCKETS) * (not source_pieces and pairs < _MANY_PAIRS),
        is_spliced=is_spliced,
        first=_recognition(_hours(heard), pretrained) if is_twice else None,
        piece_seconds=_PIECE_SECONDS * (transcribed and is_long),
        has_much_text=sum(bool(own.transcript) for own in texts) > len(heard),
        has_many_pairs=len(paired) > len(both),
        has_target_text=any(own.translation and not own.transcript for own in texts),
    )


def _ensemble(hours: float, pairs: int) -> int:
    """Translators train beside the recogniser, so while that is slow, more of them cost little."""
    if hours < 1:
        return 2 if FEW_PAIRS <= pairs < 10_000 else 1
    return 3 if hours < 15 else 1


def _recognition(hours: float, pretrained: bool) -> Schedule:
    if pretrained:
        return Schedule(20, 600).scaled(hours / _TUNED_PRETRAINED_HOURS, 40)
    return Schedule(6, 8000).scaled(hours / _TUNED_HOURS, 40)


def _hours(measured: Sequence[MeasuredEntry]) -> float:
    return sum(one.seconds for one in measured) / 3600


def _sample(measured: Sequence[MeasuredEntry]) -> Sequence[MeasuredEntry]:
    if not measured:
        raise InputError("the transcripts have nothing but punctuation; give the right texts")
    return measured[:: math.ceil(len(measured) / _SAMPLE)]


def _vocabulary(texts: Sequence[str], wanted: float) -> int:
    """Return a round number of pieces, with room for more than the alphabet."""
    alphabet = len(set().union(*texts))
    return math.ceil(max(wanted, alphabet + 50) / 50) * 50


def _tokeniser(texts: Sequence[str], pieces: int) -> Tokeniser:
    return piece_tokeniser(train_pieces(texts, "bpe", pieces, ()), "the trial vocabulary")


def _fits(ratios: Sequence[float]) -> bool:
    return bool(np.percentile(ratios, _MOSTLY) <= 1)


def _encoder_lengths(
    sample: Sequence[MeasuredEntry], texts: Sequence[str]
) -> tuple[int, Sequence[float]]:
    """Return the transcripts' pieces, and the length of each encoding that the decoder reads."""
    frames = [max(one.seconds * ENCODER_FRAMES_A_SECOND, 1) for one in sample]
    if not texts:
        return 0, frames
    # Characters are learnt soonest, but fast speech has more of them than CTC has frames.
    if _fits([_WITH_BLANKS * len(text) / own for text, own in zip(texts, frames, strict=True)]):
        return 0, list(map(len, texts))
    split = _tokeniser(texts, pieces := _vocabulary(texts, 150))
    return pieces, [len(split(text)) for text in texts]


def _pieces(translations: Sequence[str], is_spliced: bool) -> int:
    characters = sum(map(len, translations))
    spliced = is_spliced * min(characters / _SPLICED_CHARACTERS_A_PIECE, _MOST_SPLICED_PIECES)
    usual = min(characters / _CHARACTERS_A_PIECE, _MOST_PIECES)
    return _vocabulary(translations, max(spliced, usual))


def _pieces_that_fit(
    sample: Sequence[MeasuredEntry], room: Sequence[float], least: int
) -> tuple[int, list[float]]:
    """Take more pieces if CTC then fits. Return them, and the translations' shares of the room."""
    texts, trials = [one.entry.translation for one in sample], []
    for pieces in (least, 2 * least, 4 * least):
        split = _tokeniser(texts, pieces)
        trials.append((pieces, [len(split(t)) / own for t, own in zip(texts, room, strict=True)]))
        if _fits(trials[-1][1]):
            return trials[-1]
    return trials[0]
