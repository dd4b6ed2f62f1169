"""A translation memory: the corpus's translated sentence that is most like a transcript.

With a few hundred sentence pairs, that is often of more use than the model's own translation.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from espst.annotations.segments import Segment
from espst.corpus.entries import TEXT_ONLY, TRAIN
from espst.corpus.splits import wording
from espst.corpus.stored_splits import splits_file
from espst.kaldi.tables import read_table

FEW_PAIRS = 2000


class TranslationMemory:
    """Compares transcripts by the cosine of their character trigrams, weighted by TF-IDF."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.pairs = [*dict.fromkeys(pair for pair in pairs if all(pair))]
        counts = [_trigrams(transcript) for transcript, _ in self.pairs]
        spread = Counter(trigram for own in counts for trigram in own)
        self._weights = {k: math.log(1 + len(counts) / n) for k, n in spread.items()}
        self._index = defaultdict[str, list[tuple[int, float]]](list)
        for number, own in enumerate(counts):
            length = math.hypot(*(n * self._weights[k] for k, n in own.items()))
            for trigram, count in own.items():
                self._index[trigram].append((number, count * self._weights[trigram] / length))

    @classmethod
    def of_recipe(cls, recipe: Path, source: str, target: str) -> "TranslationMemory | None":
        """Return the training pairs, in these languages, of a recipe that `espst new` made."""
        pairs: list[tuple[str, str]] = []
        for folder in (recipe / "data" / name for name in (TRAIN, TEXT_ONLY)):
            paths = [next(folder.glob(f"text.*.{code}"), None) for code in (source, target)]
            if all(paths) and splits_file(recipe / "data").is_file():
                transcripts, translations = (read_table(path) for path in paths if path)
                pairs += [(own, translations.get(key, "")) for key, own in transcripts.items()]
        return cls(pairs) if 0 < sum(map(all, pairs)) < FEW_PAIRS else None

    def nearest(self, transcript: str) -> str | None:
        scores = defaultdict[int, float](float)
        for trigram, count in _trigrams(transcript).items():
            for number, weight in self._index.get(trigram, ()):
                scores[number] += count * self._weights[trigram] * weight
        return " = ".join(self.pairs[max(scores, key=scores.__getitem__)]) if scores else None

    def with_nearest(self, segment: Segment) -> Segment:
        return replace(segment, nearest=self.nearest(segment.transcript or ""))


def _trigrams(text: str) -> Counter[str]:
    padded = f" {' '.join(wording(text).split())} "
    return Counter(padded[at : at + 3] for at in range(len(padded) - 2))
