"""Validation of an encoder-decoder: its losses, and scores of real greedy decoding."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence

from espst.data.batch import Batch
from espst.data.utterances import Text, Utterance
from espst.decoding.batch import decode_batch
from espst.decoding.searcher import Searcher
from espst.devices.precision import Precision
from espst.models.networks import AnyDecoder
from espst.models.seq2seq import Seq2Seq
from espst.scoring import error_rates
from espst.scoring.translation import tokenised_bleu
from espst.search.options import SearchOptions
from espst.tasks.criteria import DECODING_SCORES
from espst.tasks.datasets import Datasets
from espst.tasks.seq2seq_options import ValidationOptions
from espst.text.dictionary import SPACE
from espst.tracking.run import Sample
from espst.training import distributed
from espst.training.extensions.evaluator import Evaluator
from espst.training.reporter import report
from espst.training.trainer import Trainer

logger = logging.getLogger(__name__)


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
        recognises = self._transcribed and not (parts.ctc is None and parts.asr_decoder is None)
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
        self._scores = [name for name in DECODING_SCORES if wanted[name]]
        self._characters = error_rates.CHARACTERS if options.cer_spaces else error_rates.letters

    def reported(self) -> list[str]:
        """Name everything that validation reports."""
        return self._seq2seq.reported(self._transcribed) + self._scores

    def evaluate(self, trainer: Trainer) -> dict[str, float]:
        values = super().evaluate(trainer)
        outputs: dict[str, dict[str, str]] = defaultdict(dict)
        for batch in self.one_pass() if self._scores else ():
            for name, key, tokens in self._decode(batch, trainer.updater.precision):
                outputs[name][key] = self._text(name, tokens)
        shares = distributed.all_gather(dict(outputs))
        for name, share in (item for own in shares for item in own.items()):
            outputs[name].update(share)
        for name, hypotheses in sorted(outputs.items()):
            pairs = [(text, self._reference(name, key)) for key, text in hypotheses.items()]
            scored = [pair for pair in pairs if pair[1]] or [("", "")]
            values[f"main/{name}"] = self._score(name, *zip(*scored, strict=True))
        if outputs:
            self._show_sample(self._scores[0], outputs[self._scores[0]], trainer.updater.epoch)
        return values

    def _score(self, name: str, hypotheses: Sequence[str], references: Sequence[str]) -> float:
        if name == "bleu":
            return tokenised_bleu(hypotheses, references)
        units = self._characters if name.startswith("cer") else error_rates.WORDS
        return error_rates.error_rate(hypotheses, references, units)

    def _decode(
        self, batch: Batch, precision: Precision
    ) -> Iterator[tuple[str, str, Sequence[int]]]:
        """Yield each score's name with each utterance's id and the tokens that it is scored by."""
        model = self._seq2seq
        decoders = {name: self._decoder_for(name) for name in self._scores}
        searched = [decoder for decoder in dict.fromkeys(decoders.values()) if decoder is not None]
        searchers = [
            Searcher(model, self._greedy, own, transcribes=own is not model.parts.decoder)
            for own in searched
        ]
        ctc = model.parts.ctc if None in decoders.values() else None
        for key, decoded in decode_batch(model, batch, precision, searchers, ctc).items():
            best = (nbest[0].tokens if nbest else [] for nbest in decoded.nbests)
            tokens = dict(zip(searched, best, strict=True))
            for name, decoder in decoders.items():
                yield name, key, decoded.ctc_best_path if decoder is None else tokens[decoder]

    def _decoder_for(self, score: str) -> AnyDecoder | None:
        """Return the decoder whose output a score measures, or None for CTC's best path."""
        parts = self._seq2seq.parts
        if score in ("cer_ctc", "per"):
            return None
        return parts.decoder if score in self._of_first else parts.asr_decoder

    def _text(self, score: str, ids: Sequence[int]) -> str:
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
        hypothesis = hypotheses[key][: 2 * len(reference) + 80]
        logger.info("%s", sample := Sample(key, reference, hypothesis))
        report({f"{self.name}/sample": sample})
