"""Decode clips with a model that espst or ESPnet1 trained."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from espst.annotations.segments import Segment
from espst.audio.recordings import Recording
from espst.base.errors import InputError
from espst.corpus.entries import UNNAMED
from espst.data.batch import Batch, Padded
from espst.data.batching import decoding_groups
from espst.data.utterances import Utterance, Utterances
from espst.decoding.batch import Decoded, decode_batch
from espst.decoding.options import InferenceOptions
from espst.decoding.searcher import Searcher
from espst.decoding.system import (
    MbrReranker,
    language_token,
    make_searcher,
    move_to_device,
    takes_language,
)
from espst.devices.precision import Precision
from espst.devices.selection import choose_device
from espst.devices.threads import thread_map
from espst.kaldi.matrices import Matrix
from espst.models.loading import load_model
from espst.models.st import StModel
from espst.packs.experiment import Experiment
from espst.packs.features import FeaturePipeline, duration_prior
from espst.search.hypotheses import Hypothesis
from espst.search.options import LengthRatios, SearchOptions
from espst.text.spelling import Spelling
from espst.text.tokenisers import piece_tokeniser
from espst.translate.clips import Segmenter
from espst.translate.detokeniser import Detokeniser
from espst.translate.source_tokeniser import SourceTokeniser

# The cap on a second search: over twice the characters of fast speech, so only a loop reaches it.
_SPARE_TOKENS, _TOKENS_A_SECOND = 100, 40
_LONGEST = 60.0  # seconds, as in training
_FRAMES_A_TOKEN = 8  # to size batches of text like those of speech

T = TypeVar("T")
R = TypeVar("R")


class TrainedEngine:
    def __init__(self, experiment: Experiment, run: InferenceOptions) -> None:
        manifest, decoding = experiment.manifest, experiment.decoding()
        self._options = options = experiment.system_options(run)
        self._precision = Precision(choose_device(options))
        self._trained = trained = load_model(manifest.model, None, allowed=run.model_module)
        self._model, config = trained.model, trained.config
        self._searcher = make_searcher(trained, options)
        move_to_device(self._searcher, self._precision, options)
        self._features = FeaturePipeline.of(experiment, self._precision.device)
        prior = duration_prior(experiment, self._features)
        self.segmenter = Segmenter(prior, run.vad or manifest.vad or "silero", _LONGEST)
        self.source_tokeniser = _source_tokeniser(experiment)
        self._asked = run.tgt_lang or str(decoding.get("tgt_lang", "false"))
        source_dictionary = config.source or config.dictionary
        self._transcripts = Detokeniser(source_dictionary, manifest.src_lang, manifest.is_tokenised)
        target = config.dictionary
        self._translations = Detokeniser(target, manifest.tgt_lang, manifest.is_tokenised)
        self._language = config.dictionary.end
        self._own_language = manifest.tgt_lang

    @property
    def target_language(self) -> str | None:
        return self._translations.language

    @property
    def aligns(self) -> bool:
        return self._model.parts.ctc is not None

    @property
    def reads_text(self) -> bool:
        models = self._searcher.models
        return all(isinstance(own, StModel) and own.reads_text for own in models)

    def spelling(self, texts: Sequence[str]) -> Spelling:
        """If its recipe recorded none, go by the letters that the model can write."""
        own = self.source_tokeniser
        is_cased = any(map(str.isupper, own.alphabet)) and any(map(str.islower, own.alphabet))
        letters = "".join(own.alphabet & {*Spelling.of(texts).letters})
        return own.spelling or Spelling("tc.rm" if is_cased else "lc.rm", letters)

    def prepare(self, task: str, name: object) -> None:
        parts = self._model.parts
        if task == "translate" and self._model.task == "asr":
            raise InputError(f"{name}: is a recogniser, and cannot translate; use transcribe")
        if task == "transcribe" and parts.ctc is None and parts.asr_decoder is None:
            raise InputError(f"{name}: was not trained on transcripts; use translate")
        if task == "translate":
            self._choose_language(name)

    def _choose_language(self, name: object) -> None:
        code = self._asked.removeprefix("<2").removesuffix(">")
        is_its_only = self._own_language in (code, UNNAMED) and not takes_language(self._model)
        if code.lower() == "false" or is_its_only:
            self._language = language_token(self._trained, None, name)
            return
        known = self._asked in self._translations.dictionary.ids and self._asked.startswith("<")
        self._language = language_token(self._trained, self._asked if known else f"<2{code}>", name)
        self._translations = replace(self._translations, language=code)

    def __call__(self, clips: Sequence[Recording], task: str) -> Iterator[tuple[int, Segment]]:
        return self._in_batches(clips, _frames(clips), lambda own: self._decode(own, task))

    def posteriors(self, clips: Sequence[Recording]) -> Iterator[tuple[int, Matrix]]:
        """Yield each clip's index and its transcript's CTC log-posteriors (frames, vocabulary)."""

        def compute(own: dict[int, Recording]) -> dict[int, Matrix]:
            found = self._search(self._features_of(own), [], "transcribe").items()
            return {i: x.cpu().numpy() for i, (*_, x) in found if x is not None}

        return self._in_batches(clips, _frames(clips), compute)

    def translate_text(self, sentences: Sequence[str]) -> list[Segment]:
        tokens = list(map(self.source_tokeniser, sentences))
        sizes = [_FRAMES_A_TOKEN * len(own) + 1 for own in tokens]
        found = dict(self._in_batches(tokens, sizes, self._translate_tokens))
        return [found.get(index, Segment(0, 0, "", 0)) for index in range(len(sentences))]

    def _translate_tokens(self, sentences: dict[int, list[int]]) -> dict[int, Segment]:
        if not (filled := {str(index): own for index, own in sentences.items() if own}):
            return {}
        speech = Padded.of([np.zeros((len(own), 0)) for own in filled.values()], np.float32)
        text = Padded.of(list(filled.values()), np.int64)
        batch = Batch([*filled], speech, text, text).asking_for(self._language)
        decoded = decode_batch(self._model, batch, self._precision, [self._searcher])
        best = {int(key): self._best(own.nbests[0], "translate") for key, own in decoded.items()}
        return {index: self._translations.segment(own, 0) for index, own in best.items()}

    def _in_batches(
        self,
        items: Sequence[T],
        frames: Sequence[int],
        work: Callable[[dict[int, T]], dict[int, R]],
    ) -> Iterator[tuple[int, R]]:
        device, beam = self._precision.device, self._options.search.beam_size
        utterances = Utterances.of(Utterance(str(i), "", "", [n]) for i, n in enumerate(frames))

        def batch(group: Utterances) -> dict[int, R]:
            return work({int(key): items[int(key)] for key in group.ids()})

        groups = decoding_groups(utterances, 0, beam, device.type != "cpu") if items else []
        for _, results in thread_map(batch, groups, device):
            yield from results.items()

    def _features_of(self, clips: dict[int, Recording]) -> dict[int, Matrix]:
        """Leave out a clip that is too short for the encoder."""
        least = max(model.parts.encoder.min_frames for model in self._searcher.models)
        return {i: f for i, clip in clips.items() if len(f := self._features(clip)) >= least}

    def _decode(self, clips: dict[int, Recording], task: str) -> dict[int, Segment]:
        features = self._features_of(clips)
        segments = {index: Segment(0, clip.seconds, "", 0) for index, clip in clips.items()}
        searchers = self._searchers(task)
        for index, decoded in self._search(features, searchers, task).items():
            seconds = clips[index].seconds
            if _is_truncated(decoded):
                further = _going_on(searchers[0], len(decoded.nbests[0][0].tokens), seconds)
                again = self._search({index: features[index]}, [further], task)[index]
                decoded = again if again.nbests[0] and not _is_truncated(again) else decoded
            segments[index] = self._segment(decoded, seconds, task)
        return segments

    def _search(
        self, features: dict[int, Matrix], searchers: Sequence[Searcher], task: str
    ) -> dict[int, Decoded]:
        if not features:
            return {}
        speech = Padded.of(list(features.values()), np.float32)
        no_text = Padded.of([[]] * len(features), np.int64)
        batch = Batch(list(map(str, features)), speech, no_text, no_text).asking_for(self._language)
        parts = self._model.parts
        ctc = parts.ctc or (parts.target_ctc if task == "translate" else None)
        decoded = decode_batch(self._model, batch, self._precision, searchers, ctc)
        return {int(key): own for key, own in decoded.items()}

    def _searchers(self, task: str) -> list[Searcher]:
        """Return the task's searcher, or none if greedy CTC decoding gives the transcript."""
        model, own = self._model, self._searcher
        if task == "translate" or (model.task == "asr" and not own.takes_best_path):
            return [own]
        search = SearchOptions(beam_size=self._options.search.beam_size)
        return [] if model.parts.ctc else [Searcher(model, search, model.parts.asr_decoder)]

    def _segment(self, decoded: Decoded, seconds: float, task: str) -> Segment:
        log_probs = None if decoded.ctc_log_probs is None else decoded.ctc_log_probs.cpu().numpy()
        transcript = None
        if log_probs is not None and self._model.parts.ctc:
            transcript = Hypothesis([*decoded.ctc_best_path], float(log_probs.max(axis=1).sum()))
        if task == "transcribe":
            best = self._best(decoded.nbests[0], task) if decoded.nbests else transcript
            assert best is not None
            return self._transcripts.segment(best, seconds, log_probs)
        best = self._best(decoded.nbests[0], task)
        if transcript is None:
            return self._translations.segment(best, seconds, log_probs)
        source = self._transcripts.segment(transcript, seconds, log_probs)
        translation = self._translations.segment(best, seconds)
        return replace(translation, transcript=source.text, words=source.words)

    def _best(self, nbest: list[Hypothesis], task: str) -> Hypothesis:
        """Return the best hypothesis, scored without the length penalty."""
        if not nbest:
            return Hypothesis([], 0.0)
        if task == "transcribe" and self._model.task != "asr":  # the options are for translating
            return nbest[0]
        best = MbrReranker(self._trained.config.dictionary, self._options)(nbest)[0]
        penalty = self._options.search.penalty * (len(best.tokens) - best.truncated)
        return replace(best, score=best.score - penalty)


