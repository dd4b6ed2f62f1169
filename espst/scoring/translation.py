"""BLEU, chrF and TER, by sacreBLEU."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER

from espst.base.errors import InputError
from espst.scoring.bootstrap import Estimates, by_sacrebleu
from espst.text import moses
from espst.text.languages import written_language
from espst.text.normalise import is_unspaced

CHARACTER_BLEU = "charBLEU"

_LONG_WORD = 8  # characters


class Score(NamedTuple):
    """A score in percent, and sacreBLEU's line for it, with the signature.

    `margin` is the half-width of its 95% confidence interval, if that was requested.
    """

    value: float
    line: str
    margin: float = math.nan


@dataclass(frozen=True)
class ScoringProtocol:
    """How to score: the target language, the casing, and whether to count characters."""

    language: str
    case: str = "tc"
    by_character: bool = False
    confidence: bool = False  # add intervals to the scores' lines
    tokenised: bool = True
    as_sacrebleu: bool = False  # chrF++, and TER without case, as papers that use its command have

    @property
    def _written(self) -> str:
        return written_language(self.language)

    def spacing_advice(self, references: Sequence[str]) -> str | None:
        """Say so if BLEU would take whole phrases for words."""
        if self.by_character or self._written in ("zh", "ja") or not is_unspaced(references):
            return None
        if sum(map(len, references)) <= _LONG_WORD * sum(len(own.split()) for own in references):
            return None  # someone has put spaces in
        return (
            f"the references have few spaces, so BLEU and TER by the words of {self.language} mean "
            "little; go by chrF, correct the language, or give --character_level true"
        )

    def plain(self, text: str) -> str:
        """Detokenise a model's output for sacreBLEU, and for `lc.rm` remove its punctuation."""
        text = moses.detokenise(text, self._written) if self.tokenised else text
        return moses.remove_punctuation(text) if self.case == "lc.rm" else text

    def scores(
        self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, Score]:
        """Return the bleu, chrf and ter of plain text, against one or more sets of references."""
        scores, metrics = {}, self.metrics()
        # sacreBLEU's own intervals fail if some resample scores 0.
        resampled = (
            by_sacrebleu(self.metrics(), references, [hypotheses]) if self.confidence else {}
        )
        for name, metric in metrics.items():
            score = metric.corpus_score(hypotheses, references)
            line = score.format(width=2, signature=metric.get_signature().format())
            line = self._named(line)
            scores[name] = Score(score.score, line)
            if resampled:
                margin = resampled[score.name].systems[0].margin
                scores[name] = Score(score.score, f"{line} [95% interval: ± {margin:.2f}]", margin)
        return scores

    def compare(
        self,
        hypotheses: Sequence[str],
        baseline: Sequence[str],
        references: Sequence[Sequence[str]],
    ) -> list[str]:
        """Return a line for each metric with the difference from the baseline and its p-value."""
        lines = []
        for name, (_, (theirs, ours)) in self.estimates(references, baseline, hypotheses).items():
            change = f"{ours.value - theirs.value:+.2f} from the baseline's {theirs.value:.2f}"
            lines.append(f"{name} {change}, p = {ours.p:.3f} (paired bootstrap)")
        return lines

    def _named(self, line: str) -> str:
        """BLEU over characters is far higher than over words, and must not pass for it."""
        return re.sub("^BLEU", CHARACTER_BLEU, line) if self.by_character else line

    def estimates(
        self, references: Sequence[Sequence[str]], *systems: Sequence[str]
    ) -> dict[str, Estimates]:
        found = by_sacrebleu(self.metrics(), references, systems)
        return {self._named(name): own for name, own in found.items()}

    def metrics(self) -> dict[str, Metric]:
        lower = self.case != "tc"
        unspaced = self._written in ("zh", "ja")
        tokenizer = "char" if self.by_character else None
        try:
            bleu = BLEU(lowercase=lower, tokenize=tokenizer, trg_lang=self._written)
        except RuntimeError:
            raise InputError(
                f"sacreBLEU needs a word segmenter for {self.language}; run `pip install "
                f"'sacrebleu[{self._written}]'`, or give --character_level true"
            ) from None
        ter = TER(
            case_sensitive=not (lower or self.as_sacrebleu),
            normalized=unspaced,
            asian_support=unspaced,
        )
        name = "char_bleu" if self.by_character else "bleu"
        return {
            name: bleu,
            "chrf": CHRF(lowercase=lower, word_order=2 * self.as_sacrebleu),
            "ter": ter,
        }


def tokenised_bleu(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """Corpus BLEU of Moses-tokenised text, for validation, where the language is unknown."""
    hypotheses, references = (list(map(moses.unescape, x)) for x in (hypotheses, references))
    return float(BLEU(force=True).corpus_score(hypotheses, [references]).score)
