"""Decode clips with a model that espst or ESPnet1 trained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from espst.annotations.segments import Segment
from espst.audio.recordings import Recording
from espst.base.errors import InputError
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
from espst.packs.experiment import Experiment
from espst.packs.features import FeaturePipeline, duration_prior
from espst.search.hypotheses import Hypothesis
from espst.search.options import LengthRatios, SearchOptions
from espst.translate.detokeniser import Detokeniser

# The cap on a second search: over twice the characters of fast speech, so only a loop reaches it.
_SPARE_TOKENS, _TOKENS_A_SECOND = 100, 40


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
        self.duration_prior = duration_prior(experiment, self._features)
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
        is_its_only = code == self._own_language and not takes_language(self._model)
        if code.lower() == "false" or is_its_only:
            self._language = language_token(self._trained, None, name)
            return
        known = self._asked in self._translations.dictionary.ids and self._asked.startswith("<")
        self._language = language_token(self._trained, self._asked if known else f"<2{code}>", name)
        self._translations = replace(self._translations, language=code)

    def __call__(self, clips: Sequence[Recording], task: str) -> Iterator[tuple[int, Segment]]:
        device, beam = self._precision.device, self._options.search.beam_size
        sizes = ((str(i), "", "", [round(100 * clip.seconds)]) for i, clip in enumerate(clips))
        utterances = Utterances.of(Utterance(*size) for size in sizes)

        def decode(group: Utterances) -> dict[int, Segment]:
            return self._decode({int(key): clips[int(key)] for key in group.ids()}, task)

        groups = decoding_groups(utterances, 0, beam, device.type != "cpu")
        for _, segments in thread_map(decode, groups, device):
            yield from segments.items()

    def _decode(self, clips: dict[int, Recording], task: str) -> dict[int, Segment]:
        """A clip that is too short for the encoder gets no text."""
        least = max(model.parts.encoder.min_frames for model in self._searcher.models)
        features = {i: f for i, clip in clips.items() if len(f := self._features(clip)) >= least}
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


def _is_truncated(decoded: Decoded) -> bool:
    return any(nbest[0].truncated for nbest in decoded.nbests if nbest)


def _going_on(searcher: Searcher, reached: int, seconds: float) -> Searcher:
    """Return a searcher for a clip whose text was cut at `reached` tokens, <eos> included."""
    most = reached + _SPARE_TOKENS + round(_TOKENS_A_SECOND * seconds)
    lengths = LengthRatios(maxlenratio=-most, minlenratio=1 - reached)
    return replace(searcher, options=replace(searcher.options, lengths=lengths))
