"""The encoder-decoder base class of the ST, ASR and MT models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from espst.base.arguments import typed
from espst.base.errors import InputError
from espst.data.batch import Batch, Padded
from espst.models.families import FAMILIES
from espst.models.network_options import NetworkOptions
from espst.models.networks import AnyDecoder
from espst.models.pretrained_networks import with_pretrained_model
from espst.nets.conformer import MacaronLayer
from espst.nets.ctc import Ctc
from espst.nets.encoder import Encoder, OwnLayer
from espst.nets.encoder_output import AnyEncoder, EncoderOutput
from espst.nets.losses import TeacherForcing, count_correct
from espst.nets.transformer import DecoderLayer, EncoderLayer
from espst.pretrained.options import WHISPER
from espst.pretrained.whisper_encoder import WINDOW

Counts = Mapping[str, float]
Statistics = dict[str, Tensor]

_FRAMES_AT_ONCE = 3000


@dataclass(frozen=True, kw_only=True)
class Parts:
    """A model's parts by their role, whatever names its family gives them. Absent ones are None.

    Attributes:
        decoder: predicts the first output of data.json, and `asr_decoder` the transcript. In ASR
            they are the same module, as are `target_ctc` and `ctc`.
    """

    encoder: AnyEncoder
    decoder: AnyDecoder | None
    asr_decoder: AnyDecoder | None = None
    ctc: Ctc | None = None
    target_ctc: Ctc | None = None
    text_encoder: AnyEncoder | None = None


class Seq2Seq(nn.Module, ABC):
    """An encoder-decoder with a target vocabulary of size `tokens`, whose last id is <eos>.

    Attributes:
        family: a name in FAMILIES. A user's subclass may set it.
        args: the settings in `--model-args`. A subclass may declare them here, with defaults.
        width: that of the encoder's output.
        multilingual: a target's first token names its language, and is not predicted.
    """

    task: ClassVar[str]
    options_class: ClassVar[type[Any]]
    family = "transformer"
    multilingual = False
    args: Mapping[str, Any] = MappingProxyType({})
    parts: Parts

    def __init__(self, tokens: int, options: NetworkOptions, family: str | None) -> None:
        super().__init__()
        self.family = family or self.family
        self.network = with_pretrained_model(FAMILIES[self.family](options, self.task))
        self.args = _arguments(options.model_args, type(self).args)
        self.width = self.network.width
        self.end = self.transcript_end = tokens - 1

    def replace_encoder_layer(self, index: int, block: nn.Module) -> None:
        """Put a block in a layer's place. `OwnLayer` says how it is called."""
        self._encoder_layers(index, 0)[index] = OwnLayer(block)

    def insert_encoder_layer(self, index: int, block: nn.Module) -> None:
        self._encoder_layers(index, 1).insert(index, OwnLayer(block))

    def _encoder_layers(self, index: int, spare: int) -> nn.ModuleList:
        if not isinstance(encoder := self.parts.encoder, Encoder):
            raise InputError(
                f"an RNN's layers are fixed; give {type(self).__name__} another family"
            )
        if not -(count := len(encoder.encoders)) <= index < count + spare:
            raise InputError(f"the encoder has {count} layers, so no layer {index}; raise elayers")
        return encoder.encoders

    def encode(self, batch: Batch) -> EncoderOutput:
        return self.parts.encoder(*batch.speech)

    def encode_in_parts(self, batch: Batch) -> EncoderOutput:
        """Encode a few utterances at a time on a CPU, so that activations fit in its cache."""
        size = max(_FRAMES_AT_ONCE // max(batch.speech.values.shape[1], self.padded_frames), 1)
        if size >= len(batch.ids) or not batch.speech.values.is_cpu:
            return self.encode(batch)
        starts = range(0, len(batch.ids), size)
        return EncoderOutput.joined([self.encode(batch.part(slice(s, s + size))) for s in starts])

    @property
    def padded_frames(self) -> int:
        """The length to which its encoder pads a shorter input, if it does."""
        own = self.network.options.pretrained
        return WINDOW * (own.pretrained_kind == WHISPER and own.whisper_padding)

    def repeated_layers(self) -> list[nn.Module]:
        kinds = EncoderLayer, MacaronLayer, DecoderLayer, OwnLayer
        return [module for module in self.modules() if isinstance(module, kinds)]

    def start_tokens(self, batch: Batch) -> Tensor | None:
        """Return the tokens (batch,) that the decoder starts from; None is the end symbol."""
        return None

    def target(self, batch: Batch) -> Padded:
        """Return the target tokens, without the language tag of a multilingual model."""
        tokens, lengths = batch.target
        untagged = Padded(tokens[:, 1:], (lengths - 1).clamp(min=0))
        return untagged if self.multilingual else batch.target

    def teacher_forcing(self, batch: Batch) -> TeacherForcing:
        return TeacherForcing.of(*self.target(batch), self.end, self.start_tokens(batch))

    def loss_counts(self, batch: Batch) -> Counts:
        """Count the utterances and tokens that normalise the losses. Tokens include <eos>."""
        return {"utterances": len(batch.ids), "tokens": int((self.target(batch).lengths + 1).sum())}

    @abstractmethod
    def forward(self, batch: Batch, totals: Counts | None = None) -> tuple[Tensor, Statistics]:
        """Return the loss and statistics, as means over the batch or else over `totals`."""

    @abstractmethod
    def reported(self, transcribed: bool) -> list[str]:
        """List the statistics that are reported for a data set with or without transcripts."""

    def warnings(self) -> list[str]:
        """Return warnings about options that have no effect, or an unexpected one."""
        unused = self.network.unused_options()
        return [f"the {self.family} has no use for {', '.join(unused)}"] if unused else []

    def attention_loss(
        self,
        decoder: AnyDecoder,
        encoded: EncoderOutput,
        expected: TeacherForcing,
        counts: tuple[float, float],
    ) -> tuple[Tensor, Tensor]:
        """Return a decoder's loss and accuracy, as means over `counts` of utterances and tokens."""
        logits = decoder(expected.inputs, encoded)
        accuracy = count_correct(logits, expected) / counts[1]
        return self.network.loss(logits, expected, *counts), accuracy

    def recognition_losses(
        self, encoded: EncoderOutput, text: Padded, counts: tuple[float, float], ctc_weight: float
    ) -> tuple[Tensor, Statistics]:
        """Return the ASR loss, and those of `loss_ctc`, `loss_att` and `acc` that apply."""
        statistics, parts, terms = {}, self.parts, []
        inner = self.network.options.transformer.intermediate_ctc_weight
        inner *= bool(encoded.intermediate)
        if (ctc := parts.ctc) is not None:
            last, *earlier = (
                ctc.loss(states, encoded.lengths, *text) / counts[0]
                for states in (encoded.states, *(encoded.intermediate if inner else ()))
            )
            statistics["loss_ctc"] = last
            terms.append((ctc_weight - inner * (ctc_weight == 1)) * last)
            terms += [inner / len(earlier) * loss for loss in earlier]
        if parts.asr_decoder is not None:
            expected = TeacherForcing.of(*text, self.transcript_end)
            loss, acc = self.attention_loss(parts.asr_decoder, encoded, expected, counts)
            statistics |= {"loss_att": loss, "acc": acc}
            terms.append((1 - ctc_weight - inner) * loss)
        return sum(terms, torch.zeros(())), statistics


def _arguments(items: Sequence[str], declared: Mapping[str, Any]) -> dict[str, Any]:
    """A declared setting takes its default's type. A class that declares none takes any."""
    kinds = {name: type(default) for name, default in declared.items()}
    try:
        return {**declared, **typed(items, kinds, None if declared else str)}
    except ValueError as error:
        raise InputError(f"model-args: {error}") from None
