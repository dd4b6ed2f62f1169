"""Speech translation, with auxiliary ASR and MT (Inaguma et al., 2020)."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from espst.base.errors import InputError
from espst.data.batch import Batch, Padded
from espst.models.options import StOptions
from espst.models.seq2seq import Counts, Parts, Statistics
from espst.models.translator import Translator
from espst.nets.ctc import best_path, ctc_compress
from espst.nets.embedding import TokenEmbedding
from espst.nets.encoder import Encoder
from espst.nets.encoder_output import AnyEncoder, EncoderOutput
from espst.nets.initialise import initialise_to_unit_scale
from espst.nets.losses import TeacherForcing
from espst.pretrained.translator import PretrainedTranslator


class StModel(Translator):
    """An ST model. Zero-weight branches are not built; `source_tokens` sizes the ASR vocabulary."""

    task = "st"
    options_class = StOptions

    def __init__(
        self,
        features: int,
        tokens: int,
        options: StOptions,
        family: str | None = None,
        source_tokens: int | None = None,
    ) -> None:
        super().__init__(tokens, options.network, family)
        self.options, self.translation = options, options.translation
        self.multilingual = options.multilingual
        self._has_espnet1_faults = self.family == "rnn" and not options.mend_rnn_losses
        if self._has_espnet1_faults and options.mt_weight and source_tokens:
            raise InputError("with src-dict, an RNN's MT loss needs --mend-rnn-losses true")
        source_tokens = source_tokens or tokens
        self.transcript_end = source_tokens - 1
        self.parts = self._add_parts(features, tokens, source_tokens)
        self.network.initialise(self)
        if options.translation.tie_classifier:
            initialise_to_unit_scale(self.own_decoder.table)  # or the logits would start huge
        self.tie_output()

    def _add_parts(self, features: int, tokens: int, source_tokens: int) -> Parts:
        network, options = self.network, self.options
        encoder = network.add_speech_encoder(self, features)
        decoder = network.add_decoder(self, tokens)
        asr_decoder = self.ctc = None
        if options.asr_weight and options.mtlalpha < 1:
            asr_decoder = network.add_decoder(self, source_tokens, "_asr")
        text_encoder = self._add_second_encoder(source_tokens)
        if options.asr_weight and options.mtlalpha:
            self.ctc = network.ctc(source_tokens)
        network.add_intermediate_ctc(encoder, self.ctc)
        return Parts(
            encoder=encoder,
            decoder=decoder,
            asr_decoder=None if self._has_espnet1_faults else asr_decoder,
            ctc=self.ctc,
            target_ctc=self.add_target_ctc(),
            text_encoder=text_encoder,
        )

    def _add_second_encoder(self, tokens: int) -> AnyEncoder | None:
        """Return the text encoder: the upper encoder if there is one, or else a separate one."""
        upper, reads_text = self.options.upper, bool(self.options.mt_weight)
        if upper.upper_layers:
            embeds = reads_text or upper.upper_input == "tokens"
            return self.network.add_upper_encoder(self, upper.upper_layers, embeds * tokens)
        return self.network.add_text_encoder(self, tokens, "_mt")[0] if reads_text else None

    @property
    def is_joined(self) -> bool:
        """Whether it is a recogniser with a text translator on top."""
        return self.options.upper.upper_input == "tokens"

    @property
    def reads_text(self) -> bool:
        """Whether it translates typed transcripts too, given as a batch with no speech."""
        return self.is_joined or (bool(self.options.mt_weight) and not self._has_espnet1_faults)

    def encode(self, batch: Batch) -> EncoderOutput:
        if not batch.speech.values.shape[-1] and self.parts.text_encoder is not None:
            return self.parts.text_encoder(*batch.source)
        lower, upper = super().encode(batch), self.parts.text_encoder
        if isinstance(upper, PretrainedTranslator) and self.ctc:
            paths = best_path(self.ctc(lower.states), lower.lengths)
            tokens, lengths = Padded.of(paths, np.int64)
            return upper(tokens, lengths)._replace(lower=lower)  # type: ignore[no-any-return]
        if not (self.options.upper.upper_layers and isinstance(upper, Encoder)):
            return lower
        x, lengths = self._upper_input(lower)
        if self.options.upper.upper_input == "tokens":
            assert isinstance(upper.embed, TokenEmbedding)
            x = upper.embed.expected(x)
        return upper.run_layers(x, lengths)._replace(lower=lower)

    def _upper_input(self, lower: EncoderOutput) -> tuple[Tensor, Tensor]:
        """Return the upper encoder's input, states or CTC posteriors, and its lengths."""
        options, x = self.options.upper, lower.states
        if self.ctc is None or not options.needs_ctc:
            return x, lower.lengths
        log_probs = self.ctc(x)
        if not options.ctc_compression:
            return log_probs.exp(), lower.lengths
        if options.upper_input == "tokens":  # a text has no blanks
            x = F.pad(log_probs[..., 1:].softmax(dim=2), (1, 0))
        return ctc_compress(x, log_probs.argmax(dim=2), lower.lengths)

    def start_tokens(self, batch: Batch) -> Tensor | None:
        return batch.target.values[:, 0] if self.options.replace_sos else None

    def loss_counts(self, batch: Batch) -> Counts:
        transcribed = batch.source.lengths > 0
        return {
            **super().loss_counts(batch),
            "transcribed": int(transcribed.sum()),
            "asr_tokens": int((batch.source.lengths + 1)[transcribed].sum()),
            "mt_tokens": int((self.target(batch).lengths + 1)[transcribed].sum()),
        }

    def forward(self, batch: Batch, totals: Counts | None = None) -> tuple[Tensor, Statistics]:
        totals = totals or self.loss_counts(batch)
        encoded, counts = self.encode(batch), (totals["utterances"], totals["tokens"])
        loss, parts = self.translation_losses(batch, encoded, counts)
        statistics = {"loss_st": loss, "acc": parts["acc"]}
        asr_weight, mt_weight = self.options.asr_weight, self.options.mt_weight
        loss = (1 - asr_weight - mt_weight) * loss
        if asr_weight and batch.source.lengths.any():
            statistics |= self._recognition(batch, encoded.acoustic, totals)
            loss = loss + asr_weight * statistics["loss_asr"]
        if mt_weight and batch.source.lengths.any():
            statistics |= self._text_translation(batch, totals)
            loss = loss + mt_weight * statistics["loss_mt"]
        return loss, statistics

    def _recognition(self, batch: Batch, encoded: EncoderOutput, totals: Counts) -> Statistics:
        rows, counts = batch.source.lengths > 0, (totals["transcribed"], totals["asr_tokens"])
        transcribed = encoded.rows(rows), batch.source.rows(rows)
        loss, parts = self.recognition_losses(*transcribed, counts, self.options.mtlalpha)
        return {"loss_asr": loss} | ({"acc_asr": parts["acc"]} if "acc" in parts else {})

    def _text_translation(self, batch: Batch, totals: Counts) -> Statistics:
        assert self.parts.text_encoder is not None
        batch = batch.rows(batch.source.lengths > 0)
        if self._has_espnet1_faults:
            return self._reversed_mt_loss(batch, totals)
        encoded = self.parts.text_encoder(*self.noisy(batch.source))
        counts = totals["transcribed"], totals["mt_tokens"]
        loss, parts = self.translation_losses(batch, encoded, counts, distil=False)
        return {"loss_mt": loss, "acc_mt": parts["acc"]}

    def _reversed_mt_loss(self, batch: Batch, totals: Counts) -> Statistics:
        """Compute the MT loss as ESPnet1's RNN does: from the translation to the transcript."""
        assert self.parts.text_encoder is not None
        assert self.parts.decoder is not None
        tokens, lengths = self.target(batch)
        encoded = self.parts.text_encoder(tokens, lengths.clamp(min=1))
        expected = TeacherForcing.of(*batch.source, self.end)
        counts = totals["transcribed"], totals["asr_tokens"]
        loss, acc = self.attention_loss(self.parts.decoder, encoded, expected, counts)
        return {"loss_mt": loss, "acc_mt": acc}

    def warnings(self) -> list[str]:
        options, warnings = self.options, super().warnings()
        is_affected = options.mt_weight or options.asr_weight * (1 - options.mtlalpha)
        if self._has_espnet1_faults and is_affected:
            warnings.append(
                "as in ESPnet1's RNN, the ASR decoder is not trained and MT runs from the "
                "translation to the transcript; mend-rnn-losses true, the default, mends both"
            )
        if options.translation.src_noise and (self._has_espnet1_faults or not options.mt_weight):
            warnings.append("src-noise has no effect without an MT loss")
        return warnings

    def reported(self, transcribed: bool) -> list[str]:
        asr, mt = (transcribed and w > 0 for w in (self.options.asr_weight, self.options.mt_weight))
        present = {"loss": True, "loss_st": asr or mt, "loss_asr": asr, "loss_mt": mt, "acc": True}
        present |= {"acc_asr": asr and self.parts.asr_decoder is not None, "acc_mt": mt}
        return [name for name in present if present[name]]
