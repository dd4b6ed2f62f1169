"""The interface of a model family, which builds encoders and decoders under ESPnet1's names."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from espst.base.errors import InputError
from espst.models.network_options import NetworkOptions
from espst.nets.ctc import Ctc
from espst.nets.encoder import Encoder
from espst.nets.encoder_output import AnyEncoder
from espst.nets.losses import TeacherForcing
from espst.nets.rnn_decoder import RnnDecoder
from espst.nets.transformer import Decoder
from espst.pretrained.translator import PromptedTranslator
from espst.pretrained.whisper import PromptedWhisper
from espst.search.hypotheses import MinLengthRule

AnyDecoder = Decoder | RnnDecoder | PromptedWhisper | PromptedTranslator


@dataclass
class Network(ABC):
    """Builds one family's parts. Each `add_` method registers a part in `model` and returns it."""

    options: NetworkOptions
    task: str
    frame_seconds: ClassVar[float] = 0.04  # of the speech encoder's output, as is usual
    longest_seconds: ClassVar[float] = 60.0  # that it decodes at once, as in training
    most_tokens: int | None = None  # that its decoder can write

    @property
    @abstractmethod
    def width(self) -> int:
        """The width of the encoder's output."""

    @property
    @abstractmethod
    def min_length_rule(self) -> MinLengthRule:
        """How ESPnet1's search for this family reads `minlenratio`."""

    @abstractmethod
    def unused_options(self) -> list[str]:
        """Name the flags that are set and that have no effect on this family."""

    @abstractmethod
    def add_speech_encoder(self, model: nn.Module, features: int) -> AnyEncoder: ...

    @abstractmethod
    def add_text_encoder(
        self, model: nn.Module, tokens: int, suffix: str = ""
    ) -> tuple[AnyEncoder, nn.Embedding]: ...

    def add_upper_encoder(self, model: nn.Module, layers: int, tokens: int | None) -> AnyEncoder:
        """Add a second encoder of the same kind, with an embedding of `tokens` if given."""
        raise InputError("an RNN has no upper-layers; give another --model-module")

    def ctc(self, tokens: int) -> Ctc:
        return Ctc(self.width, tokens, self.options.dropout_rate)

    def add_intermediate_ctc(self, encoder: AnyEncoder, ctc: Ctc | None) -> None:
        """Set up intermediate and self-conditioned CTC, as the options ask."""
        chosen = self.options.transformer
        if not (chosen.intermediate_layers and isinstance(encoder, Encoder)):
            return
        if ctc is None:
            advice = "remove it" if self.task == "mt" else "give mtlalpha, and in ST asr-weight"
            raise InputError(f"intermediate-ctc-layer needs CTC on the transcript; {advice}")
        encoder.add_intermediate_ctc(
            chosen.intermediate_layers, ctc if chosen.self_conditioning else None
        )

    @abstractmethod
    def add_decoder(self, model: nn.Module, tokens: int, suffix: str = "") -> AnyDecoder: ...

    @abstractmethod
    def initialise(self, model: nn.Module) -> None: ...

    @abstractmethod
    def loss(
        self, logits: Tensor, expected: TeacherForcing, utterances: float, tokens: float
    ) -> Tensor:
        """Return the decoder's loss, as a mean over these counts."""

    @abstractmethod
    def mean(self, total: Tensor, utterances: float, tokens: float) -> Tensor:
        """Normalise a loss summed over tokens in the same way as `loss`."""

    def per_token(self, loss: Tensor, utterances: float, tokens: float) -> Tensor:
        """Rescale a loss normalised as in `loss` to the mean over tokens."""
        scale = self.mean(torch.tensor(float(tokens)), utterances, tokens)
        return loss / (float(scale) or 1 / utterances)
