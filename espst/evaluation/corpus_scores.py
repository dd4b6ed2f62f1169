"""Score a model on a corpus: as a whole, by speaker, and row by row."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from espst.corpus.entries import Entry
from espst.scoring import bootstrap, error_rates
from espst.scoring.alignment import align
from espst.scoring.bootstrap import Estimate
from espst.scoring.translation import ScoringProtocol
from espst.text.normalise import is_unspaced
from espst.translate.engine import Engine
from espst.translate.listed import decode_entries

_PRIOR_CHARACTERS = 10  # so that one wrong letter in a short row is not the worst disagreement


class Row(NamedTuple):
    """An utterance, with its reference and the model's text as they are scored."""

    entry: Entry
    reference: str
    hypothesis: str


class Disagreement(NamedTuple):
    """`error` is the CER of a transcript, or 100 less the chrF of a translation."""

    row: Row
    error: float


class Confusion(NamedTuple):
    """One side is empty for a character that was left out or added."""

    reference: str
    hypothesis: str
    times: int


def decode_rows(engine: Engine, entries: Sequence[Entry], task: str) -> list[Row]:
    """Decode the entries that have the task's text. The engine has been prepared for it."""
    texts = [e.transcript if task == "transcribe" else e.translation for e in entries]
    spell = engine.spelling(texts) if task == "transcribe" else str
    known = [
        (entry, own) for entry, text in zip(entries, texts, strict=True) if (own := spell(text))
    ]
    results = decode_entries(engine, [entry for entry, _ in known], task)
    found = (segment.text for result in results for segment in result.segments)
    return [Row(*own, spell(text)) for own, text in zip(known, found, strict=True)]


class TranscriptMetrics:
    def estimates(self, rows: Sequence[Row]) -> dict[str, Estimate]:
        _, references, hypotheses = zip(*rows, strict=True)
        found = bootstrap.of_error_rates(references, [hypotheses])
        return {name: found[name].systems[0] for name in ("CER", "WER")}

    def disagreements(self, rows: Sequence[Row]) -> list[Disagreement]:
        """Return the rows with any error, the worst first."""
        _, references, hypotheses = zip(*rows, strict=True)
        counts = error_rates.error_counts(hypotheses, references, error_rates.CHARACTERS)
        ranked = sorted(
            zip(rows, counts, strict=True),
            key=lambda own: (
                -own[1][0] / (max(own[1][1], len(own[0].hypothesis)) + _PRIOR_CHARACTERS)
            ),
        )
        return [
            Disagreement(row, 100 * errors / length) for row, (errors, length) in ranked if errors
        ]

    def confusions(self, rows: Sequence[Row]) -> list[Confusion]:
        columns = (column for row in rows for column in align(row.reference, row.hypothesis))
        counts = Counter(column[1:] for column in columns if column.kind != "C")
        return [Confusion(*pair, count) for pair, count in counts.most_common()]


class TranslationMetrics:
    def __init__(self, language: str, rows: Sequence[Row], cased: bool) -> None:
        is_unsegmented = is_unspaced(row.reference for row in rows) and language[:2] != "zh"
        self._protocol = ScoringProtocol(language, "tc" if cased else "lc", is_unsegmented)

    def estimates(self, rows: Sequence[Row]) -> dict[str, Estimate]:
        _, references, hypotheses = zip(*rows, strict=True)
        metrics = {name: own for name, own in self._protocol.metrics().items() if name != "ter"}
        found = bootstrap.by_sacrebleu(metrics, [references], [hypotheses]).values()
        names = "charBLEU" if self._protocol.by_character else "BLEU", "chrF"
        return {name: own.systems[0] for name, own in zip(names, found, strict=True)}

    def disagreements(self, rows: Sequence[Row]) -> list[Disagreement]:
        chrf = self._protocol.metrics()["chrf"]
        scores = (chrf.sentence_score(row.hypothesis, [row.reference]).score for row in rows)
        found = [Disagreement(row, 100 - own) for row, own in zip(rows, scores, strict=True)]
        return sorted((own for own in found if own.error > 0), key=lambda own: -own.error)


def by_speaker(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Return nothing unless there are several."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.entry.speaker or "unnamed"].append(row)
    return dict(sorted(groups.items())) if len(groups) > 1 else {}
