"""Decode clips with Whisper (Radford et al., 2022), through the transformers library."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from espst.annotations.segments import Segment
from espst.audio.preprocess import Waveform
from espst.audio.recordings import Recording
from espst.audio.segmentation import DurationPrior
from espst.base.errors import InputError, first_few
from espst.decoding.options import InferenceOptions
from espst.devices.selection import choose_device
from espst.pretrained.encoder import RATE
from espst.pretrained.hub import EXTRACTOR, GENERATION, TOKENISER
from espst.pretrained.loading import (
    import_transformers,
    known_config,
    load,
    load_weights,
    loading_errors,
    read_settings,
)
from espst.text.languages import base_language
from espst.text.normalise import normalise
from espst.text.spelling import Spelling
from espst.translate.clips import Segmenter

_BATCH = 4
_TOKENS_A_SECOND, _MOST_TOKENS = 20, 440  # the rate ends repetition loops; dense scripts need 20
# The paper's test for silence: a high no-speech probability and a low mean log-probability.
_NO_SPEECH, _POOR = 0.6, -1.0


class WhisperEngine:
    target_language = "en"

    def __init__(self, name: str, run: InferenceOptions) -> None:
        if run.quantize != "none":
            raise InputError("--quantize is not for Whisper; remove it")
        # Whisper pads each clip to 30 s, so a long one costs hardly more, and gives more context.
        self.segmenter = Segmenter(DurationPrior(8.0, 0.6), run.vad or "silero", longest=30.0)
        transformers, self._run, self._device = import_transformers(), run, choose_device(run)
        with loading_errors(name):
            config = known_config(read_settings(name, ("whisper",)))
        self._processor = load(transformers.WhisperProcessor, name, EXTRACTOR, TOKENISER)
        model = load_weights(transformers.WhisperForConditionalGeneration, name, config, GENERATION)
        self._model = model.to(self._device, torch.float32).eval()
        self._config = model.generation_config
        self._languages = [tag.strip("<|>") for tag in getattr(self._config, "lang_to_id", {})]

    def spelling(self, texts: Sequence[str]) -> Spelling:
        return Spelling("lc.rm")

    def prepare(self, task: str, name: object) -> None:
        source, target = self._run.src_lang, self._run.tgt_lang
        known = self._languages or ["en"]
        if source and source not in known:  # Whisper has `yue` apart from `zh`, and `jw` for `jv`
            source = {base_language(code): code for code in known[::-1]}.get(
                base_language(source), source
            )
        self._source = source
        if task == "translate" and not self._languages:
            raise InputError(f"{name}: knows only English, and cannot translate; use transcribe")
        if task == "translate" and target and base_language(target) != "en":
            raise InputError(f"--tgt-lang: {name} translates only into English; remove the flag")
        if source and source not in known:
            raise InputError(
                f"--src-lang: {name} does not know {source}; give one of {first_few(known, 100)}"
            )

    def __call__(self, clips: Sequence[Recording], task: str) -> Iterator[tuple[int, Segment]]:
        order = sorted(range(len(clips)), key=lambda index: clips[index].seconds)
        for start in range(0, len(order), _BATCH):
            chosen = order[start : start + _BATCH]
            yield from zip(chosen, self._decode([clips[i] for i in chosen], task), strict=True)

    @torch.inference_mode()
    def _decode(self, clips: Sequence[Recording], task: str) -> list[Segment]:
        samples = [Waveform.samples_of(clip) for clip in clips]
        mel = self._processor.feature_extractor(samples, sampling_rate=RATE, return_tensors="pt")
        encoded = self._model.get_encoder()(mel.input_features.to(self._device))
        states = encoded.last_hidden_state  # generating repeats them for each beam, in place
        asked: dict[str, Any] = {"task": task, "language": self._source}
        limits = [min(round(_TOKENS_A_SECOND * (c.seconds + 1)), _MOST_TOKENS) for c in clips]
        sequences = self._model.generate(
            encoder_outputs=encoded,
            num_beams=self._run.beam_size or 1,
            max_new_tokens=max(limits),
            force_unique_generate_call=True,
            **(asked if self._languages else {}),
        )
        return list(map(self._segment, clips, states, sequences, limits))

    def _segment(self, clip: Recording, states: Tensor, sequence: Tensor, limit: int) -> Segment:
        """Rescore a sequence, since `generate` would keep every step's full logits to score it."""
        tokens, end = sequence.tolist(), self._processor.tokenizer.eos_token_id
        prompt = tokens.index(self._config.no_timestamps_token_id) + 1
        stop = min([*tokens, end].index(end) + 1, len(tokens), prompt + limit)
        inputs, outputs = sequence[None, : stop - 1], sequence[prompt:stop, None]
        logits = self._model(encoder_outputs=(states[None],), decoder_input_ids=inputs).logits[0]
        log_probs = logits.log_softmax(dim=1)
        mean = float(log_probs[prompt - 1 :].gather(1, outputs).mean())
        no_speech = float(log_probs[0, self._config.no_timestamps_token_id - 1].exp())
        text = self._processor.tokenizer.decode(tokens[prompt:stop], skip_special_tokens=True)
        silent = no_speech > _NO_SPEECH and mean < _POOR
        text = "" if silent else normalise(text)
        return Segment(0, clip.seconds, text, math.exp(mean), truncated=tokens[stop - 1] != end)
