"""Error rates by speaker and per-utterance alignments, in sclite's report format."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from espst.scoring.alignment import Column, align

_HEADINGS = ("Corr", "Sub", "Del", "Ins", "Err", "S.Err")


class Sentence(NamedTuple):
    speaker: str
    id: str
    columns: Sequence[Column]

    @classmethod
    def of(
        cls,
        speaker: str,
        key: str,
        reference: Sequence[str],
        hypothesis: Sequence[str],
        cased: bool,
    ) -> "Sentence":
        sides = ([t if cased else t.lower() for t in side] for side in (reference, hypothesis))
        return cls(speaker, key, align(*sides))

    def counts(self) -> Counter[str]:
        return Counter(column.kind for column in self.columns)

    def lines(self, cased: bool) -> list[str]:
        """Format the alignment. Unless scoring is case-sensitive, errors are in capitals."""
        rows: dict[str, list[str]] = {"REF:": [], "HYP:": [], "Eval:": []}
        for kind, *tokens in self.columns:
            shown = [token if cased or kind == "C" else token.upper() for token in tokens]
            width = max(map(len, shown))
            cells = *(token or "*" * width for token in shown), kind.replace("C", "")
            for row, cell in zip(rows.values(), cells, strict=True):
                row.append(cell.ljust(width))
        scores = " ".join(str(self.counts()[kind]) for kind in "CSDI")
        aligned = (f"{name:<6}{' '.join(row)}".rstrip() for name, row in rows.items())
        return [f"id: ({self.speaker}-{self.id})", f"Scores: (#C #S #D #I) {scores}", *aligned, ""]


def _figures(sentences: Sequence[Sentence]) -> tuple[int, list[float]]:
    """Return the number of reference tokens, and the percentages under `_HEADINGS`."""
    counts: Counter[str] = sum((sentence.counts() for sentence in sentences), Counter())
    length = counts.total() - counts["I"]
    tallies = [*(counts[kind] for kind in "CSDI"), counts.total() - counts["C"]]
    wrong = sum(any(column.kind != "C" for column in s.columns) for s in sentences)
    percentages = [100 * tally / max(length, 1) for tally in tallies]
    return length, [*percentages, 100 * wrong / len(sentences)]


@dataclass(frozen=True)
class ErrorReport:
    sentences: Sequence[Sentence]
    cased: bool = False

    @property
    def error_rate(self) -> float:
        """In percent."""
        return _figures(self.sentences)[1][_HEADINGS.index("Err")]

    def table(self, by_speaker: bool) -> list[str]:
        speakers: dict[str, list[Sentence]] = {}
        for sentence in self.sentences if by_speaker else ():
            speakers.setdefault(sentence.speaker, []).append(sentence)
        groups = [*sorted(speakers.items()), ("Sum/Avg", self.sentences)]
        width = max(len(name) for name, _ in groups)

        def row(name: str, sentences: object, tokens: object, cells: Iterable[str]) -> str:
            figures = "".join(cell.rjust(7) for cell in cells)
            return f"| {name:<{width}} | {sentences!s:>6} {tokens!s:>7} |{figures} |"

        rows = [row("SPKR", "# Snt", "# Wrd", _HEADINGS)]
        for name, members in groups:
            length, percentages = _figures(members)
            # sclite rounds halves up, and Python to the even digit.
            rows.append(row(name, len(members), length, (f"{p + 1e-9:.1f}" for p in percentages)))
        return rows

    def text(self) -> str:
        heading, *speakers, total = self.table(by_speaker=True)
        thin, thick = (f"|{mark * (len(heading) - 2)}|" for mark in "-=")
        alignments = (line for sentence in self.sentences for line in sentence.lines(self.cased))
        return "\n".join([heading, thin, *speakers, thick, total, "", *alignments])
