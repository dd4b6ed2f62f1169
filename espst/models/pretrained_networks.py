"""Networks whose parts come from a whole pretrained model: Whisper, a CTC model or a translator."""

from torch import nn

from espst.base.errors import InputError
from espst.models.networks import AnyDecoder, Network
from espst.models.transformer_networks import TransformerNetwork, require_samples
from espst.nets.ctc import Ctc
from espst.nets.encoder_output import AnyEncoder
from espst.pretrained import ctc_model, whisper
from espst.pretrained.options import CTC, TEXT, WHISPER
from espst.pretrained.translator import PretrainedTranslator, PromptedTranslator


class _PretrainedNetwork(TransformerNetwork):
    """`family` builds whatever parts the pretrained model lacks."""

    def __init__(self, family: Network) -> None:
        Network.__init__(self, family.options, family.task)
        self._family, self._chosen = family, family.options.pretrained

    def unused_options(self) -> list[str]:
        return []

    def initialise(self, model: nn.Module) -> None:
        pass


class WhisperNetwork(_PretrainedNetwork):
    frame_seconds = whisper.FRAME_SECONDS
    longest_seconds = 30.0

    def add_speech_encoder(self, model: nn.Module, features: int) -> AnyEncoder:
        require_samples(features, "Whisper")
        settings, dropout = self._chosen.pretrained_model_settings, self.options.dropout_rate
        self._whisper = whisper.Whisper(settings, self._chosen.tuning, dropout)
        self.most_tokens = self._whisper.config.max_target_positions - 4  # less its prompt
        model.add_module("whisper", self._whisper)
        return self._whisper

    def add_decoder(self, model: nn.Module, tokens: int, suffix: str = "") -> AnyDecoder:
        if tokens != len(self._whisper.settings["rows"]):
            raise InputError("Whisper has one dictionary for both texts; remove src-dict")
        translates = self.task == "st" and not suffix
        return whisper.PromptedWhisper(self._whisper, "translate" if translates else "transcribe")


class CtcNetwork(_PretrainedNetwork):
    frame_seconds = ctc_model.FRAME_SECONDS

    def add_speech_encoder(self, model: nn.Module, features: int) -> AnyEncoder:
        require_samples(features, "a pretrained CTC model")
        self._encoder = ctc_model.CtcEncoder(self._chosen.pretrained_model_settings)
        self._encoder.tune(self._chosen.tuning)
        model.add_module("pretrained", self._encoder)
        return self._encoder

    def ctc(self, tokens: int) -> Ctc:
        layer = Ctc(self._encoder.config.hidden_size, tokens, self.options.dropout_rate)
        self._encoder.start(layer)
        return layer


class TranslatorNetwork(_PretrainedNetwork):
    """In ST, the family's recogniser writes the text that the translator reads."""

    def __init__(self, family: Network) -> None:
        super().__init__(family)
        settings = self._chosen.pretrained_model_settings
        self._translator = PretrainedTranslator(settings, self._chosen.tuning)
        self.most_tokens = self._translator.most_tokens

    def add_speech_encoder(self, model: nn.Module, features: int) -> AnyEncoder:
        return self._family.add_speech_encoder(model, features)

    def add_text_encoder(
        self, model: nn.Module, tokens: int, suffix: str = ""
    ) -> tuple[AnyEncoder, nn.Embedding]:
        return self._translator, self._translator.model.encoder.embed_tokens.table

    def add_upper_encoder(self, model: nn.Module, layers: int, tokens: int | None) -> AnyEncoder:
        return self._translator

    def add_decoder(self, model: nn.Module, tokens: int, suffix: str = "") -> AnyDecoder:
        if suffix:
            return self._family.add_decoder(model, tokens, suffix)
        model.add_module("pretrained", self._translator)
        return PromptedTranslator(self._translator)

    def initialise(self, model: nn.Module) -> None:
        self._family.initialise(model)


_BY_KIND = {WHISPER: WhisperNetwork, CTC: CtcNetwork, TEXT: TranslatorNetwork}


def with_pretrained_model(family: Network) -> Network:
    kind = family.options.pretrained.pretrained_kind
    if kind and kind not in _BY_KIND:
        raise InputError("pretrained_kind is damaged; give the file that training wrote")
    return _BY_KIND[kind](family) if kind else family
