"""The best and the worst outputs of a decoding, with the words in which they differ."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu.metrics.chrf import CHRF

from espst.report.scored import ScoredDecoding
from espst.scoring.alignment import align
from espst.text.normalise import is_wide

_PIECE = re.compile(r"\s+|[^\s.,;:!?\"()«»]+|.")


class Piece(NamedTuple):
    text: str
    differs: bool


class Example(NamedTuple):
    id: str
    chrf: float
    reference: list[Piece]
    hypothesis: list[Piece]


def extremes(scored: ScoredDecoding, count: int) -> dict[str, list[Example]]:
    """Rank by chrF, which unlike BLEU means something for one sentence. Ties go to the longest."""
    metric, ranked = CHRF(lowercase=not scored.cased), []
    for key, reference, found in zip(scored.ids, scored.references, scored.hypotheses, strict=True):
        if reference.strip():
            ranked.append((metric.sentence_score(found, [reference]).score, reference, found, key))
    ranked.sort(key=lambda row: (-row[0], -len(row[1])))
    cut = min(count, (len(ranked) + 1) // 2)
    ends = {"Best": ranked[:cut], "Worst": ranked[cut:][::-1][:count]}
    return {
        name: [Example(key, chrf, *differences(r, h, scored.cased)) for chrf, r, h, key in rows]
        for name, rows in ends.items()
        if rows
    }


def differences(reference: str, hypothesis: str, cased: bool) -> tuple[list[Piece], list[Piece]]:
    """Cut both texts into words, marks and spaces, and mark what the other lacks."""
    sides = _pieces(reference), _pieces(hypothesis)
    columns = align(*([p if cased else p.lower() for p in side if p.strip()] for side in sides))
    return (
        _marked(sides[0], [column.kind != "C" for column in columns if column.kind != "I"]),
        _marked(sides[1], [column.kind != "C" for column in columns if column.kind != "D"]),
    )


def _pieces(text: str) -> list[str]:
    found = _PIECE.findall(text)
    return [part for piece in found for part in (piece if any(map(is_wide, piece)) else [piece])]


def _marked(pieces: Sequence[str], wrong: Sequence[bool]) -> list[Piece]:
    marks = iter(wrong)
    return [Piece(piece, bool(piece.strip()) and next(marks)) for piece in pieces]
