"""Decode clips of sound, or typed text, with any model. A task is translate or transcribe."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from espst.annotations.segments import Segment
from espst.audio.recordings import Recording
from espst.base.errors import InputError
from espst.corpus.entries import UNNAMED
from espst.data.batch import PREFIX, SPOKEN_LANGUAGE, WORD_STARTS, Batch, Padded
from espst.data.batching import decoding_groups
from espst.data.utterances import Utterance, Utterances
from espst.decoding.batch import Decoded, decode_batch
from espst.decoding.options import InferenceOptions
from espst.decoding.pieces import LONGEST_WHOLE
from espst.decoding.searcher import Searcher
from espst.decoding.system import (
    language_token,
    make_searcher,
    move_to_device,
    takes_language,
)
from espst.devices.precision import Precision
from espst.devices.selection import choose_device
from espst.devices.threads import thread_map, workers_on
from espst.kaldi.matrices import Matrix
from espst.models.st import StModel
from espst.packs.experiment import Experiment
from espst.packs.features import FeaturePipeline, duration_prior
from espst.packs.ready import ReadyModel
from espst.search.options import LengthRatios, SearchOptions
from espst.text.languages import base_language
from espst.text.spelling import Spelling
from espst.text.tokenisers import piece_tokeniser
from espst.translate import chunks
from espst.translate.clips import Clip, Segmentation, Segmenter
from espst.translate.detokeniser import Detokeniser
from espst.translate.memory import TranslationMemory
from espst.translate.segment_builder import SegmentBuilder
from espst.translate.source_tokeniser import SourceTokeniser
from espst.translate.spoken_language import named_language, with_language

# The cap on a second search: over twice the characters of fast speech, so only a loop reaches it.
_SPARE_TOKENS, _TOKENS_A_SECOND = 100, 40
_CTC_BEAM = 4
_FRAMES_A_TOKEN = 8  # to size batches of text like those of speech

T = TypeVar("T")
R = TypeVar("R")


class Engine:
    memory: TranslationMemory | None = None

    def __init__(self, experiment: Experiment, run: InferenceOptions) -> None:
        manifest, decoding = experiment.manifest, experiment.decoding()
        self._options = options = experiment.system_options(run)
        self._precision = Precision(choose_device(options))
        self._trained = trained = experiment.load(run.model_module)
        self._model, config = trained.model, trained.config
        self._searcher = make_searcher(trained, options)
        move_to_device(self._searcher, self._precision, options)
        self._features = FeaturePipeline.of(experiment, self._precision.device)
        prior = duration_prior(experiment, self._features)
        longest = LONGEST_WHOLE * (options.piece_seconds or math.inf)
        longest = min(longest, self._model.network.longest_seconds)
        self.segmenter = Segmenter(prior, run.vad or manifest.vad or "silero", longest)
        self.source_tokeniser = _source_tokeniser(experiment)
        self._asked = run.tgt_lang or str(decoding.get("tgt_lang", "false"))
        transcripts = Detokeniser(
            config.source or config.dictionary, manifest.src_lang, manifest.is_tokenised
        )
        translations = Detokeniser(config.dictionary, manifest.tgt_lang, manifest.is_tokenised)
        self.builder = SegmentBuilder(self._searcher, options, transcripts, translations)
        self._language = config.dictionary.end
        self._own_language, self._limitation = manifest.tgt_lang, experiment.why_no_translation
        self.is_untrained_whisper = isinstance(experiment, ReadyModel) and not self.aligns

    @property
    def target_language(self) -> str | None:
        return self.builder.translations.language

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

    @property
    def tasks(self) -> list[str]:
        parts = self._model.parts
        transcribes = parts.ctc is not None or parts.asr_decoder is not None
        return ["transcribe"] * transcribes + ["translate"] * (self._model.task != "asr")

    def prepare(self, task: str, name: object) -> None:
        """Call it once for a task. Any number of threads may then decode."""
        if task not in ("translate", "transcribe"):
            raise InputError(f"the task {task!r} is neither translate nor transcribe")
        if task == "translate" and task not in self.tasks:
            raise InputError(f"{name}: {self._limitation}, and cannot translate; use transcribe")
        if task not in self.tasks:
            raise InputError(f"{name}: was not trained on transcripts; use translate")
        if task == "translate":
            self._choose_language(name)

    def _choose_language(self, name: object) -> None:
        code = self._asked.removeprefix("<2").removesuffix(">")
        own, takes_one = self._own_language, takes_language(self._model)
        if code.lower() == "false" or (not takes_one and _is_language(own, code)):
            self._language = language_token(self._trained, None, name)
            return
        if own and not takes_one:
            raise InputError(f"--tgt-lang: {name} translates only into {own}; remove the flag")
        known = self._asked in self.builder.translations.dictionary.ids and self._asked.startswith(
            "<"
        )
        self._language = language_token(self._trained, self._asked if known else f"<2{code}>", name)
        translations = replace(self.builder.translations, language=code)
        self.builder = replace(self.builder, translations=translations)

    def clips_of(
        self, segmentation: Segmentation, task: str, language: str | None = None
    ) -> Iterator[Clip]:
        """Yield a recording's clips. Whisper takes one `language` for all, or else decides it."""
        clips = segmentation.clips()
        if token := language and named_language(self._model, language):
            clips = (clip._replace(language=token) for clip in clips)
        else:
            clips = with_language(self._model, self._precision, self._features, clips)
        # A translation's words are not in the order of the speech, so it could not be divided.
        return chunks.merged(clips) if self.is_untrained_whisper and task == "transcribe" else clips

    def continuation(self, clip: Recording, task: str, prefix: Sequence[int]) -> list[int]:
        """Return the tokens of the clip's best text that starts with these whole words."""
        searchers = self._searchers(task) or [self._ctc_searcher()]
        starts = self.builder.detokeniser(task).word_starts
        extras = {PREFIX: Padded.of([prefix], np.int64), WORD_STARTS: Padded.of([starts], np.bool_)}
        features = self._features_of({0: clip})

        def search(_: Iterable[int], searchers: Sequence[Searcher]) -> dict[int, Decoded]:
            return self._search(features, searchers, task, extras if prefix else {})

        found = _to_the_end(search, searchers, dict.fromkeys(features, clip)).get(0)
        if not found or self.builder.is_silent(found, task):
            return [*prefix]
        best = self.builder.best(found.nbests[0], task).tokens
        best = [token for token in best if token != searchers[0].end]
        return best if best[: len(prefix)] == [*prefix] else [*prefix]

    def __call__(self, clips: Sequence[Clip], task: str) -> Iterator[tuple[int, list[Segment]]]:
        """Yield each clip's index and its segment, or those of its parts, in any order."""
        frames = self._frames([clip.recording for clip in clips])
        return self._in_batches(clips, frames, lambda own: self._segments(own, task))

    def _frames(self, clips: Sequence[Recording]) -> list[int]:
        least = self._model.padded_frames // 3  # since most of Whisper's padding is merged
        return [max(round(100 * clip.seconds), least) for clip in clips]

    def posteriors(self, clips: Sequence[Recording]) -> Iterator[tuple[int, Matrix]]:
        """Yield each clip's index and its transcript's CTC log-posteriors (frames, vocabulary)."""

        def compute(own: dict[int, Recording]) -> dict[int, Matrix]:
            found = self._search(self._features_of(own), [], "transcribe").items()
            return {i: x.cpu().numpy() for i, own in found if (x := own.ctc_log_probs) is not None}

        return self._in_batches(clips, self._frames(clips), compute)

    def translate_text(self, sentences: Sequence[str]) -> list[Segment]:
        tokens = list(map(self.source_tokeniser, sentences))
        sizes = [_FRAMES_A_TOKEN * len(own) + 1 for own in tokens]
        found = dict(self._in_batches(tokens, sizes, self._translate_tokens))
        return [found.get(index, Segment(0, 0, "", 0)) for index in range(len(sentences))]

    def _translate_tokens(self, sentences: dict[int, list[int]]) -> dict[int, Segment]:
        if not (filled := {str(index): own for index, own in sentences.items() if own}):
            return {}
        text = Padded.of(list(filled.values()), np.int64)
        batch = Batch([*filled], text, text, text).as_text([*filled.values()])
        batch = batch.asking_for(self._language)
        decoded = decode_batch(self._model, batch, self._precision, [self._searcher])
        best = {
            int(key): self.builder.best(own.nbests[0], "translate") for key, own in decoded.items()
        }
        return {index: self.builder.translations.segment(own, 0) for index, own in best.items()}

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

        sharing = device.type != "cpu", workers_on(device)
        groups = decoding_groups(utterances, 0, beam, *sharing) if items else []
        for _, results in thread_map(batch, groups, device):
            yield from results.items()

    def _features_of(self, clips: dict[int, Recording]) -> dict[int, Matrix]:
        """Leave out a clip that is too short for the encoder."""
        least = max(model.parts.encoder.min_frames for model in self._searcher.models)
        features = zip(clips, self._features([*clips.values()]), strict=True)
        return {index: own for index, own in features if len(own) >= least}

    def _segments(self, clips: dict[int, Clip], task: str) -> dict[int, list[Segment]]:
        found = self._decode(clips, task)
        return {index: self._built(own, found.get(index), task) for index, own in clips.items()}

    def _built(self, clip: Clip, decoded: Decoded | None, task: str) -> list[Segment]:
        """If a chunk's text does not fit its parts, each is decoded by itself."""
        if not clip.parts:
            seconds = clip.recording.seconds
            empty = Segment(0, seconds, "", 0)
            return [self.builder.segment(decoded, seconds, task) if decoded else empty]
        starts = self.builder.detokeniser(task).word_starts
        shares = decoded and chunks.divided(decoded, clip, starts)
        found = (
            dict(enumerate(shares)) if shares else self._decode(dict(enumerate(clip.parts)), task)
        )
        return [self._built(own, found.get(n), task)[0] for n, own in enumerate(clip.parts)]

    def _decode(self, clips: dict[int, Clip], task: str) -> dict[int, Decoded]:
        sounds = {index: clip.recording for index, clip in clips.items()}
        features, is_named = self._features_of(sounds), any(own.language for own in clips.values())

        def search(indices: Iterable[int], searchers: Sequence[Searcher]) -> dict[int, Decoded]:
            own = {index: features[index] for index in indices}
            languages = [[clips[index].language or self._model.end] for index in own]
            extras = {SPOKEN_LANGUAGE: Padded.of(languages, np.int64)} if is_named and own else {}
            return self._search(own, searchers, task, extras)

        return _to_the_end(search, self._searchers(task), {i: sounds[i] for i in features})

    def _search(
        self,
        features: dict[int, Matrix],
        searchers: Sequence[Searcher],
        task: str,
        extras: Mapping[str, Padded] = {},
    ) -> dict[int, Decoded]:
        if not features:
            return {}
        speech = Padded.of(list(features.values()), np.float32)
        no_text = Padded.of([[]] * len(features), np.int64)
        batch = Batch(list(map(str, features)), speech, no_text, no_text, extras)
        batch = batch.asking_for(self._language)
        parts = self._model.parts
        ctc = parts.ctc or (parts.target_ctc if task == "translate" else None)
        decoded = decode_batch(self._model, batch, self._precision, searchers, ctc, align=True)
        return {int(key): own for key, own in decoded.items()}

    def _searchers(self, task: str) -> list[Searcher]:
        """Return the task's searcher, or none if greedy CTC decoding gives the transcript."""
        model, own = self._model, self._searcher
        if task == "translate" or (model.task == "asr" and not own.takes_best_path):
            return [own]
        if model.parts.ctc:
            return [own.transcriber] if own.transcriber else []
        search = SearchOptions(beam_size=self._options.search.beam_size)
        return [Searcher(model, search, model.parts.asr_decoder, transcribes=True)]

    def _ctc_searcher(self) -> Searcher:
        """The best path cannot be given a prefix."""
        search = SearchOptions(beam_size=_CTC_BEAM)
        return Searcher(self._model, search, None, ctc_weight=1.0, transcribes=True)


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