def _frames(clips: Sequence[Recording]) -> list[int]:
    return [round(100 * clip.seconds) for clip in clips]


def _source_tokeniser(experiment: Experiment) -> SourceTokeniser:
    manifest, config = experiment.manifest, experiment.config
    pieces = manifest.src_bpemodel if config.source else manifest.bpemodel
    spelling = (
        Spelling(manifest.src_case, manifest.src_letters or "") if manifest.src_case else None
    )
    return SourceTokeniser(
        config.source or config.dictionary,
        piece_tokeniser(pieces.read_bytes(), pieces) if pieces else None,
        None if manifest.is_tokenised else spelling,
        (manifest.src_lang or "en") if manifest.is_tokenised else None,
    )


def _is_truncated(decoded: Decoded) -> bool:
    return any(nbest[0].truncated for nbest in decoded.nbests if nbest)


def _going_on(searcher: Searcher, reached: int, seconds: float) -> Searcher:
    """Return a searcher for a clip whose text was cut at `reached` tokens, <eos> included."""
    most = reached + _SPARE_TOKENS + round(_TOKENS_A_SECOND * seconds)
    lengths = LengthRatios(maxlenratio=-most, minlenratio=1 - reached)
    return replace(searcher, options=replace(searcher.options, lengths=lengths))
