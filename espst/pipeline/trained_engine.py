"""Hear clips with a model that espst or ESPnet1 trained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from espst.audio.recordings import Recording
from espst.audio.segmentation import Lengths
from espst.base.device import choose_device
from espst.base.errors import InputError
from espst.base.options import build
from espst.data.batch import Batch, Padded
from espst.data.batching import decoding_groups
from espst.data.data_json import DataJson
from espst.data.utterances import Utterance, Utterances
from espst.inference.decoder_setup import language_token, make_searcher, place, takes_language
from espst.inference.options import SystemOptions
from espst.inference.ranking import Ranking
from espst.inference.side_by_side import side_by_side
from espst.kaldi.matrices import Matrix
from espst.models.searching import Searcher
from espst.models.trained import load_trained
from espst.nets.ctc import Ctc
from espst.nets.encoded import Encoded
from espst.pipeline.experiment import Experiment
from espst.pipeline.features import Features
from espst.pipeline.options import RunOptions
from espst.pipeline.segments import Segment
from espst.pipeline.spelling import Spelling
from espst.search.endings import Hypothesis
from espst.search.options import SearchOptions
from espst.training.precision import Precision
from espst.training.splitting import within_memory

_ENOUGH_UTTERANCES = 5


class TrainedEngine:
    def __init__(self, experiment: Experiment, run: RunOptions) -> None:
        contents, decoding = experiment.contents, experiment.decoding()
        self._options = options = _system_options(experiment, run)
        self._precision = Precision(choose_device(options.ngpu))
        self._trained = trained = load_trained(contents.model, None, allowed=run.model_module)
        self._model, description = trained.model, trained.description
        self._searcher = make_searcher(trained, options)
        place(self._searcher, self._precision, options)
        self.features = Features.of(experiment)
        self.lengths = _lengths(experiment, self.features)
        self._asked = run.tgt_lang or str(decoding.get("tgt_lang", "false"))
        heard = description.source or description.dictionary
        self._transcripts = Spelling(heard, contents.src_lang, contents.is_tokenised)
        self._translations = Spelling(
            description.dictionary, contents.tgt_lang, contents.is_tokenised
        )
        self._language = description.dictionary.end
        self._own_language = contents.tgt_lang

    def prepare(self, task: str, name: object) -> None:
        parts = self._model.parts
        if task == "translate" and self._model.task == "asr":
            raise InputError(f"{name}: is a recogniser, and cannot translate; use transcribe")
        if task == "transcribe" and parts.ctc is None and parts.recogniser is None:
            raise InputError(f"{name}: was not trained on transcripts; use translate")
        if task == "translate":
            self._choose_language(name)

    def _choose_language(self, name: object) -> None:
        code = self._asked.removeprefix("<2").removesuffix(">")
        if code.lower() == "false" or (
            code == self._own_language and not takes_language(self._model)
        ):
            self._language = language_token(self._trained, None, name)
            return
        known = self._asked in self._translations.dictionary.ids and self._asked.startswith("<")
        self._language = language_token(self._trained, self._asked if known else f"<2{code}>", name)
        self._translations = replace(self._translations, language=code)

    def __call__(self, clips: Sequence[Recording], task: str) -> Iterator[tuple[int, Segment]]:
        device, beam = self._precision.device, self._options.search.beam_size
        sizes = ((str(i), "", "", [round(100 * clip.seconds)]) for i, clip in enumerate(clips))
        utterances = Utterances.of(Utterance(*size) for size in sizes)

        def hear(group: Utterances) -> dict[int, Segment]:
            return self._hear({int(key): clips[int(key)] for key in group.ids()}, task)

        groups = decoding_groups(utterances, 0, beam, device.type == "cuda")
        for _, segments in side_by_side(hear, groups, device):
            yield from segments.items()

    def _hear(self, clips: dict[int, Recording], task: str) -> dict[int, Segment]:
        """A clip that is too short for the encoder gets no text."""
        least = max(model.parts.encoder.min_frames for model in self._searcher.models)
        features = {i: f for i, clip in clips.items() if len(f := self.features(clip)) >= least}
        segments = {index: Segment(0, clip.seconds, "", 0) for index, clip in clips.items()}

        def decode(batch: Batch) -> None:
            seconds = [clips[int(key)].seconds for key in batch.ids]
            with torch.inference_mode():
                found = self._decode(self._precision.place(batch), seconds, task)
            segments.update(zip(map(int, batch.ids), found, strict=True))

        if features:
            asked = Padded.of([[self._language]] * len(features), np.int64)
            speech = Padded.of(list(features.values()), np.float32)
            batch = Batch(list(map(str, features)), speech, asked, asked)
            within_memory(decode, batch, "lower --beam-size")
        return segments

    def _decode(self, batch: Batch, seconds: Sequence[float], task: str) -> list[Segment]:
        model, parts = self._model, self._model.parts
        encoded = model.encode_in_parts(batch)
        heard = _posteriors(parts.ctc, encoded.acoustic)
        if task == "transcribe":
            found = self._recognise(batch, encoded, heard)
            return list(map(self._transcripts.segment, found, seconds, heard))
        found = self._search(batch, encoded)
        if parts.ctc is None:
            written = _posteriors(parts.target_ctc, encoded)
            return list(map(self._translations.segment, found, seconds, written))
        translations = map(self._translations.segment, found, seconds)
        transcripts = map(self._transcripts.segment, map(_best_path, heard), seconds, heard)
        return [
            replace(translation, transcript=transcript.text, words=transcript.words)
            for translation, transcript in zip(translations, transcripts, strict=True)
        ]

    def _recognise(
        self, batch: Batch, encoded: Encoded, heard: Sequence[Matrix | None]
    ) -> list[Hypothesis]:
        model = self._model
        if model.task == "asr" and not self._searcher.takes_best_path:
            return self._search(batch, encoded)
        if model.parts.ctc is not None:
            return list(map(_best_path, heard))
        search = SearchOptions(beam_size=self._options.search.beam_size)
        lists = Searcher(model, search, model.parts.recogniser)(encoded.acoustic)
        return [nbest[0] if nbest else Hypothesis([], 0.0) for nbest in lists]

    def _search(self, batch: Batch, encoded: Encoded) -> list[Hypothesis]:
        """Return the best hypotheses, scored without the length penalty."""
        others = (model.encode_in_parts(batch) for model in self._searcher.others)
        lists = self._searcher(encoded, *others, start=self._model.start_tokens(batch))
        ranking = Ranking(self._trained.description.dictionary, self._options)
        penalty = self._options.search.penalty
        best = (ranking(nbest)[0] if nbest else Hypothesis([], 0.0) for nbest in lists)
        return [replace(h, score=h.score - penalty * (len(h.tokens) - h.truncated)) for h in best]


def _system_options(experiment: Experiment, run: RunOptions) -> SystemOptions:
    """A config in a pack may come from anyone, so it names no file and no class."""
    contents = experiment.contents
    values = experiment.decoding() | ({"beam_size": run.beam_size} if run.beam_size else {})
    values |= {"model": contents.model, "ensemble": contents.ensemble, "rnnlm": contents.rnnlm}
    values |= {"model_module": run.model_module, "ngpu": run.ngpu, "quantize": run.quantize}
    values |= dict.fromkeys(("model_conf", "rnnlm_conf", "dtype", "nbest"))
    return build(SystemOptions, values)


def _lengths(experiment: Experiment, features: Features) -> Lengths:
    """Measure the validation set, unless the lengths are given."""
    contents, json, found = experiment.contents, experiment.named("valid_json"), Lengths()
    if not contents.typical_seconds and json and json.is_file():
        frames = [u.frames for u in DataJson.read(json).utterances if u.shape[1:] and u.frames]
        if len(frames) >= _ENOUGH_UTTERANCES:
            found = Lengths.of(np.array(frames) / features.frames_a_second)
    return Lengths(
        contents.typical_seconds or found.typical, contents.length_spread or found.spread
    )


def _posteriors(ctc: Ctc | None, encoded: Encoded) -> list[Matrix | None]:
    """Return each utterance's log-probabilities (frames, vocabulary), if there is CTC."""
    if ctc is None:
        return [None] * len(encoded.lengths)
    rows = zip(ctc(encoded.states).cpu().numpy(), encoded.lengths.tolist(), strict=True)
    return [row[:length] for row, length in rows]


def _best_path(log_probs: Matrix | None) -> Hypothesis:
    assert log_probs is not None
    best = log_probs.argmax(axis=1)
    tokens = best[(best > 0) & (np.diff(best, prepend=0) != 0)]
    return Hypothesis(tokens.tolist(), float(log_probs.max(axis=1).sum()))
