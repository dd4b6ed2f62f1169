"""BLEU, chrF and TER, by sacreBLEU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER

from espst.base.errors import InputError
from espst.text import moses


class Score(NamedTuple):
    """A score in percent, and sacreBLEU's line for it, with the signature."""

    value: float
    line: str


@dataclass(frozen=True)
class Protocol:
    """How to score: the target language, the casing, and whether to count characters."""

    language: str
    case: str = "tc"
    by_character: bool = False

    def plain(self, tokenised: str) -> str:
        """Turn Moses-tokenised text into what sacreBLEU should see."""
        text = moses.detokenise(tokenised, self.language)
        return moses.remove_punctuation(text) if self.case == "lc.rm" else text

    def scores(
        self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, Score]:
        """Return the bleu, chrf and ter of plain text, against one or more sets of references."""
        scores = {}
        for name, metric in self._metrics().items():
            score = metric.corpus_score(hypotheses, references)
            line = score.format(width=2, signature=metric.get_signature().format())
            scores[name] = Score(score.score, line)
        return scores

    def _metrics(self) -> dict[str, Metric]:
        lower = self.case != "tc"
        unspaced = self.language in ("zh", "ja")
        tokenizer = "char" if self.by_character else None
        try:
            bleu = BLEU(lowercase=lower, tokenize=tokenizer, trg_lang=self.language)
        except RuntimeError:
            raise InputError(
                f"sacreBLEU needs a word segmenter for {self.language}; run `pip install "
                f"'sacrebleu[{self.language}]'`, or give --character_level true"
            ) from None
        ter = TER(case_sensitive=not lower, normalized=unspaced, asian_support=unspaced)
        return {"bleu": bleu, "chrf": CHRF(lowercase=lower), "ter": ter}


def tokenised_bleu(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """Corpus BLEU of Moses-tokenised text, for training, which does not know the language."""
    hypotheses, references = (
        [moses.unescape(t) for t in side] for side in (hypotheses, references)
    )
    return float(BLEU(force=True).corpus_score(hypotheses, [references]).score)
