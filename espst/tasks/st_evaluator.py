"""Validation for speech translation: the losses, and scores of real greedy decoding."""

import logging
from collections import defaultdict
from collections.abc import Iterator

from espst.data.batch import Batch
from espst.models.st_transformer import StTransformer
from espst.nets.ctc import best_path
from espst.nets.transformer import Decoder, Encoded
from espst.scoring.error_rates import character_error_rate, word_error_rate
from espst.scoring.translation import tokenised_bleu
from espst.search.options import SearchOptions
from espst.tasks.options import ValidationOptions
from espst.tasks.speech_data import SpeechData
from espst.training.extensions.evaluator import Evaluator
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

_SCORES = {
    "bleu": tokenised_bleu,
    "cer_ctc": character_error_rate,
    "cer": character_error_rate,
    "wer": word_error_rate,
}


class StEvaluator(Evaluator):
    """Adds `bleu`, and the ASR branch's error rates, to what the model reports."""

    def __init__(self, data: SpeechData, model: StTransformer, options: ValidationOptions) -> None:
        super().__init__(data.validation_loader(), model)
        self._st = model
        self._dictionary = data.dictionary
        self._utterances = {utterance.id: utterance for utterance in data.valid.utterances}
        self._greedy = SearchOptions(lengths=options.lengths)
        self._transcribed = any(utterance.source.ids for utterance in data.valid.utterances)
        recognises = self._transcribed and model.options.asr_weight > 0
        if (options.report_cer or options.report_wer) and not recognises:
            logger.warning("there is no ASR branch or no transcript, so no CER or WER is reported")
        wanted = {
            "bleu": options.report_bleu,
            "cer_ctc": recognises and model.ctc is not None,
            "cer": recognises and options.report_cer,
            "wer": recognises and options.report_wer,
        }
        self._scores = [name for name in _SCORES if wanted[name]]

    def curves(self) -> dict[str, list[str]]:
        """Name everything that validation reports, by the plot that shows it."""
        model = self._st
        asr = self._transcribed and model.options.asr_weight > 0
        mt = self._transcribed and model.encoder_mt is not None
        losses = {"loss": True, "loss_st": asr or mt, "loss_asr": asr, "loss_mt": mt}
        accuracies = {"acc": True, "acc_asr": asr and model.decoder_asr is not None, "acc_mt": mt}
        return {
            "loss": [name for name, reported in losses.items() if reported],
            "acc": [name for name, reported in accuracies.items() if reported],
            "bleu": [name for name in self._scores if name == "bleu"],
            "cer": [name for name in self._scores if name != "bleu"],
        }

    def evaluate(self, trainer: Trainer) -> dict[str, float]:
        values = super().evaluate(trainer)
        precision = trainer.updater.precision
        outputs: dict[str, dict[str, str]] = defaultdict(dict)
        for batch in self.one_pass() if self._scores else ():
            with precision.autocast():
                for name, sequences in self._decode(precision.place(batch)):
                    outputs[name].update(
                        zip(batch.ids, map(self._dictionary.text, sequences), strict=True)
                    )
        for name, hypotheses in outputs.items():
            pairs = self._with_references(name, hypotheses)
            values[f"main/{name}"] = _SCORES[name](*zip(*pairs, strict=True))
        if "bleu" in outputs:
            self._show_sample(outputs["bleu"], trainer.updater.epoch)
        return values

    def _decode(self, batch: Batch) -> Iterator[tuple[str, list[list[int]]]]:
        """Yield each score's name with the token sequences that it is computed from."""
        model = self._st
        encoded = model.encode(batch.speech)
        if "bleu" in self._scores:
            yield "bleu", self._search(encoded, model.decoder)
        transcripts = []
        if model.ctc is not None and "cer_ctc" in self._scores:
            transcripts = best_path(model.ctc(encoded.states), encoded.lengths)
            yield "cer_ctc", transcripts
        if error_rates := [name for name in self._scores if name in ("cer", "wer")]:
            if model.decoder_asr is not None:
                transcripts = self._search(encoded, model.decoder_asr)
            yield from ((name, transcripts) for name in error_rates)

    def _search(self, encoded: Encoded, decoder: Decoder) -> list[list[int]]:
        lists = self._st.search(encoded, self._greedy, decoder)
        return [nbest[0].tokens if nbest else [] for nbest in lists]

    def _with_references(self, score: str, hypotheses: dict[str, str]) -> list[tuple[str, str]]:
        pairs = []
        for key, hypothesis in hypotheses.items():
            utterance = self._utterances[key]
            reference = utterance.target if score == "bleu" else utterance.source
            if score == "bleu" or reference.ids:
                pairs.append((hypothesis, reference.words(self._dictionary)))
        return pairs or [("", "")]

    def _show_sample(self, translations: dict[str, str], epoch: int) -> None:
        key = sorted(translations)[epoch % len(translations)]
        reference = self._utterances[key].target.words(self._dictionary)
        logger.info(
            "%s\n  REF: %s\n  HYP: %s", key, reference, translations[key][: 2 * len(reference) + 80]
        )
