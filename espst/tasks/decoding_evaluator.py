"""Validation of an encoder-decoder: its losses, and scores of real greedy decoding."""

import logging
from collections import defaultdict
from collections.abc import Iterator

from torch import Tensor

from espst.data.batch import Batch
from espst.data.utterances import Text, Utterance
from espst.models.networks import AnyDecoder
from espst.models.searching import Searcher
from espst.models.seq2seq import Seq2Seq
from espst.nets.ctc import best_path
from espst.nets.encoded import Encoded
from espst.scoring.error_rates import character_error_rate, word_error_rate
from espst.scoring.translation import tokenised_bleu
from espst.search.options import SearchOptions
from espst.tasks.datasets import Datasets
from espst.tasks.seq2seq_options import ValidationOptions
from espst.text.dictionary import SPACE
from espst.training import distributed
from espst.training.extensions.evaluator import Evaluator
from espst.training.splitting import within_memory
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)

_SCORES = {
    "bleu": tokenised_bleu,
    "wer": word_error_rate,
    "cer": character_error_rate,
    "cer_ctc": character_error_rate,
    "per": word_error_rate,
}


def transcript_of(utterance: Utterance, model: Seq2Seq) -> Text:
    return utterance.target if model.task == "asr" else utterance.source


class DecodingEvaluator(Evaluator):
    """Adds `bleu`, and the transcripts' error rates, to what the model reports."""

    def __init__(self, data: Datasets, model: Seq2Seq, options: ValidationOptions) -> None:
        super().__init__(data.fixed_loader(data.valid), model)
        self._seq2seq = model
        self._dictionary, self._transcripts = data.dictionary, data.transcripts
        self._utterances = {utterance.id: utterance for utterance in data.valid.utterances}
        self._greedy = SearchOptions(lengths=options.lengths)
        self._transcribed = any(transcript_of(u, model).ids for u in data.valid.utterances)
        parts = model.parts
        recognises = self._transcribed and not (parts.ctc is None and parts.recogniser is None)
        by_ctc, phones = recognises and parts.ctc is not None, options.report_per
        # Phones make no words, so of two outputs the error rates are then the first one's.
        self._of_first = {"bleu", "cer", "wer"} if phones and model.task != "asr" else {"bleu"}
        spells = recognises or "cer" in self._of_first
        if (options.report_cer or options.report_wer) and not spells:
            logger.warning("there is no ASR branch or no transcript, so no CER or WER is reported")
        if phones and not by_ctc:
            logger.warning("there is no CTC on the transcript, so no PER is reported")
        wanted = {
            "bleu": options.report_bleu,
            "cer_ctc": by_ctc and not phones,
            "per": by_ctc and phones,
            "cer": spells and options.report_cer,
            "wer": spells and options.report_wer,
        }
        self._scores = [name for name in _SCORES if wanted[name]]

    def curves(self) -> dict[str, list[str]]:
        """Name everything that validation reports, by the plot that shows it."""
        curves = defaultdict(list)
        for name in self._seq2seq.reported(self._transcribed) + self._scores:
            curves["cer" if name in ("wer", "per") else name.partition("_")[0]].append(name)
        return dict(curves)

    def evaluate(self, trainer: Trainer) -> dict[str, float]:
        values = super().evaluate(trainer)
        precision = trainer.updater.precision
        outputs: dict[str, dict[str, str]] = defaultdict(dict)

        def decode(batch: Batch) -> None:
            with precision.autocast():
                for name, sequences in self._decode(precision.place(batch)):
                    texts = (self._text(name, sequence) for sequence in sequences)
                    outputs[name].update(zip(batch.ids, texts, strict=True))

        for batch in self.one_pass() if self._scores else ():
            within_memory(decode, batch)
        shares = distributed.gathered(dict(outputs))
        for name, share in (item for own in shares for item in own.items()):
            outputs[name].update(share)
        for name, hypotheses in sorted(outputs.items()):
            pairs = [(text, self._reference(name, key)) for key, text in hypotheses.items()]
            scored = [pair for pair in pairs if pair[1] or name == "bleu"] or [("", "")]
            values[f"main/{name}"] = _SCORES[name](*zip(*scored, strict=True))
        if outputs:
            self._show_sample(self._scores[0], outputs[self._scores[0]], trainer.updater.epoch)
        return values

    def _decode(self, batch: Batch) -> Iterator[tuple[str, list[list[int]]]]:
        """Yield each score's name with the token sequences that it is computed from."""
        model, parts = self._seq2seq, self._seq2seq.parts
        encoded = model.encode(batch)
        of_first = [name for name in self._scores if name in self._of_first]
        if parts.decoder is not None and of_first:
            outputs = self._search(encoded, parts.decoder, model.start_tokens(batch))
            yield from ((name, outputs) for name in of_first)
        transcripts, encoded = [], encoded.acoustic
        if parts.ctc is not None and {"cer_ctc", "per"} & {*self._scores}:
            transcripts = best_path(parts.ctc(encoded.states), encoded.lengths)
            yield "per" if "per" in self._scores else "cer_ctc", transcripts
        if error_rates := {"cer", "wer"} & {*self._scores} - self._of_first:
            if parts.recogniser is not None:
                transcripts = self._search(encoded, parts.recogniser)
            yield from ((name, transcripts) for name in error_rates)

    def _search(
        self, encoded: Encoded, decoder: AnyDecoder, start: Tensor | None = None
    ) -> list[list[int]]:
        lists = Searcher(self._seq2seq, self._greedy, decoder)(encoded, start=start)
        return [nbest[0].tokens if nbest else [] for nbest in lists]

    def _text(self, score: str, ids: list[int]) -> str:
        if score == "per":
            return " ".join(t for t in self._transcripts.decode(ids) if t != SPACE)
        return (self._dictionary if score in self._of_first else self._transcripts).text(ids)

    def _reference(self, score: str, key: str) -> str:
        utterance, dictionary = self._utterances[key], self._dictionary
        if score == "per":
            return self._text(score, transcript_of(utterance, self._seq2seq).ids)
        if score not in self._of_first:
            return transcript_of(utterance, self._seq2seq).words(self._transcripts)
        language = dictionary.text(utterance.target.ids[:1]) if self._seq2seq.multilingual else ""
        return utterance.target.words(dictionary).removeprefix(language).lstrip()

    def _show_sample(self, score: str, hypotheses: dict[str, str], epoch: int) -> None:
        key = sorted(hypotheses)[epoch % len(hypotheses)]
        reference = self._reference(score, key)
        logger.info(
            "%s\n  REF: %s\n  HYP: %s", key, reference, hypotheses[key][: 2 * len(reference) + 80]
        )
