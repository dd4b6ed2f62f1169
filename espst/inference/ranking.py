"""Choose the n-best list from the hypotheses that the search found."""

from dataclasses import dataclass

from espst.inference.options import SystemOptions
from espst.search.endings import Hypothesis
from espst.text.dictionary import Dictionary


@dataclass(frozen=True)
class Ranking:
    dictionary: Dictionary
    options: SystemOptions

    def __call__(self, found: list[Hypothesis]) -> list[Hypothesis]:
        risk = self.options.risk
        if risk.mbr == "none":
            return found
        from espst.scoring.risk import by_least_risk  # sacreBLEU is slow to import

        texts, scores = [self.dictionary.text(h.tokens) for h in found], [h.score for h in found]
        order = by_least_risk(texts, scores, risk.mbr, risk.mbr_temperature)
        return [found[index] for index in order[: self.options.search.nbest]]
