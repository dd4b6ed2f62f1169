"""A synthesiser with its vocoder: from text to sound."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from espst.audio.recordings import Recording
from espst.base.errors import InputError, first_few
from espst.data.batch import Padded
from espst.tts.fastspeech import FastSpeech
from espst.tts.loading import load_tts_model
from espst.tts.model import Synthesiser
from espst.tts.options import SynthesisOptions
from espst.tts.text import TextFrontEnd, TokenisedText
from espst.tts.vocoder import Vocoder

CAPPED = "the cap on the length cut the speech short"
_PAUSE = 0.25  # seconds between the pieces of a long text


class Speech(NamedTuple):
    """Synthesised audio. `capped` says that some piece was cut short by the length cap."""

    recording: Recording
    capped: bool


@dataclass(frozen=True)
class Voice:
    """`language` is that in which numbers are spelt out, if it is known."""

    model: Synthesiser
    vocoder: Vocoder | None
    language: str | None

    @classmethod
    def load(cls, path: Path, vocoder_path: Path | None, language: str | None = None) -> "Voice":
        model = load_tts_model(path)
        if not isinstance(model, Synthesiser):
            raise InputError(f"{path}: is a vocoder; give it as --vocoder, beside a synthesiser")
        if not model.can_speak:
            raise InputError(
                f"{path}: only its converter has been trained; give it as --model-init, "
                "with --train-part seq2seq"
            )
        if vocoder_path is None:
            return cls(model, None, language)
        if not isinstance(vocoder := load_tts_model(vocoder_path), Vocoder):
            raise InputError(f"{vocoder_path}: is no vocoder; train one with that --model-module")
        if vocoder.corpus.spectrogram != model.corpus.spectrogram:
            raise InputError(
                f"{vocoder_path}: was trained on other spectra than {path}; train both on the same"
            )
        return cls(model, vocoder, language)

    def to(self, device: torch.device) -> "Voice":
        vocoder = self.vocoder and self.vocoder.to(device)
        return Voice(self.model.to(device), vocoder, self.language)

    @cached_property
    def front_end(self) -> TextFrontEnd:
        return TextFrontEnd(self.model.dictionary)

    def tokenise(self, text: str) -> TokenisedText:
        return self.front_end.tokenise(text, self.model.corpus.most_tokens, self.language)

    def speaker(self, name: str | None) -> int:
        """Return a speaker's id, by default the first's."""
        known = self.model.corpus.speakers
        if name is not None and name not in known:
            mend = f"give one of {first_few(known, 30)}" if known else "it has one voice, unnamed"
            raise InputError(f"the synthesiser has no speaker {name!r}; {mend}")
        return 0 if name is None else known.index(name)

    def check(self, options: SynthesisOptions) -> None:
        if options.speed != 1 and not isinstance(self.model, FastSpeech):
            kind = self.model.options.model_module
            raise InputError(f"--speed is for fastspeech, and this is a {kind}; remove it")

    def synthesise(
        self, tokenised: TokenisedText, speaker: int, options: SynthesisOptions
    ) -> Speech:
        rate = self.model.corpus.spectrogram.fs
        pieces = [self._piece(tokens, speaker, options) for tokens in tokenised.pieces]
        pause = np.zeros(round(_PAUSE * rate), np.float32)
        parts = [part for piece in pieces for part in (pause, piece.recording.samples)]
        samples = np.concatenate(parts[1:] or [pause])
        return Speech(Recording(samples, rate), any(piece.capped for piece in pieces))

    @torch.inference_mode()
    def _piece(self, tokens: list[int], speaker: int, options: SynthesisOptions) -> Speech:
        model, device = self.model, next(self.model.parameters()).device
        text = Padded(torch.tensor([tokens]).to(device), torch.tensor([len(tokens)]))
        spoken = model.synthesise(
            model.text_input(text, torch.tensor([speaker]).to(device)), options
        )
        linear = self.vocoder.convert(spoken.mel) if self.vocoder else spoken.linear
        return Speech(model.spectra.griffin_lim(linear, options), spoken.capped)