def _to_the_end(
    search: Callable[[Iterable[int], Sequence[Searcher]], dict[int, Decoded]],
    searchers: Sequence[Searcher],
    clips: Mapping[int, Recording],
) -> dict[int, Decoded]:
    """Search the clips, and once more with more room those whose text reached its limit."""
    found = search(clips, searchers)
    for index, decoded in found.items():
        if _is_truncated(decoded):
            reached, seconds = len(decoded.nbests[0][0].tokens), clips[index].seconds
            again = search([index], [_going_on(searchers[0], reached, seconds)])[index]
            found[index] = again if again.nbests[0] and not _is_truncated(again) else decoded
    return found


def _is_truncated(decoded: Decoded) -> bool:
    return any(nbest[0].truncated for nbest in decoded.nbests if nbest)


def _going_on(searcher: Searcher, reached: int, seconds: float) -> Searcher:
    """Return a searcher for a clip whose text was cut at `reached` tokens, <eos> included."""
    most = reached + _SPARE_TOKENS + round(_TOKENS_A_SECOND * seconds)
    lengths = LengthRatios(maxlenratio=-most, minlenratio=1 - reached)
    return replace(searcher, options=replace(searcher.options, lengths=lengths))


def _is_language(own: str | None, code: str) -> bool:
    """A model whose language has no name may be called any."""
    return own == UNNAMED or (own is not None and base_language(own) == base_language(code))
